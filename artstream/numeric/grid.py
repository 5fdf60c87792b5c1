"""Vectors as the model holds them.

BLAS rounds a product differently for different batch sizes. So unit vectors are scaled to whole numbers, small enough
that float32 sums their products exactly in any order, and an item's answer never depends on the batch it came in.
"""

import numpy as np

from artstream.numeric.arrays import half_norms

SCALE = 4000
"""Its square is under 2^24, with room for rounding."""


def usable(X: np.ndarray) -> np.ndarray:
    """Which rows have a direction: finite, and not all zero."""
    return np.isfinite(X).all(axis=1) & X.any(axis=1)


def to_stored(X: np.ndarray) -> np.ndarray:
    """Usable rows at unit length, in the precision that a state stores."""
    X = X.astype(np.float64)
    X /= np.abs(X).max(axis=1, keepdims=True, initial=0)
    X /= np.sqrt(np.einsum("ij,ij->i", X, X))[:, None]
    return X.astype(np.float16)


def to_grid(stored: np.ndarray) -> np.ndarray:
    return np.rint(stored.astype(np.float32) * SCALE) + np.float32(0)  # adding zero turns -0.0 into 0.0


def least_squared_distance(G: np.ndarray, others: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """The least of each row's `squared_distances` to the others, whose half norms are given."""
    table = G @ others.T
    table -= halves
    return (table.max(axis=1) - half_norms(G)) * (-2 / SCALE**2)


def squared_distances(G: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Squared distances between two sets of grid vectors, on the scale of unit vectors."""
    table = G @ others.T
    table -= half_norms(others)
    table -= half_norms(G)[:, None]
    table *= -2 / SCALE**2
    return table
