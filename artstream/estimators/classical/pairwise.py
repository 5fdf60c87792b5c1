"""What the estimators that work on a matrix of all pairs share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted

from artstream.numeric.validation import as_matrix, check_enough, unfit

MAX_ROWS = 16_384


class PairwiseClusterer(ClusterMixin, BaseEstimator):
    """A new row gets the cluster of the nearest row fitted. With `precomputed`, it is given as its row of pairs."""

    n_clusters: int
    precomputed: bool
    labels_: np.ndarray
    _larger_is_nearer = False

    @property
    def n_clusters_(self) -> int:
        return len(np.unique(self.labels_))

    def _pairs(self, X: ArrayLike) -> np.ndarray:
        """Start a fit: the matrix that was given, or else the distances between the rows."""
        unfit(self)
        rows = as_matrix(self, X, np.float64, learning=True)
        check_enough(len(rows), self.n_clusters)
        if len(rows) > MAX_ROWS:
            raise ValueError(f"{type(self).__name__} takes at most {MAX_ROWS:,} rows, not {len(rows):,}; fit a sample")
        if not self.precomputed:
            self.rows_ = rows.copy()
            rows = euclidean_distances(rows - rows.mean(axis=0))
        elif rows.shape != rows.T.shape or rows.min() < 0 or not np.allclose(rows, rows.T, 1e-4, 1e-6 * rows.max()):
            raise ValueError("A precomputed matrix must be square and symmetric, with no negative values")
        return (rows + rows.T) / 2

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "labels_")
        rows = as_matrix(self, X, np.float64)
        if self.precomputed:
            return self.labels_[rows.argmax(axis=1) if self._larger_is_nearer else rows.argmin(axis=1)]
        return self.labels_[pairwise_distances_argmin(rows, self.rows_)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = bool(self.precomputed)
        return tags
