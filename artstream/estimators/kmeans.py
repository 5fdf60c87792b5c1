"""Online k-means, as a scikit-learn estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from artstream.estimators import kmeans_kernels
from artstream.numeric.validation import as_matrix, check_count, check_range, unfit


class OnlineKMeans(ClusterMixin, BaseEstimator):
    """K-means in one pass, which starts from a single sample and moves centres to classes that arrive late.

    `spherical` compares by cosine. With `forgetting`, every sample shrinks the weight of all earlier ones by that
    share, so centres follow a drift. After `partial_fit`, `labels_` holds the centres that learned the samples; after
    `fit`, the nearest final centres.

    >>> OnlineKMeans(2).fit([[0.0], [9.0], [1.0], [8.0]]).cluster_centers_.ravel()
    array([0.5, 8.5], dtype=float32)
    """

    def __init__(self, n_clusters: int = 8, *, spherical: bool = False, forgetting: float = 0.0) -> None:
        self.n_clusters = n_clusters
        self.spherical = spherical
        self.forgetting = forgetting

    @property
    def n_clusters_(self) -> int:
        """Centres in use: fewer than `n_clusters` until that many distinct samples have come."""
        return int(self.centres_.tally[0])

    @property
    def cluster_centers_(self) -> np.ndarray:
        return self.centres_.points[: self.n_clusters_] + self.centres_.origin

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        unfit(self)
        self.labels_ = self.partial_fit(X).predict(X)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        check_count("n_clusters", self.n_clusters)
        check_range("forgetting", self.forgetting, 0, 1)
        rows = as_matrix(self, X, learning=True)
        if not hasattr(self, "centres_"):
            self.centres_ = kmeans_kernels.allocate(self.n_clusters, rows[0] * (not self.spherical))
        self.labels_ = kmeans_kernels.cluster(self.centres_, rows, bool(self.spherical), float(self.forgetting))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        if not hasattr(self, "centres_"):
            check_is_fitted(self, "centres_")
        return kmeans_kernels.choose(self.centres_, as_matrix(self, X), bool(self.spherical))
