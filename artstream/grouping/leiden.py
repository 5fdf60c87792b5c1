"""The Leiden algorithm (Traag, Waltman and van Eck, 2019) for modularity, with greedy refinement.

Grouping runs it a few dozen times on one graph, each time from the last result, which the libraries make too slow.
"""

import numpy as np
from scipy import sparse

from artstream.numeric.arrays import compact
from extractors.jit import kernel

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR: starts, targets, weights


@kernel
def _move(edges: Edges, sizes: np.ndarray, labels: np.ndarray, fences: np.ndarray, order: np.ndarray) -> None:
    """Move nodes to their best neighbouring community until none gains. `sizes` are scaled to include the resolution.

    With `fences`, one pass instead, in which only lone nodes move, and only to a node inside the same fence.
    """
    starts, targets, weights = edges
    n, fenced = len(sizes), len(fences) > 0
    volumes, pull, touched = np.zeros(n), np.zeros(n), np.empty(n, np.int64)
    for node in range(n):
        volumes[labels[node]] += sizes[node]
    queue, waiting, head, tail = order.copy(), np.ones(n, np.bool_), 0, n
    while head < tail:
        node = queue[head % n]
        head += 1
        if not waiting[node]:
            continue
        waiting[node] = False
        count = 0
        for edge in range(starts[node], starts[node + 1]):
            other = targets[edge]
            if not fenced or fences[other] == fences[node]:
                if pull[labels[other]] == 0:
                    touched[count] = labels[other]
                    count += 1
                pull[labels[other]] += weights[edge]
        own = best = labels[node]
        volumes[own] -= sizes[node]
        most = pull[own] - sizes[node] * volumes[own] + 1e-10
        for community in touched[:count]:
            gain = pull[community] - sizes[node] * volumes[community]
            if gain > most:
                best, most = community, gain
            pull[community] = 0.0
        volumes[best] += sizes[node]
        labels[node] = best
        if fenced:
            waiting[best] = False
        elif best != own:
            for other in targets[starts[node] : starts[node + 1]]:
                if not waiting[other] and labels[other] != best:
                    waiting[other], queue[tail % n] = True, other
                    tail += 1


@kernel
def _contract(edges: Edges, labels: np.ndarray, count: int) -> Edges:
    """One node per label, without loops."""
    starts, targets, weights = edges
    new_starts, new_targets, new_weights = np.zeros(count + 1, np.int32), np.empty_like(targets), np.empty_like(weights)
    place, used = np.full(count, -1), 0
    for node in np.argsort(labels, kind="mergesort"):
        label = labels[node]
        for edge in range(starts[node], starts[node + 1]):
            other = labels[targets[edge]]
            if other != label:
                if place[other] < new_starts[label]:
                    place[other], new_targets[used], new_weights[used] = used, other, 0.0
                    used += 1
                new_weights[place[other]] += weights[edge]
        new_starts[label + 1] = used
    return new_starts, new_targets[:used], new_weights[:used]


def leiden(
    graph: sparse.csr_array, resolution: float, random: np.random.Generator, start: np.ndarray | None = None
) -> np.ndarray:
    """One round of Leiden on a graph without loops, from `start` or from singletons. It never lowers modularity."""
    edges = graph.indptr.astype(np.int32, copy=False), graph.indices.astype(np.int32, copy=False), graph.data
    degrees = graph.sum(axis=1)
    sizes = degrees * np.sqrt(resolution / degrees.sum())
    nodes = np.arange(len(sizes))
    labels = nodes.copy() if start is None else start.copy()
    while True:
        _move(edges, sizes, labels, labels[:0], random.permutation(len(sizes)))
        cells = np.arange(len(sizes))
        _move(edges, sizes, cells, labels, random.permutation(len(sizes)))
        kept, cells = np.unique(cells, return_inverse=True)
        if len(kept) == len(sizes):
            return compact(labels[nodes])
        edges, sizes = _contract(edges, cells, len(kept)), np.bincount(cells, sizes)
        labels, nodes = compact(labels[kept]), cells[nodes]
