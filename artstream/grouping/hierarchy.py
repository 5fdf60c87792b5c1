"""The tree of candidate clusters.

A *branch* is a set of rows; the first is all of them. Each is divided into *parts* by its own best partition, at a
resolution of its own, and each part is a branch in turn. The parts of one branch are then joined two at a time, most
connected first, which makes the tree binary.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from artstream.grouping.communities import contract
from artstream.grouping.neighbours import NEIGHBOURS
from artstream.grouping.partitions import best_partition, coarse_partitions, quality
from artstream.grouping.tree import Tree
from artstream.numeric.arrays import means, unit
from extractors.jit import kernel

_LINKAGE_POWER = 0.8
"""Two groups are connected by cut / (volume x volume)^power. At 0.5 large groups join too early, and at 1 too late."""


class Hierarchy(NamedTuple):
    tree: Tree
    branch_sizes: np.ndarray
    """For each join, the number of rows in the branch whose parts it joins."""
    part_sizes: np.ndarray
    """For each join, the geometric mean of the sizes of that branch's parts."""
    first_parts: np.ndarray
    """Each row's part of the first branch."""


def build_hierarchy(
    X: np.ndarray, graph: sparse.csr_array, random: np.random.Generator, first_parts: np.ndarray | None = None
) -> Hierarchy:
    """Over the rows of X, which are the graph's nodes. A part no larger than one row's neighbourhood is a leaf."""
    if first_parts is None or not first_parts.any():
        first_parts = best_partition(X, graph, random)
    return _Builder(X, graph, random).hierarchy(first_parts)


def partition_into(count: int, X: np.ndarray, graph: sparse.csr_array, random: np.random.Generator) -> np.ndarray:
    """Labels for `count` clusters: the best of some partitions with a few more, once their most connected are joined.

    Modularity prefers even sizes, which a cut of the hierarchy does not. With a given count, that is right more often.
    """
    options, directions = [], unit(X - X.mean(axis=0))
    for parts, power in product(coarse_partitions(count, graph, random), (0.5, _LINKAGE_POWER, 1.0)):
        joins = _joins(X, graph, parts, graph.sum(axis=1), power)
        is_needed = np.arange(len(joins)) <= len(joins) - count
        options.append(Tree(parts, joins).best_cut(np.where(is_needed, 0.0, -1.0)))
    return max(options, key=lambda labels: quality(directions, graph, labels))


def _joins(X: np.ndarray, graph: sparse.csr_array, parts: np.ndarray, degrees: np.ndarray, power: float) -> np.ndarray:
    """The order in which parts join. Those with no edges between them go by the likeness of their centres."""
    volumes, centres = np.bincount(parts, degrees), unit(means(X, parts))
    by_likeness = 1e-6 * np.outer(volumes, volumes) / volumes.sum() * np.exp(centres @ centres.T)
    return _join_order(contract(graph, parts).toarray() + by_likeness, volumes, power)


class _Builder:
    """While it builds, leaf i is -1 - i and join j is j, since the number of leaves is not yet known."""

    def __init__(self, X: np.ndarray, graph: sparse.csr_array, random: np.random.Generator) -> None:
        self._X, self._graph, self._random = X, graph, random
        self._degrees = graph.sum(axis=1)
        self._leaves, self._leaf_count = np.zeros(len(X), np.int64), 0
        self._joins: list[tuple[int, int]] = []
        self._sizes: list[tuple[int, float]] = []  # of each join's branch, and of its parts

    def hierarchy(self, parts: np.ndarray) -> Hierarchy:
        self._add_branch(np.arange(len(self._X)), self._graph, parts)
        children = np.array(self._joins, np.int64).reshape(-1, 2)
        tree = Tree(self._leaves, np.where(children < 0, -1 - children, children + self._leaf_count))
        branch_sizes, part_sizes = np.reshape(self._sizes, (-1, 2)).T
        return Hierarchy(tree, branch_sizes, part_sizes, parts)

    def _add_leaf(self, rows: np.ndarray) -> int:
        self._leaves[rows] = self._leaf_count
        self._leaf_count += 1
        return -self._leaf_count

    def _add_branch(self, rows: np.ndarray, graph: sparse.csr_array, parts: np.ndarray) -> int:
        """`graph` is that of these rows alone. Returns the branch's node."""
        if not parts.any():
            return self._add_leaf(rows)
        sizes, order = np.bincount(parts), np.argsort(parts, kind="stable")
        by_part, nodes = graph[order][:, order], []
        for size, stop in zip(sizes.tolist(), np.cumsum(sizes).tolist(), strict=True):
            own = slice(stop - size, stop)
            if size > NEIGHBOURS + 1:
                inner, inner_rows = by_part[own, own], rows[order[own]]
                inner_parts = best_partition(self._X[inner_rows], inner, self._random)
                nodes.append(self._add_branch(inner_rows, inner, inner_parts))
            else:
                nodes.append(self._add_leaf(rows[order[own]]))

        for a, b in _joins(self._X[rows], graph, parts, self._degrees[rows], _LINKAGE_POWER).tolist():
            self._joins.append((nodes[a], nodes[b]))
            nodes.append(len(self._joins) - 1)
        self._sizes += [(len(rows), np.exp(np.log(sizes).mean()))] * (len(sizes) - 1)
        return nodes[-1]


@kernel
def _join_order(cuts: np.ndarray, volumes: np.ndarray, power: float) -> np.ndarray:
    """Agglomerate k groups. Returns the (k - 1, 2) joins, of which number j makes group k + j. It alters its inputs."""
    count = len(volumes)
    joins, groups, scales = np.empty((count - 1, 2), np.int64), np.arange(count), volumes**-power
    best, partners = np.zeros(count), np.full(count, -1)  # a group with no partner has to look for one
    for join in range(count - 1):
        for a in range(count):
            if groups[a] >= 0 and partners[a] < 0:
                best[a] = -1.0
                for b in range(count):
                    if b != a and groups[b] >= 0 and cuts[a, b] * scales[a] * scales[b] > best[a]:
                        best[a], partners[a] = cuts[a, b] * scales[a] * scales[b], b
        keep = np.argmax(best)
        drop = partners[keep]
        joins[join, 0], joins[join, 1] = groups[keep], groups[drop]
        volumes[keep] += volumes[drop]
        groups[keep], groups[drop], best[drop], scales[keep] = count + join, -1, -2.0, volumes[keep] ** -power
        for other in range(count):
            cuts[keep, other] = cuts[other, keep] = cuts[keep, other] + cuts[drop, other]
            if partners[other] == keep or partners[other] == drop:
                partners[other] = -1
    return joins
