"""A binary tree over rows, and the ways to cut it into groups.

With L leaves, nodes 0 to L - 1 are the leaves, and node L + j is join j. A node comes after its children, so the last
is the root. A *cut* is a set of nodes that holds each leaf once.
"""

import heapq
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from artstream.numeric.arrays import compact, members
from extractors.jit import kernel

_BISECTIONS = 30


@dataclass(frozen=True)
class Tree:
    leaves: np.ndarray
    """The leaf of each row."""
    children: np.ndarray
    """(L - 1, 2): the two nodes of each join."""

    @property
    def leaf_count(self) -> int:
        return len(self.children) + 1

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of rows under each node."""
        return self.totals(np.ones((len(self.leaves), 1)))[:, 0]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """From (rows, k) values to their (nodes, k) sums under each node."""
        return _add_upwards(self.children, (members(self.leaves) @ values).astype(np.float64))

    def crossings(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(joins, 2): how many of these pairs of rows start under that child, and end under the other."""
        return _crossings(self.children, self.leaves[first], self.leaves[second])

    def best_cut(self, scores: np.ndarray) -> np.ndarray:
        """Row labels of the cut for which the joins inside its groups have the greatest total score.

        A join's score counts once for each row of its smaller child, since these are what a wrong choice misplaces.
        """
        return compact(self._best_groups(scores)[self.leaves])

    def cut_into(self, count: int, scores: np.ndarray) -> np.ndarray:
        """As `best_cut`, with all scores shifted so that there are `count` groups, or as many as there are leaves."""
        low, high = -scores.max(initial=0) - 1, -scores.min(initial=0) + 1
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if len(np.unique(self._best_groups(scores + middle))) > count else (low, middle)
        # A small shift can undo several joins at once, so the last ones are undone singly.
        return self._divided(self._best_groups(scores + high), scores, count)

    def pieces(self, labels: np.ndarray, count: int) -> np.ndarray:
        """From the row labels of a cut, those that come of dividing its largest group until there are `count`."""
        sums, squares = self.totals(np.stack([labels, labels**2], axis=1).astype(np.float64)).T
        is_pure = sums**2 == squares * self.sizes  # the labels under a node have no variance
        return self._divided(_highest_kept(self.children, is_pure), -self.sizes[self.leaf_count :], count)

    def _best_groups(self, scores: np.ndarray) -> np.ndarray:
        """For each leaf, the node of the best cut above it."""
        return _highest_kept(self.children, _kept(self.children, scores * self.sizes[self.children].min(axis=1)))

    def _divided(self, groups: np.ndarray, priorities: np.ndarray, count: int) -> np.ndarray:
        """From a cut, given as each leaf's node, undo the joins of least priority until there are `count` groups."""
        leaf_count, kept = self.leaf_count, np.zeros(len(self.sizes), bool)
        kept[groups] = True
        heap = sorted((priorities[node - leaf_count], node) for node in np.flatnonzero(kept) if node >= leaf_count)
        for _ in range(count - int(kept.sum())):
            if heap:
                node = heapq.heappop(heap)[1]
                kept[node], kept[self.children[node - leaf_count]] = False, True
                for child in self.children[node - leaf_count]:
                    if child >= leaf_count:
                        heapq.heappush(heap, (priorities[child - leaf_count], child))
        return compact(_highest_kept(self.children, kept)[self.leaves])


@kernel
def _add_upwards(children: np.ndarray, at_leaves: np.ndarray) -> np.ndarray:
    totals = np.zeros((len(at_leaves) + len(children), at_leaves.shape[1]))
    for node in range(len(totals)):
        join = node - len(at_leaves)
        for column in range(totals.shape[1]):
            if join < 0:
                totals[node, column] = at_leaves[node, column]
            else:
                totals[node, column] = totals[children[join, 0], column] + totals[children[join, 1], column]
    return totals


@kernel
def _crossings(children: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    leaf_count = len(children) + 1
    parents, counts = np.zeros(2 * leaf_count - 1, np.int64), np.zeros(children.shape)
    for join in range(len(children)):
        parents[children[join, 0]] = parents[children[join, 1]] = leaf_count + join
    for pair in range(len(first)):
        a, b, below_a = first[pair], second[pair], -1
        while a != b:
            if a < b:  # the earlier node cannot be above the other
                a, below_a = parents[a], a
            else:
                b = parents[b]
        if a >= leaf_count:
            counts[a - leaf_count, int(below_a == children[a - leaf_count, 1])] += 1
    return counts


@kernel
def _kept(children: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Marks the nodes that score at least as much whole as by the best cut below them."""
    leaf_count = len(children) + 1
    whole, best = np.zeros(2 * leaf_count - 1), np.zeros(2 * leaf_count - 1)
    for join, (a, b) in enumerate(children):
        whole[leaf_count + join] = whole[a] + whole[b] + gains[join]
        best[leaf_count + join] = max(whole[leaf_count + join], best[a] + best[b])
    return whole >= best


@kernel
def _highest_kept(children: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """For each leaf, the highest kept node at or above it."""
    leaf_count = len(children) + 1
    groups = np.arange(len(kept))
    for node in range(len(kept) - 1, leaf_count - 1, -1):
        if kept[groups[node]]:
            groups[children[node - leaf_count, 0]] = groups[children[node - leaf_count, 1]] = groups[node]
    return groups[:leaf_count]
