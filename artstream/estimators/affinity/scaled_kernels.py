"""Iterated conditional modes for the scaled affinity model. A move is priced exactly without rebuilding any graph.

With `links` of 0, a class's graph is its minimum spanning tree. Otherwise each point has that many links to its
nearest classmates.
"""

from typing import NamedTuple

import numpy as np

from extractors.jit import kernel


class Graphs(NamedTuple):
    members: np.ndarray  # (classes, points); in a tree, parents come before their children
    sizes: np.ndarray
    lengths: np.ndarray  # each class's total
    parents: np.ndarray
    near: np.ndarray  # (points, links + 1): distances to the nearest classmates, or to the parent


def allocate(points: int, classes: int, links: int) -> Graphs:
    members, sizes = np.zeros((classes, points), np.int64), np.zeros(classes, np.int64)
    return Graphs(members, sizes, np.zeros(classes), np.zeros(points, np.int64), np.zeros((points, links + 1)))


@kernel
def _span(D: np.ndarray, points: np.ndarray, parents: np.ndarray, edges: np.ndarray) -> float:
    """Prim's algorithm, which reorders `points`. Returns the tree's length."""
    edges[points], total = np.inf, 0.0
    for done in range(1, len(points)):
        last, best = points[done - 1], done
        for place in range(done, len(points)):
            point = points[place]
            if D[last, point] < edges[point]:
                edges[point], parents[point] = D[last, point], last
            if edges[point] < edges[points[best]]:
                best = place
        points[done], points[best] = points[best], points[done]
        total += edges[points[done]]
    return total


@kernel
def _nearest(D: np.ndarray, point: int, others: np.ndarray, out: np.ndarray) -> None:
    out[:] = np.inf
    for other in others:
        place = len(out) - 1
        if other != point and D[point, other] < out[place]:
            while place and out[place - 1] > D[point, other]:
                out[place] = out[place - 1]
                place -= 1
            out[place] = D[point, other]


@kernel
def build(D: np.ndarray, labels: np.ndarray, label: int, graphs: Graphs) -> None:
    points, links = np.flatnonzero(labels == label), graphs.near.shape[1] - 1
    graphs.lengths[label] = 0.0 if links else _span(D, points, graphs.parents, graphs.near[:, 0])
    for point in points[: len(points) if links else 0]:
        _nearest(D, point, points, graphs.near[point])
        graphs.lengths[label] += graphs.near[point, :links].sum()
    graphs.members[label, : len(points)], graphs.sizes[label] = points, len(points)


@kernel
def _growth(D: np.ndarray, point: int, others: np.ndarray, graphs: Graphs, work: np.ndarray) -> float:
    """How much longer a class's graph gets when a point joins it."""
    links, total = graphs.near.shape[1] - 1, 0.0
    if links:
        _nearest(D, point, others, work[:links])
        for other in others:
            total += min(D[point, other] - graphs.near[other, links - 1], 0.0)
        return total + work[:links].sum()
    # Join the point to all, and from the leaves up drop the longest edge of each cycle (Chin and Houck, 1978).
    for other in others:
        work[other] = D[point, other]
        total += work[other]
    for child in others[:0:-1]:
        parent, longest = graphs.parents[child], max(work[child], graphs.near[child, 0])
        total -= max(longest, work[parent])
        work[parent] = min(longest, work[parent])
    return total


@kernel
def _saving(D: np.ndarray, point: int, mates: np.ndarray, graphs: Graphs, length: float, needed: float) -> float:
    """How much shorter a class's graph gets when a point leaves it; or less than `needed`, if it is."""
    links = graphs.near.shape[1] - 1
    if links:
        total = graphs.near[point, :links].sum()
        for mate in mates:
            if mate != point and D[point, mate] <= graphs.near[mate, links - 1]:
                total += D[point, mate] - graphs.near[mate, links]
        return total
    rest = mates[mates != point]
    most = D[point][rest].min()
    return most if most <= needed else length - _span(D, rest, np.empty(len(D), np.int64), np.empty(len(D)))


@kernel
def sweep(D: np.ndarray, labels: np.ndarray, graphs: Graphs, scales: np.ndarray, order: np.ndarray) -> int:
    """Give each point in turn the class that lowers the energy most, at fixed scales. Returns how many moved."""
    links, work, moved = graphs.near.shape[1] - 1, np.empty(len(D)), 0
    fixed = max(links, 1) * np.log(scales)
    for point in order:
        own = labels[point]
        if graphs.sizes[own] <= links + 1:
            continue
        best, cost = own, np.inf
        for label in range(len(scales)):
            if label != own:
                others = graphs.members[label, : graphs.sizes[label]]
                price = fixed[label] + _growth(D, point, others, graphs, work) / scales[label]
                if price < cost:
                    best, cost = label, price
        needed, mates = (cost - fixed[own] + 1e-9) * scales[own], graphs.members[own, : graphs.sizes[own]]
        if _saving(D, point, mates, graphs, graphs.lengths[own], needed) > needed:
            labels[point], moved = best, moved + 1
            build(D, labels, own, graphs)
            build(D, labels, best, graphs)
    return moved
