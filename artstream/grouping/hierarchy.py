"""The tree of candidate clusters.

A *branch* is a set of rows; the first is all of them. Each is divided into *parts* by its own best partition, at a
resolution of its own, and each part is a branch in turn. The parts of one branch are then joined two at a time, most
connected first, which makes the tree binary.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from artstream.grouping.communities import contract
from artstream.grouping.neighbours import NEIGHBOURS
from artstream.grouping.partitions import best_partition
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
    X: np.ndarray, graph: sparse.csr_array, random: np.random.Generator, least_leaves: int = 1
) -> Hierarchy:
    """Over the rows of X, which are the graph's nodes.

    A part no larger than one row's neighbourhood is a leaf. If that leaves too few, every row is one.
    """
    hierarchy = _Builder(X, graph, random, down_to_rows=False).hierarchy()
    if hierarchy.tree.leaf_count < least_leaves:
        return _Builder(X, graph, random, down_to_rows=True).hierarchy()
    return hierarchy


class _Builder:
    """While it builds, leaf i is -1 - i and join j is j, since the number of leaves is not yet known."""

    def __init__(
        self, X: np.ndarray, graph: sparse.csr_array, random: np.random.Generator, *, down_to_rows: bool
    ) -> None:
        self._X, self._graph, self._random, self._down_to_rows = X, graph, random, down_to_rows
        self._degrees = graph.sum(axis=1)
        self._leaves, self._leaf_count = np.zeros(len(X), np.int64), 0
        self._joins: list[tuple[int, int]] = []
        self._sizes: list[tuple[int, float]] = []  # of each join's branch, and of its parts

    def hierarchy(self) -> Hierarchy:
        parts = self._parts(self._X, self._graph)
        self._add_branch(np.arange(len(self._X)), self._graph, parts)
        children = np.array(self._joins, np.int64).reshape(-1, 2)
        tree = Tree(self._leaves, np.where(children < 0, -1 - children, children + self._leaf_count))
        branch_sizes, part_sizes = np.reshape(self._sizes, (-1, 2)).T
        return Hierarchy(tree, branch_sizes, part_sizes, parts)

    def _parts(self, X: np.ndarray, graph: sparse.csr_array) -> np.ndarray:
        parts = best_partition(X, graph, self._random)
        return np.arange(len(X)) if self._down_to_rows and not parts.any() else parts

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
            if size > (1 if self._down_to_rows else NEIGHBOURS + 1):
                inner, inner_rows = by_part[own, own], rows[order[own]]
                nodes.append(self._add_branch(inner_rows, inner, self._parts(self._X[inner_rows], inner)))
            else:
                nodes.append(self._add_leaf(rows[order[own]]))

        volumes, centres = np.bincount(parts, self._degrees[rows]), unit(means(self._X[rows], parts))
        by_likeness = 1e-6 * np.outer(volumes, volumes) / volumes.sum() * np.exp(centres @ centres.T)  # if no edge
        for a, b in _join_order(contract(graph, parts).toarray() + by_likeness, volumes, _LINKAGE_POWER).tolist():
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
