"""The read-out: which cluster a vector belongs to, by linear discriminant analysis over the clusters' pieces."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from artstream.grouping.joining import SAME_PICTURE
from artstream.grouping.metric import axes_for, whitening
from artstream.model.memory import Memory
from artstream.numeric.arrays import NONE, compact, half_norms, means, members
from artstream.numeric.grid import SCALE

CHUNK = 512
"""Rows read at a time, which bounds the tables of products."""
_MIN_SPREAD = 2 * SAME_PICTURE  # as a squared distance
_UNKNOWN = 1.25  # times the distance within which nearly all of the memory lies from its piece
_OWN_REACH = 1.5  # a wide piece reaches at least this many times the usual distance of its members
_NOISE_PER_TEMPERATURE = 6  # scores grow with the whitened width, so the softmax's temperature does too


class Reading(NamedTuple):
    """What the read-out says of n vectors. Each field has n entries."""

    best: np.ndarray
    """The index, in the read-out, of the piece with the highest score."""
    known: np.ndarray
    """Whether the vector is within reach of any piece."""
    distance: np.ndarray
    """Squared, to the nearest piece's centroid."""
    excess: np.ndarray
    """That distance, over the usual one of that piece's members."""
    margin: np.ndarray
    """From 0.5 to 1: the softmax of the best score against the best of any other cluster."""

    def at(self, places: np.ndarray) -> Reading:
        return Reading(*(field[places] for field in self))


@dataclass(frozen=True)
class Whitening:
    """What a regrouping learns about the pooled covariance within pieces."""

    origin: np.ndarray
    basis: np.ndarray
    """Maps centred grid vectors to a space in which pieces are round."""
    noise: float
    """The mean squared distance from a piece's centre in that space."""
    spread: float
    """The same, between unit vectors."""
    reach: float
    """The squared distance from every piece beyond which a vector is unknown."""

    @classmethod
    def fit(cls, G: np.ndarray, pieces: np.ndarray, axes: np.ndarray | None = None) -> Whitening:
        """From grid vectors and their pieces, within the span of their principal `axes`."""
        axes = axes_for((G - G.mean(axis=0)) / SCALE) if axes is None else axes
        sizes = np.bincount(pieces)[pieces]
        # A row is nearer to a mean that includes it than a newcomer would be.
        residuals = (G - means(G, pieces)[pieces]) * np.sqrt((sizes + 1) / np.maximum(sizes - 1, 1), dtype="f4")[
            :, None
        ]
        residuals = residuals[sizes > 1] if (sizes > 1).any() else residuals
        distances = 2 * half_norms(residuals) / SCALE**2
        reduced = residuals @ axes / SCALE
        scatter = reduced.T @ reduced / len(reduced) + 1e-7 * np.eye(axes.shape[1])
        sphering = whitening(scatter, len(G))
        spread = max(float(distances.mean()), _MIN_SPREAD)
        reach = _UNKNOWN * max(float(np.quantile(distances, 0.99)), spread * (1 + 8 / len(reduced)), 4 * _MIN_SPREAD)
        noise = float(np.trace(sphering.T @ scatter @ sphering))
        return cls(G.mean(axis=0), axes @ sphering / SCALE, noise, spread, reach)

    def recentred(self, G: np.ndarray) -> Whitening:
        return replace(self, origin=G.mean(axis=0))

    def transform(self, G: np.ndarray) -> np.ndarray:
        return (G - self.origin) @ self.basis


@dataclass(frozen=True)
class Readout:
    """The arrays up to `support` have an entry for each piece.

    A piece with centroid m and n members scores log n - |W(x - m)|^2 / 2, less a term that all pieces share.
    """

    clusters: np.ndarray
    pieces: np.ndarray
    columns: np.ndarray
    """(2 * pieces, width): the discriminants in units of `step`, and then the centroids, as whole numbers."""
    offsets: np.ndarray
    halves: np.ndarray
    """Half of each centroid's squared norm."""
    usual: np.ndarray
    """The mean squared distance of a piece's members from its centroid."""
    reach: np.ndarray
    support: np.ndarray
    """The share of its members' edges that stay inside its cluster."""
    member_rows: np.ndarray
    """The stream rows that it was built from."""
    member_pieces: np.ndarray
    """The index of each one's piece."""
    step: float
    temperature: float

    @classmethod
    def empty(cls, width: int) -> Readout:
        """One piece, in no cluster and out of every vector's reach."""
        none, zero, nobody = np.array([NONE]), np.zeros(1, np.float32), np.zeros(0, np.int64)
        columns, usual, reach = np.zeros((2, width), np.float32), np.array([np.inf]), np.array([-1.0])
        return cls(none, none, columns, zero, zero, usual, reach, zero, nobody, nobody, 1.0, 1.0)

    @classmethod
    def of_rows(
        cls, metric: Whitening, rows: np.ndarray, G: np.ndarray, clusters: np.ndarray, pieces: np.ndarray
    ) -> Readout:
        """From stream rows with their grid vectors, each taken as a category of its own."""
        memory = Memory(G.shape[1])
        memory.update(memory.add(rows, G, clusters), piece=pieces)
        return cls.of_categories(metric, memory.table, G, G)

    @classmethod
    def of_categories(
        cls, metric: Whitening, table: np.ndarray, exemplars: np.ndarray, centroids: np.ndarray
    ) -> Readout:
        """From rows of a memory's table, with their vectors. A piece that spans clusters counts once in each.

        A piece of pinned categories alone is small, so it gets back half of what its centroid's noise costs it.
        """
        units = compact(table["cluster"], table["piece"])
        first, sizes = np.unique(units, return_index=True, return_counts=True)[1:]
        centres = np.rint(means(centroids, units))
        whitened = metric.transform(centres).astype(np.float64)
        directions = whitened @ metric.basis.T
        step = max(float(np.linalg.norm(directions, axis=1).max()), 1e-30) / SCALE
        directions = np.rint(directions / step)
        offsets = np.log(np.bincount(units, table["count"])) - half_norms(whitened) - step * directions @ metric.origin
        offsets += (np.bincount(units, table["pinned"]) == sizes) * metric.noise / (2 * sizes) / 2
        halves = half_norms(centres)
        scatter = np.bincount(units, half_norms(exemplars)) + sizes * halves
        scatter = np.maximum(scatter - (members(units) @ exemplars * centres).sum(axis=1), 0) * 2 / SCALE**2
        usual = np.maximum((scatter + metric.spread) / sizes * (1 + 1 / sizes), _MIN_SPREAD)
        columns = np.vstack([directions, centres]).astype(np.float32)
        reach, temperature = np.maximum(metric.reach, _OWN_REACH * usual), 1 + metric.noise / _NOISE_PER_TEMPERATURE
        support = np.bincount(units, table["support"]) / sizes
        arrays = columns, offsets, halves, usual, reach, support, table["row"].copy(), units
        return cls(table["cluster"][first], table["piece"][first], *arrays, step, temperature)

    def updated(self, other: Readout) -> Readout:
        """With another's pieces added, in place of any with the same numbers. The rest stay as they are."""
        staying, step = ~np.isin(self.pieces, other.pieces), max(self.step, other.step)
        per_piece = ("clusters", "pieces", "offsets", "halves", "usual", "reach", "support")
        arrays = {name: np.append(getattr(self, name)[staying], getattr(other, name)) for name in per_piece}
        (directions, centres), (new_directions, new_centres) = np.split(self.columns, 2), np.split(other.columns, 2)
        directions = np.rint(np.vstack([directions[staying] * self.step, new_directions * other.step]) / step)
        arrays["columns"] = np.vstack([directions, centres[staying], new_centres], dtype=np.float32)
        kept, indices = staying[self.member_pieces], np.cumsum(staying) - 1
        arrays["member_rows"] = np.append(self.member_rows[kept], other.member_rows)
        arrays["member_pieces"] = np.append(indices[self.member_pieces[kept]], other.member_pieces + staying.sum())
        return Readout(**arrays, step=step, temperature=self.temperature)

    @property
    def is_empty(self) -> bool:
        return bool(self.clusters[0] == NONE)

    def read(self, G: np.ndarray, clusters: np.ndarray | None = None) -> Reading:
        """`clusters` stands in for the pieces' own when margins are measured, as where clusters have been merged."""
        if len(G) > CHUNK:
            parts = (self.read(G[start : start + CHUNK], clusters) for start in range(0, len(G), CHUNK))
            return Reading(*map(np.concatenate, zip(*parts, strict=True)))
        clusters = self.clusters if clusters is None else clusters
        scores, distances = self._measure(G)
        each, best, nearest = np.arange(len(G)), scores.argmax(axis=1), distances.argmin(axis=1)
        runner_up = np.where(clusters == clusters[best][:, None], -np.inf, scores).max(axis=1)
        margin = 1 / (1 + np.exp((runner_up - scores[each, best]) / self.temperature))
        distance = distances[each, nearest]
        return Reading(best, (distances <= self.reach).any(axis=1), distance, distance / self.usual[nearest], margin)

    def clusters_of(self, reading: Reading) -> np.ndarray:
        """NONE where a vector resembles nothing confirmed."""
        return np.where(reading.known, self.clusters[reading.best], NONE)

    def nearest_distance(self, G: np.ndarray) -> np.ndarray:
        return self._measure(G)[1].min(axis=1)

    def nearest_cluster(self, G: np.ndarray) -> np.ndarray:
        """By plain distance, which also sees the directions that the metric has not learned yet."""
        return self.clusters[self._measure(G)[1].argmin(axis=1)]

    def ranking(self, G: np.ndarray) -> np.ndarray:
        """The indices of the pieces that reach any of these vectors, by falling total score."""
        scores, distances = self._measure(G)
        order = np.argsort(-scores.sum(axis=0), kind="stable")
        return order[(distances <= self.reach).any(axis=0)[order]]

    def _measure(self, G: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, pieces) tables of scores and of squared distances."""
        products, count = G @ self.columns.T, len(self.clusters)
        distances = (half_norms(G)[:, None] + self.halves - products[:, count:]) * (2 / SCALE**2)
        return products[:, :count].astype(np.float64) * self.step + self.offsets, distances
