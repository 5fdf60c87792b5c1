"""The methods that `replay` compares, behind one interface, each with the settings that it is tuned over."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.cluster import AgglomerativeClustering, Birch, KMeans, MiniBatchKMeans

from artstream.estimators.art.fuzzy_art import FuzzyART, FuzzyARTMAP
from artstream.estimators.kmeans import OnlineKMeans
from artstream.model.clusterer import StreamClusterer
from artstream.numeric.arrays import compact, means, unit

_GAIN = 1.7  # at which the sigmoid is close to the normal distribution function


@dataclass
class Context:
    """What a method may be told. `distance` and `mismatch` are the typical ones between two rows, to scale its grid."""

    n_classes: int
    seed: int
    distance: float
    mismatch: float
    settings: dict[str, Any]


class Learner:
    """Wraps an estimator with `partial_fit` and `predict`. `first` rows are gathered before it starts."""

    def __init__(
        self, model: Any, *, prepare: Callable[[np.ndarray], Any] = np.asarray, labels: bool = False, first: int = 1
    ) -> None:
        self.model, self._prepare, self._labels, self._first = model, prepare, labels, first
        self._waiting: list[np.ndarray] | None = []

    def learn(self, X: np.ndarray, y: np.ndarray) -> None:
        if self._waiting is not None:
            self._waiting.append(X)
            X = np.vstack(self._waiting)
            if len(X) < self._first:
                return
            self._waiting = None
        self.model.partial_fit(self._prepare(X), *[y] * self._labels)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.full(len(X), -1) if self._waiting is not None else self.model.predict(self._prepare(X))


class _Offline:
    """K-means on everything so far, fitted again whenever it is asked."""

    def __init__(self, context: Context) -> None:
        self.seed, self.rows, self.classes = context.seed, [], set()  # type: ignore[var-annotated]

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.rows.append(X)
        self.classes |= set(y.tolist())  # only their number is used

    def predict(self, X: np.ndarray) -> np.ndarray:
        return KMeans(len(self.classes), n_init=10, random_state=self.seed).fit(np.vstack(self.rows)).predict(X)


class _BirchWard:
    """Birch's global step, run when it is asked rather than after every batch."""

    def __init__(self, threshold: float, n_clusters: int) -> None:
        self.birch, self.n_clusters = Birch(threshold=threshold, n_clusters=None, compute_labels=False), n_clusters

    def partial_fit(self, X: np.ndarray) -> None:
        self.birch.partial_fit(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        centres, nearest = self.birch.subcluster_centers_, self.birch.predict(X)
        return (
            AgglomerativeClustering(self.n_clusters).fit_predict(centres)[nearest]
            if len(centres) > self.n_clusters
            else nearest
        )


class _ClassMeans:
    def __init__(self) -> None:
        self.sums: dict[int, np.ndarray] = {}

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> None:
        for label, mean, count in zip(
            np.unique(y).tolist(), means(X, compact(y)), np.bincount(compact(y)), strict=True
        ):
            self.sums[label] = self.sums.get(label, 0) + mean * count

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.array(list(self.sums))[(X @ unit(np.array(list(self.sums.values()))).T).argmax(axis=1)]


class _River:
    def __init__(self, name: str, **options: Any) -> None:
        from river import cluster

        self.model = getattr(cluster, name)(**options)

    def partial_fit(self, X: np.ndarray) -> None:
        for row in X.tolist():
            self.model.learn_one(dict(enumerate(row)))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.array([self.model.predict_one(dict(enumerate(row))) for row in X.tolist()])


def _river(name: str, context: Context, **options: Any) -> Learner:
    """river's k-means starts its centres at random around zero, so they need the data's own scale."""
    return Learner(_River(name, seed=context.seed, sigma=0.01, **options))


def _ours(context: Context, **given: Any) -> Learner:
    return Learner(StreamClusterer(random_state=context.seed).set_params(**context.settings | given))


def to_cube(X: np.ndarray) -> np.ndarray:
    """Unit rows into [0, 1] by a fixed sigmoid, so that the scaling never moves under learned weights."""
    return expit(_GAIN * np.sqrt(X.shape[1]) * X.astype(np.float64))


@dataclass(frozen=True)
class Method:
    make: Callable[[Context, Any], Learner]
    given: str = ""
    """Nothing, "K" or "labels"."""
    grid: tuple[Any, ...] = (None,)
    """The best of these is picked with the true labels, which favours the peer."""


_RADII = (0.45, 0.52, 0.58, 0.64, 0.7)
_RATES = (0.02, 0.1, 0.4)

METHODS = {
    "ours": Method(lambda c, _: _ours(c)),
    "ours-k": Method(
        lambda c, _: _ours(c, n_clusters=c.n_classes),
        "K",
    ),
    "fuzzy-art": Method(
        lambda c, p: Learner(FuzzyART(max(0, 1 - p[0] * c.mismatch), beta=p[1]), prepare=to_cube),
        grid=(
            (1.0, 0.01),
            (1.1, 0.01),
            (1.25, 0.01),
            (1.05, 0.003),
            (1.1, 0.05),
            (1.35, 0.05),
            (1.7, 0.05),
            (2.8, 1.0),
        ),
    ),
    "online-kmeans": Method(lambda c, _: Learner(OnlineKMeans(c.n_classes, spherical=True)), "K"),
    "minibatch-kmeans": Method(
        lambda c, p: Learner(
            MiniBatchKMeans(c.n_classes, reassignment_ratio=p, n_init=3, random_state=c.seed), first=c.n_classes
        ),
        "K",
        (0.0, 0.01, 0.1),
    ),
    "birch": Method(
        lambda c, p: Learner(Birch(threshold=p * c.distance, n_clusters=None, compute_labels=False)), grid=_RADII
    ),
    "birch-ward": Method(lambda c, p: Learner(_BirchWard(p * c.distance, c.n_classes)), "K", (0.38, *_RADII[:3])),
    "kmeans": Method(lambda c, _: Learner(_Offline(c), labels=True), "K"),
    "dbstream": Method(
        lambda c, p: Learner(
            _River(
                "DBSTREAM",
                clustering_threshold=p * c.distance,
                fading_factor=1e-4,
                cleanup_interval=1000,
                intersection_factor=0.5,
            )
        ),
        grid=(0.7, 0.8, 0.9, 1.0),
    ),
    "river-kmeans": Method(lambda c, p: _river("KMeans", c, n_clusters=c.n_classes, halflife=p), "K", _RATES),
    "streamkmeans": Method(
        lambda c, p: _river("STREAMKMeans", c, n_clusters=c.n_classes, chunk_size=100, halflife=p), "K", _RATES
    ),
    "clustream": Method(lambda c, p: _river("CluStream", c, n_macro_clusters=c.n_classes, halflife=p), "K", _RATES),
    "denstream": Method(
        lambda c, p: Learner(_River("DenStream", epsilon=p * c.distance, decaying_factor=0.01, n_samples_init=100)),
        grid=(0.1, 0.3, 0.5),
    ),
    "artmap": Method(
        lambda c, p: Learner(FuzzyARTMAP(max(0, 1 - p[0] * c.mismatch), beta=p[1]), prepare=to_cube, labels=True),
        "labels",
        ((1.0, 0.05), (1.3, 0.05), (1.0, 1.0), (1.5, 1.0)),
    ),
    "ncm": Method(lambda c, _: Learner(_ClassMeans(), labels=True), "labels"),
}
