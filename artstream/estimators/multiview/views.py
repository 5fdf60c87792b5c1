"""Several views of the same rows, as the multi-view estimators take them and start from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from artstream.grouping.metric import axes_for
from artstream.grouping.proposal import sample_labels
from artstream.numeric.arrays import means, nearest_row
from artstream.numeric.validation import as_matrix


def as_views(estimator: Any, views: Any, dtype: type, *, learning: bool = False) -> list[np.ndarray]:
    """Checked matrices, from a list of them or from one that the estimator's `cuts` divide into columns."""
    if isinstance(views, Sequence) and len(views) and np.ndim(views[0]) == 2:
        shapes = [np.shape(view) for view in views]
        if len(views) < 2 or any(len(shape) != 2 or shape[0] != shapes[0][0] for shape in shapes):
            raise ValueError(f"Give two or more views with the same number of rows, not of shapes {shapes}")
        matrix, cuts = np.hstack(views), np.cumsum([shape[1] for shape in shapes[:-1]]).tolist()
    elif estimator.cuts:
        matrix, cuts = views, list(estimator.cuts)
    else:
        raise ValueError("Give a list of 2D views, or set cuts to the columns at which one matrix divides into them")
    parts = np.hsplit(as_matrix(estimator, matrix, dtype, learning=learning), cuts)
    widths = [part.shape[1] for part in parts]
    if not all(widths):
        raise ValueError(f"With {sum(widths)} feature(s), the views have widths {widths}; none may be empty")
    if widths != getattr(estimator, "widths_", widths):
        raise ValueError(f"The views have {widths} features, but those fitted had {estimator.widths_}")
    if learning:
        estimator.widths_ = widths
    return parts


def starting_labels(views: list[np.ndarray], count: int, random: np.random.Generator) -> np.ndarray:
    """Of k-means and graph clusters, on each view and on all joined, those that correlate most with the views.

    K-means on the correlated embedding is a worse start: it weighs all that the views share alike, nuisance included.
    """
    spaces = [(view - view.mean(axis=0)) / (np.sqrt(view.var(axis=0).sum()) + 1e-12) for view in views]
    spaces = [space @ axes_for(space)[:, : max(128, count)] for space in (*spaces, np.hstack(spaces))]
    white, candidates = spaces[-1] / (spaces[-1].std(axis=0) + 1e-3), []
    for space in spaces:
        labels = sample_labels(space, count, random)
        centres = means(space[labels >= 0], labels[labels >= 0])
        candidates.append(np.where(labels < 0, nearest_row(space, centres), labels))
        candidates.append(KMeans(count, n_init=4, random_state=random.integers(2**31)).fit_predict(space))
    return max(candidates, key=lambda labels: np.bincount(labels) @ (means(white, labels) ** 2).sum(axis=1)).astype(int)
