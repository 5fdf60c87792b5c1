"""The sample loops of Hypersphere ART. A row of `spheres` is a centre followed by a radius."""

import numpy as np

from extractors.jit import kernel


@kernel
def _search(spheres: np.ndarray, x: np.ndarray, largest: float, reach: float, alpha: float) -> tuple[int, float]:
    """The category with the largest choice among those whose radius would stay within `reach`, and its distance."""
    winner, best, found = -1, -np.inf, 0.0
    for j in range(len(spheres)):
        squares, radius = 0.0, spheres[j, len(x)]
        for i in range(len(x)):
            squares += (x[i] - spheres[j, i]) ** 2
        needed = max(radius, np.sqrt(squares))
        choice = (largest - needed) / (largest - radius + alpha)
        if needed <= reach and choice > best:
            winner, best, found = j, choice, np.sqrt(squares)
    return winner, found


@kernel
def cluster(
    spheres: np.ndarray,
    count: int,
    X: np.ndarray,
    labels: np.ndarray,
    largest: float,
    vigilance: float,
    alpha: float,
    beta: float,
) -> tuple[int, int]:
    """Learn samples until they end or the spheres are full. Returns how many were learned, and the category count."""
    for i in range(len(X)):
        if count == len(spheres):
            return i, count
        j, distance = _search(spheres[:count], X[i], largest, largest * (1 - vigilance), alpha)
        if j < 0:
            j, count = count, count + 1
            spheres[j, :-1], spheres[j, -1] = X[i], 0.0
        elif distance > spheres[j, -1]:
            outside = distance - spheres[j, -1]
            for k in range(X.shape[1]):
                spheres[j, k] += beta / 2 * outside / distance * (X[i, k] - spheres[j, k])
            spheres[j, -1] += beta / 2 * outside
        labels[i] = j
    return len(X), count


@kernel
def choose(spheres: np.ndarray, X: np.ndarray, largest: float, alpha: float) -> np.ndarray:
    labels = np.empty(len(X), np.int64)
    for i in range(len(X)):
        labels[i], _ = _search(spheres, X[i], largest, np.inf, alpha)
    return labels
