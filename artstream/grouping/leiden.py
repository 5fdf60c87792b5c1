"""The Leiden algorithm (Traag, Waltman and van Eck, 2019) for modularity, with greedy refinement.

Grouping runs it thousands of times, on small graphs and each time from the last result, which the libraries make
too slow.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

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


@kernel
def _compact(labels: np.ndarray) -> np.ndarray:
    used = np.zeros(labels.max() + 1, np.int64)
    for label in labels:
        used[label] = 1
    return (np.cumsum(used) - 1)[labels]


@kernel
def _shuffled(count: int, random: np.random.Generator) -> np.ndarray:
    order = np.arange(count)
    for last in range(1, count):
        other = int(random.random() * (last + 1))
        order[last], order[other] = order[other], order[last]
    return order


@kernel
def _round(edges: Edges, sizes: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Move nodes, refine the communities into cells, and repeat on the graph of cells."""
    nodes = np.arange(len(sizes))
    while True:
        _move(edges, sizes, labels, labels[:0], _shuffled(len(sizes), random))
        cells = np.arange(len(sizes))
        _move(edges, sizes, cells, labels, _shuffled(len(sizes), random))
        cells = _compact(cells)
        count = cells.max() + 1
        if count == len(sizes):
            return _compact(labels[nodes])
        cell_sizes, cell_labels = np.zeros(count), np.zeros(count, np.int64)
        for node, cell in enumerate(cells):
            cell_sizes[cell] += sizes[node]
            cell_labels[cell] = labels[node]
        edges, sizes, labels, nodes = _contract(edges, cells, count), cell_sizes, _compact(cell_labels), cells[nodes]


def leiden(graph: sparse.csr_array, resolutions: Iterable[float], random: np.random.Generator) -> Iterator[np.ndarray]:
    """The communities of a graph without loops at each resolution, from singletons and then each from the last.

    Each takes two rounds, neither of which lowers modularity.
    """
    edges = graph.indptr.astype(np.int32, copy=False), graph.indices.astype(np.int32, copy=False), graph.data
    degrees, labels = graph.sum(axis=1) + 1e-12, np.arange(graph.shape[0])
    for resolution in resolutions:
        sizes = degrees * np.sqrt(resolution / degrees.sum())
        labels = _round(edges, sizes, _round(edges, sizes, labels.copy(), random), random)
        yield labels
