"""SciPy's agglomerative clustering, as an estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from artstream.estimators.classical.pairwise import PairwiseClusterer
from artstream.numeric.arrays import compact


class Agglomerative(PairwiseClusterer):
    """Joins the two nearest clusters until `n_clusters` remain, by single, complete, average, centroid or Ward linkage.

    With `precomputed`, X holds distances. `tree_` is SciPy's linkage matrix.

    >>> Agglomerative(2, linkage="centroid").fit_predict([[0], [1], [9], [7]])
    array([0, 0, 1, 1])
    """

    def __init__(self, n_clusters: int = 8, *, linkage: str = "ward", precomputed: bool = False) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.precomputed = precomputed

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        distances = self._pairs(X)
        n = len(distances)
        self.tree_ = hierarchy.linkage(squareform(distances, checks=False), self.linkage) if n > 1 else np.empty((0, 4))
        # By the order of the joins: heights can tie, and under centroid linkage they can fall.
        roots = np.arange(2 * n - self.n_clusters)
        for join in reversed(range(n - self.n_clusters)):
            roots[self.tree_[join, :2].astype(int)] = roots[n + join]
        self.labels_ = compact(roots[:n])
        return self
