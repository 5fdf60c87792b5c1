"""Fuzzy ART, with its dual-vigilance and supervised forms, as scikit-learn estimators."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from artstream.estimators.art import art_kernels, plane_kernel
from artstream.estimators.art.growth import INITIAL_CAPACITY, learn_all
from artstream.numeric.validation import as_matrix, check_range, check_rule, count_outside, unfit


class _BoxLearner(BaseEstimator):
    """What these learners share: checked input, and boxes that grow as categories are added."""

    vigilance: float
    alpha: float
    beta: float
    boxes_: art_kernels.Boxes
    n_categories_: int

    @property
    def weights_(self) -> np.ndarray:
        """One complement-coded row per category: the box from u to v is (u, 1 - v)."""
        return self.boxes_.weights[: self.n_categories_]

    def _in_unit_cube(self, X: ArrayLike, *, learning: bool = False) -> np.ndarray:
        matrix = as_matrix(self, X, np.float64, learning=learning)
        if count_outside(matrix, 0.0, 1.0):
            low, high = matrix.min(), matrix.max()
            if not hasattr(self, "boxes_"):
                unfit(self)
            raise ValueError(
                f"{'Negative values in data: ' if low < 0 else ''}{type(self).__name__} takes values in [0, 1], not "
                f"{low:g} to {high:g}. Scale them with a fixed map, or use StreamClusterer for embeddings."
            )
        return matrix

    def _run(self, X: np.ndarray, kernel: Callable[[int], tuple[int, int]]) -> None:
        """Learn every row. `kernel(start)` returns how many rows it learned, and the new category count."""
        check_rule(self)
        if not hasattr(self, "boxes_"):
            self.boxes_ = art_kernels.allocate(np.empty((0, 2 * X.shape[1])), INITIAL_CAPACITY, self.alpha)
            self.n_categories_ = 0
        learn_all(self, len(X), kernel)

    def _double_capacity(self) -> None:
        self.boxes_ = art_kernels.allocate(self.weights_, 2 * self.n_categories_, self.alpha)

    def _choose(self, X: ArrayLike) -> np.ndarray:
        if not hasattr(self, "boxes_"):
            check_is_fitted(self, "boxes_")
        rows = self._in_unit_cube(X)
        if rows.shape[1] == 2 and len(rows) >= 64:
            return plane_kernel.choose(self.weights_, rows, float(self.alpha))
        return art_kernels.choose(self.boxes_, self.n_categories_, rows, float(self.alpha))

    def set_params(self, **params: Any) -> Self:
        super().set_params(**params)
        if hasattr(self, "boxes_"):  # the search's bounds depend on alpha
            self.boxes_ = art_kernels.allocate(self.weights_, len(self.boxes_.weights), self.alpha)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class FuzzyART(ClusterMixin, _BoxLearner):
    """Fuzzy ART (Carpenter, Grossberg and Rosen, 1991): each category is a box that grows around its samples.

    A sample joins the best-fitting box that would stay small enough, or opens a new one. Higher `vigilance` gives
    smaller boxes, `alpha` breaks ties towards small ones, and `beta` is the learning rate. Inputs lie in [0, 1].

    >>> FuzzyART(vigilance=0.8).fit([[0.2, 0.4], [0.3, 0.6], [0.9, 0.9]]).labels_
    array([0, 0, 1])
    """

    def __init__(self, vigilance: float = 0.75, alpha: float = 1e-3, beta: float = 1.0) -> None:
        self.vigilance = vigilance
        self.alpha = alpha
        self.beta = beta

    @property
    def n_clusters_(self) -> int:
        return self.n_categories_

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        unfit(self)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        self.labels_ = self._learn(X, self.vigilance)[:, 0]
        return self

    def _learn(self, X: ArrayLike, lower: float) -> np.ndarray:
        rows = self._in_unit_cube(X, learning=True)
        labels = np.empty((len(rows), 2), np.int64)

        def kernel(start: int) -> tuple[int, int]:
            rule = float(lower), float(self.vigilance), float(self.alpha), float(self.beta)
            return art_kernels.cluster(self.boxes_, self.n_categories_, rows[start:], labels[start:], *rule)

        self._run(rows, kernel)
        return labels

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._choose(X)


class DualVigilanceART(FuzzyART):
    """Dual-vigilance Fuzzy ART (Brito da Silva, Elnabarawy and Wunsch, 2019): clusters made of several boxes.

    A sample that fits a box at `lower_vigilance`, but not at `vigilance`, opens a new box in that box's cluster. So a
    cluster can take any shape. Clusters never merge.

    >>> model = DualVigilanceART(vigilance=0.9, lower_vigilance=0.7).fit([[0.1], [0.3], [0.9]])
    >>> model.labels_, model.n_categories_
    (array([0, 0, 1]), 3)
    """

    def __init__(
        self, vigilance: float = 0.75, lower_vigilance: float = 0.55, alpha: float = 1e-3, beta: float = 1.0
    ) -> None:
        super().__init__(vigilance, alpha, beta)
        self.lower_vigilance = lower_vigilance

    @property
    def n_clusters_(self) -> int:
        return int(self.category_clusters_.max()) + 1

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        check_rule(self)
        check_range("lower_vigilance", self.lower_vigilance, 0, self.vigilance)
        categories, winners = self._learn(X, self.lower_vigilance).T
        clusters = getattr(self, "category_clusters_", categories[:0])
        if (known := len(clusters)) < self.n_categories_:
            count, clusters = clusters.max(initial=-1) + 1, np.resize(clusters, self.n_categories_)
            for row in np.flatnonzero(categories != winners).tolist():
                clusters[known] = count if winners[row] < 0 else clusters[winners[row]]
                known, count = known + 1, count + (winners[row] < 0)
        self.category_clusters_: np.ndarray = clusters
        self.labels_ = clusters[categories]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        chosen = self._choose(X)
        return self.category_clusters_[chosen]


class FuzzyARTMAP(ClassifierMixin, _BoxLearner):
    """Simplified Fuzzy ARTMAP: Fuzzy ART whose categories each belong to a class. Classes may arrive at any time.

    When the winner has the wrong class, vigilance rises to its match plus `epsilon`, and the search goes on.

    >>> FuzzyARTMAP().fit([[0.2], [0.8], [0.5]], ["A", "A", "B"]).predict([[0.5], [0.3]])
    array(['B', 'A'], dtype='<U1')
    """

    classes_: np.ndarray
    category_classes_: np.ndarray

    def __init__(self, vigilance: float = 0.0, alpha: float = 1e-3, beta: float = 1.0, epsilon: float = 1e-10) -> None:
        self.vigilance = vigilance
        self.alpha = alpha
        self.beta = beta
        self.epsilon = epsilon

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        unfit(self)
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        check_range("epsilon", self.epsilon, 0)
        if y is None:
            raise ValueError("FuzzyARTMAP requires y to be passed, but the target y is None")
        rows, targets = self._in_unit_cube(X, learning=True), column_or_1d(y, warn=True)
        check_consistent_length(rows, targets)
        check_classification_targets(targets)
        known = getattr(self, "category_classes_", targets[:0])
        names = unique_labels(
            *(part for part in (targets, getattr(self, "classes_", None), classes) if part is not None)
        )
        wanted = np.searchsorted(names, targets)
        owners = np.concatenate([np.searchsorted(names, known), np.empty_like(wanted)])

        def kernel(start: int) -> tuple[int, int]:
            rule = float(self.vigilance), float(self.alpha), float(self.beta), float(self.epsilon)
            return art_kernels.classify(self.boxes_, self.n_categories_, rows[start:], wanted[start:], owners, *rule)

        self._run(rows, kernel)
        self.classes_, self.category_classes_ = names, names[owners[: self.n_categories_]]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        chosen = self._choose(X)
        return self.category_classes_[chosen]
