"""Fuzzy ART's prediction for two features, where a grid rules out more categories than the 8-bit bound does."""

from typing import Any

import numpy as np

from extractors.jit import kernel


@kernel
def choose(weights: np.ndarray, X: np.ndarray, alpha: float) -> np.ndarray:
    """In each cell, a category can win only if its largest choice there reaches every other's least."""
    side, w = int(len(X) ** 0.32) + 1, weights.T.copy()
    sizes, labels = alpha + weights.sum(axis=1), np.empty(len(X), np.int64)
    last, before = np.full((side, side), -1), np.empty(len(X), np.int64)
    for i in range(len(X)):
        cell = min(int(X[i, 0] * side), side - 1), min(int(X[i, 1] * side), side - 1)
        before[i], last[cell] = last[cell], i
    inverse, most, candidates = 1 / sizes, np.empty(len(sizes)), np.empty(len(sizes), np.int64)
    for across, down in np.ndindex(side, side):
        left, right, top, bottom = across / side, (across + 1) / side, down / side, (down + 1) / side
        least: Any = 0  # positive floats order like their bits, and integer maxima vectorise
        for j in range(len(sizes)):
            most[j] = _overlap(w, j, right, bottom, 1 - left, 1 - top) * inverse[j] + 1e-12
            least = max(least, np.float64(_overlap(w, j, left, top, 1 - right, 1 - bottom) * inverse[j]).view(np.int64))
        i = int(last[across, down])
        count, bar = 0, np.int64(least).view(np.float64)
        for j in range(len(sizes)):
            if most[j] >= bar:
                candidates[count], count = j, count + 1
        while i >= 0:
            best, winner, x, y = -1.0, 0, X[i, 0], X[i, 1]
            for place in range(count):
                candidate = np.uint64(candidates[place])
                choice = _overlap(w, candidate, x, y, 1 - x, 1 - y) / sizes[candidate]
                best, winner = (choice, candidates[place]) if choice > best else (best, winner)
            labels[i], i = winner, before[i]
    return labels


@kernel
def _overlap(w: np.ndarray, j: int, a: float, b: float, c: float, d: float) -> float:
    e, f, g, h = w[0, j], w[1, j], w[2, j], w[3, j]
    return (a if a < e else e) + (b if b < f else f) + (c if c < g else g) + (d if d < h else h)
