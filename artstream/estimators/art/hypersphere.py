"""Hypersphere ART, as a scikit-learn estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from artstream.estimators.art import hypersphere_kernels
from artstream.estimators.art.growth import INITIAL_CAPACITY, learn_all
from artstream.numeric.validation import as_matrix, check_range, check_rule, unfit


class HypersphereART(ClusterMixin, BaseEstimator):
    """Hypersphere ART (Anagnostopoulos and Georgiopoulos, 2000): each category is a ball that grows around its samples.

    Inputs need no scaling. `radius` should be at least half of the data's diameter, and is by default that of the
    unit cube. No ball grows past `radius * (1 - vigilance)`. `alpha` and `beta` are as in `FuzzyART`.

    >>> model = HypersphereART(vigilance=0.4, radius=4).fit([[0.0], [2.0], [1.5]])
    >>> model.cluster_centers_, model.radii_
    (array([[1.]]), array([1.]))
    """

    def __init__(
        self, vigilance: float = 0.5, alpha: float = 1e-3, beta: float = 1.0, *, radius: float | None = None
    ) -> None:
        self.vigilance = vigilance
        self.alpha = alpha
        self.beta = beta
        self.radius = radius

    @property
    def n_clusters_(self) -> int:
        return self.n_categories_

    @property
    def cluster_centers_(self) -> np.ndarray:
        return self.spheres_[: self.n_clusters_, :-1]

    @property
    def radii_(self) -> np.ndarray:
        return self.spheres_[: self.n_clusters_, -1]

    def _largest(self) -> float:
        return float(self.radius or self.n_features_in_**0.5 / 2)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        unfit(self)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        check_rule(self)
        check_range("radius", 1 if self.radius is None else self.radius, 0, open_low=True)
        rows = as_matrix(self, X, np.float64, learning=True)
        if not hasattr(self, "spheres_"):
            self.spheres_, self.n_categories_ = np.zeros((INITIAL_CAPACITY, rows.shape[1] + 1)), 0
        labels = np.empty(len(rows), np.int64)
        rule = self._largest(), float(self.vigilance), float(self.alpha), float(self.beta)

        def kernel(start: int) -> tuple[int, int]:
            return hypersphere_kernels.cluster(self.spheres_, self.n_categories_, rows[start:], labels[start:], *rule)

        learn_all(self, len(rows), kernel)
        self.labels_ = labels
        return self

    def _double_capacity(self) -> None:
        self.spheres_ = np.vstack([self.spheres_, np.zeros_like(self.spheres_)])

    def predict(self, X: ArrayLike) -> np.ndarray:
        if not hasattr(self, "spheres_"):
            check_is_fitted(self, "spheres_")
        rows = as_matrix(self, X, np.float64)
        return hypersphere_kernels.choose(self.spheres_[: self.n_clusters_], rows, self._largest(), float(self.alpha))
