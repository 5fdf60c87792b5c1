"""Stretches of a stream in which one kind of thing kept arriving."""

import heapq

import numpy as np

from artstream.numeric.arrays import compact, crosstab, half_norms, means, unit

_CHANGE = 3.0
"""The squared error that a cut must save, where one row's is 1. Chance alone rarely passes 2."""
_PULL = 0.7
"""How far rows are drawn towards the mean of their run, where a row's own weight is 1."""


def find_runs(X: np.ndarray) -> np.ndarray:
    """Number the runs in centred unit rows, given in order of arrival. A shuffled stream is one run.

    Adjacent stretches join, cheapest first, until every remaining cut marks a real change of mean.
    """
    n = len(X)
    sums, counts = X.astype(np.float64), np.ones(n)
    after, before, version = list(range(1, n + 1)), list(range(-1, n - 1)), [0] * n

    def offer(a: int) -> tuple[float, int, int]:
        b = after[a]
        difference = sums[a] / counts[a] - sums[b] / counts[b]
        version[a] += 1
        return float(difference @ difference) * counts[a] * counts[b] / (counts[a] + counts[b]), a, version[a]

    heap = sorted(offer(a) for a in range(n - 1))
    starts = np.ones(n, bool)
    while heap and heap[0][0] < _CHANGE:
        _, a, stamp = heapq.heappop(heap)
        if stamp != version[a] or not starts[a]:
            continue
        b = after[a]
        sums[a] += sums[b]
        counts[a] += counts[b]
        starts[b], after[a] = False, after[b]
        if after[a] < n:
            before[after[a]] = a
            heapq.heappush(heap, offer(a))
        if before[a] >= 0:
            heapq.heappush(heap, offer(before[a]))
    runs = compact(np.cumsum(starts))
    sizes = np.bincount(runs)
    saved = sizes @ (2 * half_norms(means(X, runs)))
    return runs if saved >= 2 * _CHANGE * len(sizes) else 0 * runs  # cuts that only just pass are there by chance


def draw_together(X: np.ndarray, space: np.ndarray, runs: np.ndarray, *, firmly: bool) -> tuple[np.ndarray, np.ndarray]:
    """Centred rows, and the same rows in the learned metric, each moved towards the mean of its run."""
    pull = _PULL * (3 if firmly else 1)
    return (X + pull * means(X, runs)[runs]) / (1 + pull), unit(space + pull * means(space, runs)[runs])


def are_coherent(runs: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a run is usually of one kind: two of its rows share a cluster twice as often as not."""
    return bool(((crosstab(runs, labels) ** 2).sum(axis=1) / np.bincount(runs)).sum() >= 2 / 3 * len(runs))


def partners_in_run(runs: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """For each row, `count` random rows of its own run."""
    sizes = np.bincount(runs)
    draws = random.integers(0, sizes[runs][:, None], (len(runs), count))
    return (np.cumsum(sizes) - sizes)[runs][:, None] + draws
