"""Small operations on vectors and labels."""

import numpy as np
from scipy import sparse

NONE = -1
"""The label of a row that is in no cluster, and the place of one that is not found."""


def unit(X: np.ndarray) -> np.ndarray:
    """Rows at unit length; zero rows stay zero."""
    return X / np.maximum(np.sqrt(np.einsum("ij,ij->i", X, X)), 1e-12)[:, None]


def compact(*labelings: np.ndarray) -> np.ndarray:
    """Labels 0, 1, ... for the distinct combinations of the given labels."""
    combined = np.unique(labelings[0], return_inverse=True)[1]
    for labels in labelings[1:]:
        combined = compact(combined * len(labels) + compact(labels))
    return combined


def members(labels: np.ndarray, count: int | None = None) -> sparse.csr_array:
    """The (labels, rows) indicator matrix: `members(labels) @ X` sums X by label."""
    shape = (count or int(labels.max()) + 1, len(labels))
    return sparse.csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))), shape=shape)


def means(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return (members(labels) @ X) / np.maximum(np.bincount(labels), 1)[:, None].astype(X.dtype)


def crosstab(a: np.ndarray, b: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """How many rows, or how much of their weight, have each pair of labels."""
    rows, columns = int(a.max()) + 1, int(b.max()) + 1
    return np.bincount(a * columns + b, weights, minlength=rows * columns).reshape(rows, columns)


def half_norms(X: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", X, X) / 2


def nearest_row(X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each row of X, the number of the nearest of `rows`."""
    halves = half_norms(rows)
    return np.concatenate([(X[at : at + 1024] @ rows.T - halves).argmax(axis=1) for at in range(0, len(X), 1024)])


def evenly(count: int, most: int = 1024) -> np.ndarray:
    """Up to `most` evenly spaced places among `count`: a sample that is enough for a quantile."""
    return np.arange(0, count, 1 + count // most)


def uniform_hash(rows: np.ndarray) -> np.ndarray:
    """A number in [0, 1) that looks random but depends on the row alone (the SplitMix64 mixer)."""
    bits = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits / 2.0**64


def best_of_each(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The row with the highest score under each label, in the labels' order."""
    order = np.lexsort((-scores, labels))
    return order[np.unique(labels[order], return_index=True)[1]]


def rank_within(labels: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each row's place, from 0, among the rows with its label, by rising key."""
    order = np.lexsort((keys, labels))
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks
