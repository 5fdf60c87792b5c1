"""Thinning of near-duplicates, which would otherwise be each other's only neighbours."""

import numpy as np

from artstream.grouping.neighbours import nearest
from artstream.numeric.arrays import rank_within, unit

_RADIUS = 0.1  # of the mean squared distance between rows
_MANY = 64  # with fewer sets than this, each is taken for a kind of its own; and so many rows represent a larger set
_APART = 4.0  # a burst is this much farther from the next set than from its own rows; a slow drift is not
_ISOLATED = 0.3  # the centred cosine below which a set resembles no other


def leaders(X: np.ndarray) -> np.ndarray:
    """For each centred row, the earliest row that it nearly repeats; usually itself."""
    norms = np.einsum("ij,ij->i", X, X)
    slack = (norms - _RADIUS * 2 * norms.mean()) / 2  # a and b are near if a.b >= |a|^2 / 2 + slack[b]
    found = np.arange(len(X))
    for start in range(0, len(X), 512):
        stop = min(start + 512, len(X))
        near = X[start:stop] @ X[:stop].T - slack[:stop] >= norms[start:stop, None] / 2
        leading = found[:stop] == np.arange(stop)
        for row in start + np.flatnonzero(near.argmax(axis=1) < np.arange(start, stop)):
            earlier = np.flatnonzero(near[row - start, :row] & leading[:row])
            if len(earlier):
                found[row], leading[row] = earlier[0], False
    return found


def thin(X: np.ndarray) -> np.ndarray:
    """For each centred row, its representative. In a stream of bursts, a typical burst keeps one row."""
    leader, rows = leaders(X), np.arange(len(X))
    heads, sets, sizes = np.unique(leader, return_inverse=True, return_counts=True)
    quota = sizes
    if len(heads) >= _MANY and np.median(sizes[sets]) > 2:
        others, cosines = (column[:, 0] for column in nearest(unit(X[heads]), 1))
        outside = ((X[heads] - X[heads[others]]) ** 2).sum(axis=1)[sets]
        inside = ((X - X[leader]) ** 2).sum(axis=1)
        if np.mean((outside > _APART * inside)[leader != rows]) > 0.6:
            burst = min(np.median(sizes[sets]), 2 * np.quantile(sizes, 0.75))  # one flood is not a stream of bursts
            quota = np.maximum(np.round(sizes / burst), 8 if np.median(cosines) < _ISOLATED else 1)
    places = rank_within(sets, np.where(leader == rows, -1, rows * 0.6180339887 % 1))
    return np.where(places < np.minimum(quota, _MANY)[sets], rows, leader)
