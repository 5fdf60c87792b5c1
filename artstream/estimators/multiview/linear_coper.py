"""Linear COPER, as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from artstream.estimators.multiview.views import as_views
from artstream.numeric.arrays import compact, means, nearest_row, rank_within
from artstream.numeric.validation import check_count, check_enough, check_range, seeded, unfit


class LinearCOPER(ClusterMixin, TransformerMixin, BaseEstimator):
    """Canonical correlation analysis with permutation inside clusters (Eisenberg, Svirsky and Lindenbaum, 2025).

    Shuffling one view's rows within a cluster keeps only the correlation that the cluster carries. Each of `rounds`
    clusters the embedding by k-means, adds `copies` shuffled copies of the `core` share of each cluster that is
    nearest its centre, and fits again; no rounds gives plain CCA. Shuffles are replaced by their exact mean unless
    `sampled`. Infinitely many copies leave out the real pairs.

    `fit` takes a list of views, or one matrix with `cuts`, the columns at which views after the first begin.
    `n_components` is `n_clusters - 1` by default. `ridge` is added to each view's variances.

    >>> x = np.array([[-3.0], [-1], [1], [3]])
    >>> LinearCOPER(2, ridge=0, copies=np.inf).fit([x, x], groups=[0, 0, 1, 1]).correlations_.round(6)
    array([0.8])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_components: int | None = None,
        ridge: float = 1e-3,
        rounds: int = 4,
        copies: float = 4,
        core: float = 0.5,
        sampled: bool = False,
        cuts: Sequence[int] | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.ridge = ridge
        self.rounds = rounds
        self.copies = copies
        self.core = core
        self.sampled = sampled
        self.cuts = cuts
        self.random_state = random_state

    @property
    def n_clusters_(self) -> int:
        return len(self.cluster_centers_)

    def fit(self, X: Any, y: None = None, *, groups: ArrayLike | None = None) -> Self:
        """With `groups`, one per row, rows are shuffled within those, once, instead of within clusters found."""
        unfit(self)
        check_count("rounds", self.rounds, 0)
        check_count("n_components", 1 if self.n_components is None else self.n_components)
        check_range("ridge", self.ridge, 0)
        check_range("copies", self.copies, 0, 1000 if self.sampled else np.inf)
        check_range("core", self.core, 0, 1, open_low=True)
        rows, random = np.hstack(as_views(self, X, np.float64, learning=True)), seeded(self.random_state)
        check_enough(len(rows), self.n_clusters)
        self.mean_ = rows.mean(axis=0)
        rows -= self.mean_
        view = np.repeat(np.arange(len(self.widths_)), self.widths_)
        same, real = view[:, None] == view, rows.T @ rows / max(len(rows) - 1, 1)

        def with_copies(chosen: np.ndarray, labels: np.ndarray) -> np.ndarray:
            shuffled = self._shuffled_products(chosen, compact(labels), random)
            added = np.where(same, chosen.T @ chosen, shuffled) / max(len(chosen) - 1, 1)
            return added + (real - added) / (1 + self.copies * len(chosen) / len(rows))

        if groups is not None:
            check_consistent_length(rows, groups)
        distances = self._solve(rows, real if groups is None else with_copies(rows, np.asarray(groups)), same, random)
        for _ in range(self.rounds if groups is None else 0):
            near = rank_within(self.labels_, distances) < self.core * np.bincount(self.labels_)[self.labels_]
            distances = self._solve(rows, with_copies(rows[near], self.labels_[near]), same, random)
        return self

    def _shuffled_products(self, rows: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if not self.sampled:
            centres = means(rows, labels)
            return centres.T * np.bincount(labels) @ centres
        total, copies = np.zeros((rows.shape[1],) * 2), max(1, round(self.copies))
        for _ in range(copies):
            views = np.hsplit(rows, np.cumsum(self.widths_[:-1]))
            mixed = np.hstack([view[np.lexsort((random.random(len(view)), labels))] for view in views])
            total += mixed.T @ mixed
        return total / copies

    def _solve(self, rows: np.ndarray, covariance: np.ndarray, same: np.ndarray, random: Any) -> np.ndarray:
        """Fit the directions and cluster the rows. Returns each row's distance from its centre."""
        width, views = len(covariance), len(self.widths_)
        count = min(self.n_components or max(self.n_clusters - 1, 1), min(self.widths_))
        within = covariance * same + (self.ridge + 1e-10 * covariance.trace() / width + 1e-30) * np.eye(width)
        values, vectors = linalg.eigh(covariance * ~same, within, subset_by_index=(width - count, width - 1))
        self.correlations_ = values[::-1] / (views - 1)
        self.components_ = linalg.block_diag(*np.vsplit(vectors[:, ::-1] * views**0.5, np.cumsum(self.widths_[:-1])))
        embedded = rows @ self.components_
        kmeans = KMeans(self.n_clusters, n_init=4, random_state=random.integers(2**31)).fit(embedded)
        self.cluster_centers_ = kmeans.cluster_centers_
        self.labels_ = nearest_row(embedded, self.cluster_centers_)
        return np.linalg.norm(embedded - self.cluster_centers_[self.labels_], axis=1)

    def transform(self, X: Any) -> np.ndarray:
        """The views' embeddings side by side."""
        check_is_fitted(self, "components_")
        return (np.hstack(as_views(self, X, np.float64)) - self.mean_) @ self.components_

    def predict(self, X: Any) -> np.ndarray:
        return nearest_row(self.transform(X), self.cluster_centers_)
