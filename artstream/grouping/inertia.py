"""How the last grouping weighs on the next, so that clusters do not flicker where the evidence is balanced."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from artstream.grouping.tree import Tree
from artstream.numeric.arrays import NONE, compact, members, unit

_INERTIA = 0.7
"""At full trust, the range of what is added to a join's score, and the share that is taken from an edge's weight."""


class Earlier(NamedTuple):
    clusters: np.ndarray
    """Each row's cluster, or NONE."""
    trust: float
    """From 0 to 1. A grouping of few rows deserves little, or its lumps would last."""

    def weaken_cut_edges(self, graph: sparse.csr_array) -> sparse.csr_array:
        """The graph with less weight on the edges between different clusters, so that borders tend to stay."""
        starts, ends = np.repeat(self.clusters, np.diff(graph.indptr)), self.clusters[graph.indices]
        was_cut = (starts != ends) & (starts != NONE) & (ends != NONE)
        weights = graph.data * (1 - _INERTIA * self.trust * was_cut)
        return sparse.csr_array((weights, graph.indices, graph.indptr), graph.shape)

    def join_bias(self, tree: Tree) -> np.ndarray:
        """For each join: positive if its sides were in the same clusters, negative if not, and 0 if one was in none."""
        counts = tree.totals(members(compact(self.clusters)).T.toarray() * (self.clusters != NONE)[:, None])
        first, second = (unit(counts[side]) for side in tree.children.T)
        return _INERTIA * self.trust * ((first * second).sum(axis=1) - first.any(axis=1) * second.any(axis=1) / 2)
