"""Operations on a weighted graph's communities."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from artstream.numeric.arrays import members


def contract(graph: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """The graph with one node per community; edges inside a community become its loop."""
    groups = members(labels)
    return sparse.csr_array(groups @ graph @ groups.T)


def agglomerate(weights: np.ndarray, linkage: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Join the pair of nodes with the highest linkage score, while that is positive.

    `weights` is a stack of square matrices, which add up as nodes join. `linkage` maps the stack to one score per pair.
    """
    weights = weights.astype(np.float64)
    labels = np.arange(weights.shape[-1])
    for _ in range(weights.shape[-1] - 1):
        scores = linkage(weights)
        np.fill_diagonal(scores, -np.inf)
        keep, drop = sorted(np.unravel_index(scores.argmax(), scores.shape))
        if not scores[keep, drop] > 0:
            break
        weights[..., keep, :] += weights[..., drop, :]
        weights[..., :, keep] += weights[..., :, drop]
        weights = np.delete(np.delete(weights, drop, axis=-1), drop, axis=-2)
        labels[labels == drop] = keep
        labels[labels > drop] -= 1
    return labels
