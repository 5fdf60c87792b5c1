"""Operations on a weighted graph's communities."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from artstream.batch.arrays import compact, members


def contract(graph: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """The graph with one node per community; edges inside a community become its loop."""
    groups = members(labels)
    return sparse.csr_array(groups @ graph @ groups.T)


def modularity(graph: sparse.csr_array, labels: np.ndarray, resolution: float) -> float:
    ties = contract(graph, labels) / graph.sum()
    return float(ties.trace() - resolution * (ties.sum(axis=1) ** 2).sum())


def settle(graph: sparse.csr_array, labels: np.ndarray, resolution: float, sweeps: int = 3) -> np.ndarray:
    """Move single nodes to the community where they add most modularity, emptying none."""
    degrees = graph.sum(axis=1)
    nodes = np.arange(len(labels))
    for _ in range(sweeps):
        volumes = np.bincount(labels, degrees)
        expected = resolution * degrees / degrees.sum()
        gains = (graph @ members(labels).T).toarray() - np.outer(expected, volumes)
        gains[nodes, labels] += expected * degrees + 1e-9
        moved = gains.argmax(axis=1)
        labels = np.where(np.isin(labels, moved), moved, labels)
    return compact(labels)


def agglomerate(ties: np.ndarray, appeal: Callable[[np.ndarray], np.ndarray], stop: int = 1) -> np.ndarray:
    """Join the most appealing pair of nodes again and again, while any appeal is positive and over `stop` remain.

    `ties` is a stack of square matrices, which add up as nodes join. `appeal` maps the stack to one score per pair.
    """
    ties = ties.astype(np.float64)
    labels = np.arange(ties.shape[-1])
    for _ in range(ties.shape[-1] - stop):
        scores = appeal(ties)
        np.fill_diagonal(scores, -np.inf)
        keep, drop = sorted(np.unravel_index(scores.argmax(), scores.shape))
        if not scores[keep, drop] > 0:
            break
        ties[..., keep, :] += ties[..., drop, :]
        ties[..., :, keep] += ties[..., :, drop]
        ties = np.delete(np.delete(ties, drop, axis=-1), drop, axis=-2)
        labels[labels == drop] = keep
        labels[labels > drop] -= 1
    return labels
