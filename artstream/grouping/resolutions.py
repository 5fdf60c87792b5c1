"""Clusters from a neighbour graph, with no cluster count given.

Leiden runs at falling resolutions, from many small communities to a few, and a label-free score picks one partition.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from artstream.grouping.communities import agglomerate, contract, modularity, move_nodes
from artstream.grouping.leiden import leiden
from artstream.numeric.arrays import members

_FINEST, _COARSEST = 5.5, -3.5  # log2 of the resolution; a hundred even classes want about 3.5, and ten about 0
_LEAST_UNCUT = 0.62  # even noise has a good silhouette when cut finely enough, but then most edges are cut
_JOINING_SHARE = 0.14  # the share of a cluster's edges that may lead to one other, when each holds a tenth of the graph


class Partition(NamedTuple):
    resolution: float
    labels: np.ndarray

    @property
    def size(self) -> int:
        return int(self.labels.max()) + 1


def quality(X: np.ndarray, graph: sparse.csr_array, labels: np.ndarray, bar: float = -np.inf) -> float:
    """How good a partition of centred unit rows looks: well separated, informative, and cutting few edges.

    It is the logarithm of silhouette * entropy^0.6 * (share of edges uncut)^1.3, and falls steeply once too few are.
    It is -inf where even a perfect silhouette, the costly part, would leave it under `bar`.
    """
    shares = np.bincount(labels) / len(labels)
    entropy = -(shares * np.log(shares)).sum()
    uncut = graph.data @ (np.repeat(labels, np.diff(graph.indptr)) == labels[graph.indices]) / graph.data.sum()
    most = float(np.log(np.maximum([entropy, uncut], 1e-3)) @ [0.6, 1.3]) - 100 * max(_LEAST_UNCUT - uncut, 0)
    return -np.inf if most < bar else most + float(np.log(max(silhouette(X, labels), 1e-3)))


def silhouette(X: np.ndarray, labels: np.ndarray) -> float:
    sizes = np.bincount(labels)
    if len(sizes) < 2:
        return 0.0
    rows = np.arange(len(labels))
    totals = X @ (members(labels) @ X).T
    inside = 1 - (totals[rows, labels] - 1) / np.maximum(sizes[labels] - 1, 1)
    totals /= sizes.astype(np.float32)
    totals[rows, labels] = -np.inf
    outside = 1 - totals.max(axis=1)
    widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-9)
    return float(np.where(sizes[labels] > 1, widths, 0).mean())


class ResolutionSweep:
    """Partitions of centred unit rows `X` by their graph, finest first."""

    def __init__(self, X: np.ndarray, graph: sparse.csr_array, random: np.random.Generator) -> None:
        self._X, self._graph, self._random = X, graph, random
        self.partitions = self._descend(_FINEST, _COARSEST)

    def _descend(self, finest: float, coarsest: float) -> list[Partition]:
        partitions, labels = [], None
        for resolution in np.exp2(np.arange(finest, coarsest - 0.25, -0.5)):
            labels = leiden(self._graph, resolution, self._random, labels)
            labels = leiden(self._graph, resolution, self._random, labels)
            partitions.append(Partition(float(resolution), labels))
        return partitions

    def _extend(self) -> bool:
        """Add finer partitions, if the rows are enough to fill them."""
        finest = self.partitions[0]
        if finest.size > len(self._X) / 3 or finest.resolution > len(self._X):
            return False
        self.partitions[:0] = self._descend(np.log2(finest.resolution) + 2, np.log2(finest.resolution) + 0.5)
        return True

    def best(self) -> Partition:
        """The partition that scores best, with halves of one class joined again."""
        scores: dict[float, float] = {}
        while True:
            for resolution, labels in reversed(self.partitions):
                if resolution not in scores:  # on weak features the score ties, and then very coarse is usually wrong
                    score = quality(self._X, self._graph, labels, max(scores.values(), default=-np.inf))
                    scores[resolution] = score - 0.03 * min(np.log(resolution), 0) ** 2
            resolution, labels = max(self.partitions, key=lambda partition: scores[partition.resolution])
            if resolution < self.partitions[1].resolution or not self._extend():
                joined = agglomerate(contract(self._graph, labels).toarray(), _shared_edges)
                return Partition(resolution, joined[labels])

    def with_size(self, count: int) -> Partition:
        """A partition into `count` clusters: the most modular of several ways to join up the next finer partitions."""
        while self.partitions[0].size < count and self._extend():
            pass
        starts = [partition for partition in self.partitions if partition.size >= count][-4:]
        if not starts:
            starts = [Partition(self.partitions[0].resolution, np.arange(len(self._X)))]
        options, judged_at = [], count / 10
        for resolution, labels in starts:
            weights = contract(self._graph, labels).toarray()
            sums, sizes = members(labels) @ self._X, np.bincount(labels)
            stack = np.stack([weights, sums @ sums.T, np.outer(sizes, sizes)])
            for linkage in (_dependence, _closeness, _ward, partial(_gain, resolution=judged_at)):
                joined = agglomerate(stack, linkage, count)[labels]
                options.append(Partition(resolution, move_nodes(self._graph, joined, resolution)))
        return max(options, key=lambda option: modularity(self._graph, option.labels, judged_at))

    def pieces(self, count: int) -> np.ndarray:
        """The coarsest partition with at least `count` communities, or the finest there is."""
        return next(
            (partition for partition in reversed(self.partitions) if partition.size >= count), self.partitions[0]
        ).labels


def _shared_edges(weights: np.ndarray) -> np.ndarray:
    """Modularity prefers equal sizes, and so cuts through large classes. Such cuts cross many edges."""
    shares = weights.sum(axis=1) / weights.sum()
    return _dependence(weights[None]) * (np.outer(shares, shares) / 0.01) ** 0.3 - _JOINING_SHARE


# The stacks below hold, for each pair of clusters, their edge weight, their summed cosines, and their pairs of rows.


def _dependence(stack: np.ndarray) -> np.ndarray:
    volumes = stack[0].sum(axis=1)
    return (stack[0] + 1e-9) / np.minimum.outer(volumes, volumes)


def _closeness(stack: np.ndarray) -> np.ndarray:
    volumes = stack[0].sum(axis=1)
    return (stack[0] + 1e-9) / np.outer(volumes, volumes)


def _gain(stack: np.ndarray, resolution: float) -> np.ndarray:
    weights = stack[0] / stack[0].sum()
    return np.exp(weights - resolution * np.outer(weights.sum(axis=1), weights.sum(axis=1)))


def _ward(stack: np.ndarray) -> np.ndarray:
    dots, sizes = stack[1] / stack[2], np.sqrt(stack[2].diagonal())
    distances = np.add.outer(dots.diagonal(), dots.diagonal()) - 2 * dots
    return np.add.outer(sizes, sizes) / (stack[2] * np.maximum(distances, 1e-12))
