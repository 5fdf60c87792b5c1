"""K-medians and k-medoids, which scikit-learn lacks."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances_argmin_min, pairwise_distances_chunked
from sklearn.utils.validation import check_array, check_is_fitted

from artstream.numeric.validation import as_matrix, check_count, check_enough, seeded, unfit


class _Alternating(ClusterMixin, BaseEstimator):
    _metric: str

    def __init__(
        self, n_clusters: int = 8, *, init: Any = None, n_init: int = 4, max_iter: int = 50, random_state: Any = None
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    @property
    def n_clusters_(self) -> int:
        return len(self.cluster_centers_)

    def _centre(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        unfit(self)
        check_count("n_init", self.n_init)
        check_count("max_iter", self.max_iter)
        rows, random = as_matrix(self, X, np.float64, learning=True), seeded(self.random_state)
        check_enough(len(rows), self.n_clusters)
        if self.init is None:
            seeds = random.integers(2**31, size=self.n_init)
            starts = [kmeans_plusplus(rows, self.n_clusters, random_state=seed)[0] for seed in seeds]
        else:
            starts = [check_array(self.init, dtype=np.float64, copy=True)]
            if starts[0].shape != (self.n_clusters, rows.shape[1]):
                raise ValueError(f"init must have shape {(self.n_clusters, rows.shape[1])}, not {starts[0].shape}")
        runs = (self._alternate(rows, centres) for centres in starts)
        self.inertia_, self.n_iter_, self.cluster_centers_, self.labels_ = min(runs, key=lambda run: run[0])
        return self

    def _alternate(self, rows: np.ndarray, centres: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray]:
        labels, distances = pairwise_distances_argmin_min(rows, centres, metric=self._metric)
        changed, rounds = np.unique(labels), 0
        while len(changed) and rounds < self.max_iter:
            centres[changed] = [self._centre(rows[labels == cluster]) for cluster in changed]
            before, rounds = labels, rounds + 1
            labels, distances = pairwise_distances_argmin_min(rows, centres, metric=self._metric)
            changed = np.intersect1d(labels, np.append(labels[labels != before], before[labels != before]))
        return float(distances.sum()), rounds, centres, labels

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "cluster_centers_")
        rows = as_matrix(self, X, np.float64)
        return pairwise_distances_argmin_min(rows, self.cluster_centers_, metric=self._metric)[0]


class KMedians(_Alternating):
    """K-means with Manhattan distances and medians, which outliers hardly move.

    It starts from the centres in `init`, or else keeps the best of `n_init` k-means++ starts.

    >>> KMedians(2, init=[[0], [50]]).fit([[0], [1], [9], [50], [51], [80]]).cluster_centers_.ravel()
    array([ 1., 51.])
    """

    _metric = "manhattan"

    def _centre(self, rows: np.ndarray) -> np.ndarray:
        return np.median(rows, axis=0)


class KMedoids(_Alternating):
    """As `KMedians`, but each centre is the member with the least Euclidean distance to the others.

    >>> KMedoids(1).fit([[0, 0], [1, 5], [2, 0], [1, 1]]).cluster_centers_
    array([[1., 1.]])
    """

    _metric = "euclidean"

    def _centre(self, rows: np.ndarray) -> np.ndarray:
        totals = pairwise_distances_chunked(rows, reduce_func=lambda part, _: part.sum(axis=1), working_memory=64)
        return rows[np.concatenate(list(totals)).argmin()]
