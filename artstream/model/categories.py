"""Categories: the many small groups that an online learner makes, each with a running centroid."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from artstream.estimators import kmeans_kernels
from artstream.estimators.art import art_kernels, hypersphere_kernels
from artstream.numeric.grid import SCALE, squared_distances

CAPACITY = 1024
_ALPHA, _BETA, _GAIN = 1e-3, 0.05, 1.7  # with fast learning, boxes in hundreds of dimensions swallow anything
_NEW_SHARE = 0.1  # of items open a category, when vigilance is left to adapt
_CENTRES = 256
_CROWD = 4  # sharing the memory more evenly than this favours outliers, and costs accuracy


def squash(G: np.ndarray) -> np.ndarray:
    """Into [0, 1] by a fixed map, so that scaling never moves under learned weights."""
    return 1 / (1 + np.exp(G.astype(np.float64) * (-_GAIN * np.sqrt(G.shape[1]) / SCALE)))


@dataclass
class ArtCategories:
    """Fuzzy ART, with a bounded number of categories. Vigilance adapts to the stream unless it is given."""

    weights: np.ndarray
    means: np.ndarray
    counts: np.ndarray
    vigilance: float | None
    size: int = 0
    tolerance: float = 0.0
    """One minus the adaptive vigilance."""
    peak: float = 0.0
    _boxes: art_kernels.Boxes | None = field(default=None, init=False)
    _VIGILANCE_GAP: ClassVar[float] = 0.0

    @classmethod
    def empty(cls, width: int, vigilance: float | None) -> ArtCategories:
        return cls(
            np.zeros((CAPACITY, 2 * width)), np.zeros((CAPACITY, width), np.float32), np.zeros(CAPACITY), vigilance
        )

    def centroids(self) -> tuple[np.ndarray, np.ndarray]:
        """Grid centroids, and how many items each holds."""
        return np.rint(self.means[: self.size]), self.counts[: self.size]

    def learn(self, G: np.ndarray) -> np.ndarray:
        """Learn a block. Returns each item's crowding: its category's size, over four times the average."""
        while self.size + len(G) > CAPACITY:
            self._make_room()
        X, before = squash(G), self.size
        self.tolerance = self.tolerance or _spacing(X)
        labels = self._place(X, 1 - self.tolerance if self.vigilance is None else self.vigilance)
        self._adapt(X, self.size - before)
        return kmeans_kernels.average(self.means, self.counts, G, labels) * self.size / (_CROWD * self.counts.sum())

    def _place(self, X: np.ndarray, vigilance: float) -> np.ndarray:
        if self._boxes is None:
            self._boxes = art_kernels.allocate(self.weights[: self.size], CAPACITY, _ALPHA)
            self.weights = self._boxes.weights
        labels, lower = np.empty((len(X), 2), np.int64), vigilance - self._VIGILANCE_GAP * (1 - vigilance)
        _, self.size = art_kernels.cluster(self._boxes, self.size, X, labels, lower, vigilance, _ALPHA, _BETA)
        return labels[:, 0].copy()

    def _adapt(self, X: np.ndarray, opened: int) -> None:
        self.tolerance *= float(np.exp(0.005 * (opened - _NEW_SHARE * len(X))))
        if opened == len(X):
            self.tolerance = max(self.tolerance, _spacing(X))
        # Without a floor, a flood of near-duplicates would be cut into ever finer categories.
        self.peak = max(self.tolerance, self.peak * (1 - 1e-6 * len(X)))
        self.tolerance = max(self.tolerance, 0.6 * self.peak)

    def _make_room(self) -> None:
        """Join the closest pairs. Size counts only up to a point, or a rare kind would always be the one to go."""
        centroids, counts = self.centroids()
        inverse_sizes = (1 / np.minimum(counts, 8)).astype(np.float32)
        costs = squared_distances(centroids, centroids) / np.add.outer(inverse_sizes, inverse_sizes)
        np.fill_diagonal(costs, np.inf)
        partners, alive, busy = costs.argmin(axis=1), np.ones(self.size, bool), set()
        for drop in np.argsort(costs.min(axis=1), kind="stable")[: self.size // 3]:
            keep = partners[drop]
            if alive[keep] and drop not in busy:
                busy.add(keep)
                alive[drop] = False
                self.counts[keep] += self.counts[drop]
                for array in (self.means, self.weights):
                    array[keep] += (array[drop] - array[keep]) * (self.counts[drop] / self.counts[keep])
        self._keep(alive)

    def _keep(self, alive: np.ndarray) -> None:
        size = int(alive.sum())
        for array in (self.weights, self.means, self.counts):
            array[:size] = array[: self.size][alive]
            array[size:] = 0
        self.size, self._boxes = size, None

    def forget(self, g: np.ndarray) -> None:
        """Drop every category that this vector alone made, or could be read from."""
        self._keep(~_readable_from(g, *self.centroids()))


class DualVigilanceCategories(ArtCategories):
    """A winner that is a little too far opens a category beside itself. Regrouping, not this rule, makes clusters."""

    _VIGILANCE_GAP = 0.05


class HypersphereCategories(ArtCategories):
    @classmethod
    def empty(cls, width: int, vigilance: float | None) -> ArtCategories:
        return replace(super().empty(width, vigilance), weights=np.zeros((CAPACITY, width + 1)))

    def _place(self, X: np.ndarray, vigilance: float) -> np.ndarray:
        radius = np.sqrt(X.shape[1] * np.pi / 2)  # at which a mismatch is about what it is for a box
        labels = np.empty(len(X), np.int64)
        _, self.size = hypersphere_kernels.cluster(self.weights, self.size, X, labels, radius, vigilance, _ALPHA, _BETA)
        return labels


def _readable_from(g: np.ndarray, centroids: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Marks centroids equal to a vector, and the nearest if it averages only a few."""
    distances = squared_distances(g[None], centroids)[0]
    return (distances <= 1e-6) | ((distances == distances.min(initial=np.inf)) & (counts <= 8))


def _spacing(X: np.ndarray) -> float:
    """The mismatch between a row and its nearest other, for the more distant rows of a block."""
    mismatch = np.abs(X[:, None] - X).mean(axis=2) + np.eye(len(X))
    return float(np.clip(np.quantile(mismatch.min(axis=1), 0.7), 0.01, 0.3))


@dataclass
class KMeansCategories:
    """Online k-means in Fuzzy ART's place. The fields are those of its kernel's `Centres`."""

    means: np.ndarray
    counts: np.ndarray
    points: np.ndarray
    offsets: np.ndarray
    variances: np.ndarray
    origin: np.ndarray
    tally: np.ndarray

    @classmethod
    def empty(cls, width: int, vigilance: float | None) -> KMeansCategories:
        return cls(*kmeans_kernels.allocate(_CENTRES, np.zeros(width)))

    def centroids(self) -> tuple[np.ndarray, np.ndarray]:
        used = self.counts[:, 2] > 0
        return np.rint(self.means[used, 2]), self.counts[used, 2]

    def learn(self, G: np.ndarray) -> np.ndarray:
        labels = kmeans_kernels.cluster(kmeans_kernels.Centres(**vars(self)), G, False, 0.0)
        return self.counts[labels, 2] * self.tally[0] / (_CROWD * self.counts[:, 2].sum())

    def forget(self, g: np.ndarray) -> None:
        """Clear centres that this vector alone made, and halves, which may be a single item."""
        own = np.flatnonzero(self.counts[:, 2])[_readable_from(g, *self.centroids())]
        self.means[own], self.counts[own], self.points[own], self.offsets[own] = 0, 0, 0, 0
        self.means[:, :2], self.counts[:, 0], self.counts[:, 1] = self.means[:, 2:], self.counts[:, 2], 0


Categories = ArtCategories | KMeansCategories
