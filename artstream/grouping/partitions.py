"""Single partitions of a graph.

Leiden runs at falling resolutions, from many small communities to a few, and a label-free score picks one result,
unless a count is given.
"""

import numpy as np
from scipy import sparse

from artstream.grouping.leiden import leiden
from artstream.grouping.neighbours import neighbour_count
from artstream.numeric.arrays import unit
from extractors.jit import kernel

_RESOLUTIONS = 2.0 ** np.arange(6, -3.5, -0.5)
"""From 64 to 1/8. A hundred even kinds want about 11, and ten about 1."""
_QUALITY_POWERS = np.array([1.0, 0.6, 1.3])
"""Of the silhouette, the entropy and the share of edge weight that is not cut."""


def best_partition(X: np.ndarray, graph: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    """Labels for the rows of X, which are the graph's nodes. All are 0 if no resolution divides them."""
    directions, n = unit(X - X.mean(axis=0)), len(X)
    best = previous = np.zeros(n, np.int64)
    best_quality = -np.inf
    for labels in leiden(graph, _RESOLUTIONS[_RESOLUTIONS * neighbour_count(n) <= 2 * n], random):
        if not labels.any():
            break
        if not np.array_equal(labels, previous) and (score := quality(directions, graph, labels)) > best_quality:
            best, best_quality = labels, score
        previous = labels
    return best


def coarse_partitions(least: int, graph: sparse.csr_array, random: np.random.Generator) -> list[np.ndarray]:
    """Partitions into `least` to four times as many communities; or else the coarsest finer one, or singletons."""
    partitions = [np.arange(graph.shape[0])]
    for labels in leiden(graph, _RESOLUTIONS * max(1, least / np.sqrt(_RESOLUTIONS[0])), random):
        if labels.max() + 1 < least:
            break
        if not np.array_equal(labels, partitions[-1]):
            partitions.append(labels)
    return [labels for labels in partitions if labels.max() < 4 * least] or partitions[-1:]


def quality(directions: np.ndarray, graph: sparse.csr_array, labels: np.ndarray) -> float:
    """How good a partition of centred unit rows looks: well separated, informative, and cutting few edges.

    Even noise has a good silhouette when it is cut finely enough. But then most edges are cut, and such a partition
    ranks below every other.
    """
    if (uncut := _uncut(graph.indptr, graph.indices, graph.data, labels)) <= 0.5:
        return uncut - 0.5
    sizes = np.bincount(labels)
    shares = sizes / len(labels)
    separation = _silhouette(directions @ _sums(directions, labels, len(sizes)).T, labels, sizes)
    measures = np.array([max(separation, 0), -shares @ np.log(shares), uncut])
    return float(np.prod((measures + 0.01) ** _QUALITY_POWERS))


@kernel
def _sums(X: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, X.shape[1]), X.dtype)
    for row, label in enumerate(labels):
        for column in range(X.shape[1]):
            sums[label, column] += X[row, column]
    return sums


@kernel
def _silhouette(totals: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> float:
    """The mean silhouette by cosine distance. `totals[i, c]` sums the cosines of row i to the rows of cluster c."""
    total = 0.0
    for row, own in enumerate(labels):
        if sizes[own] > 1 and len(sizes) > 1:
            inside, outside = 1 - (totals[row, own] - 1) / (sizes[own] - 1), 2.0
            for other in range(len(sizes)):
                if other != own:
                    outside = min(outside, 1 - totals[row, other] / sizes[other])
            total += (outside - inside) / max(inside, outside, 1e-9)
    return total / len(labels)


@kernel
def _uncut(starts: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> float:
    inside, total = 0.0, 1e-12
    for node, label in enumerate(labels):
        for edge in range(starts[node], starts[node + 1]):
            inside += weights[edge] * (labels[targets[edge]] == label)
            total += weights[edge]
    return inside / total
