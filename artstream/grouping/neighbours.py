"""Exact cosine neighbours, and the weighted graph that they make."""

import math

import numpy as np
from scipy import sparse

from extractors.jit import kernel

NEIGHBOURS = 14
"""More blur small kinds into their surroundings, and fewer cut large ones into their variants."""
_TILE = 512


@kernel
def _offer(index: np.ndarray, best: np.ndarray, row: int, other: int, value: float) -> None:
    place = index.shape[1] - 1
    while place > 0 and best[row, place - 1] < value:
        best[row, place], index[row, place] = best[row, place - 1], index[row, place - 1]
        place -= 1
    best[row, place], index[row, place] = value, other


@kernel
def _keep_best(tile: np.ndarray, top: int, left: int, index: np.ndarray, best: np.ndarray) -> None:
    """Offer each similarity above the diagonal to both of its rows."""
    worst = best[left : left + tile.shape[1], -1].copy()
    for i in range(tile.shape[0]):
        row, line = top + i, tile[i]
        own = best[row, -1]
        for j in range(max(0, row + 1 - left), tile.shape[1]):
            if line[j] > own:
                _offer(index, best, row, left + j, line[j])
                own = best[row, -1]
            if line[j] > worst[j]:
                _offer(index, best, left + j, row, line[j])
                worst[j] = best[left + j, -1]


def nearest(X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k most similar other rows, best first, and their dot products."""
    X = np.ascontiguousarray(X, np.float32)
    k = min(k, len(X) - 1)
    index, best = np.zeros((len(X), k), np.int64), np.full((len(X), k), -np.inf, np.float32)
    for top in range(0, len(X) if k else 0, _TILE):
        for left in range(top, len(X), _TILE):
            _keep_best(X[top : top + _TILE] @ X[left : left + _TILE].T, top, left, index, best)
    return index, best


def symmetric(index: np.ndarray, weights: np.ndarray | float = 1.0) -> sparse.csr_array:
    """The graph that joins each row to the rows it lists, and those back to it."""
    n, k = index.shape
    values = np.broadcast_to(weights, index.shape).astype(np.float64).ravel()
    graph = sparse.csr_array((values, (np.repeat(np.arange(n), k), index.ravel())), shape=(n, n))
    return graph + graph.T


def neighbour_count(rows: int) -> int:
    """How many neighbours each of so many rows has in the graph."""
    return min(NEIGHBOURS, math.isqrt(2 * rows))


def close_count(rows: int) -> int:
    """How many of those are its *close* neighbours: the nearest third, which nearly always share its kind."""
    return neighbour_count(rows) // 3 + 1


def neighbour_graph(index: np.ndarray, cosines: np.ndarray) -> sparse.csr_array:
    """The shared-neighbour graph of the result of `nearest`.

    Each row shares a weight of 1 among its neighbours, by how much nearer they are than the last, so that dense and
    sparse regions count alike. An edge then weighs as much as the walks of two steps between its ends, in which a
    step may stay in place. That weakens the edges that join two groups by chance.
    """
    leads = cosines - cosines[:, -1:] + 1e-6
    steps = symmetric(index, leads / leads.sum(axis=1, keepdims=True))
    return sparse.csr_array((steps @ steps) * (steps > 0) + steps * (2 / close_count(len(index))))
