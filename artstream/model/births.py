"""The birth of a cluster between regroupings, from recent items that the known clusters explain poorly."""

from typing import NamedTuple

import numpy as np

from artstream.model.memory import Memory
from artstream.model.readout import Readout
from artstream.numeric.arrays import NONE, half_norms
from artstream.numeric.grid import SCALE, squared_distances

UNEXPLAINED = 1.15
"""A vector is unexplained if it is this many times farther from the nearest piece than that piece's members are."""
_LEAST_GROUP = 10
"""How many alike make a new kind. They are looked for among the square of that many unexplained rows."""
_RATE_RATIO = 4.0
"""How many times more common the kind must be now than it was before."""


class Waiting(NamedTuple):
    """The latest unexplained stream rows, oldest first, with their grid vectors."""

    rows: np.ndarray
    vectors: np.ndarray
    contexts: np.ndarray
    """For each, the cluster of the next explained row in its block, or NONE."""

    @classmethod
    def empty(cls, width: int) -> Waiting:
        return cls(np.empty(0, np.int64), np.empty((0, width), np.float32), np.empty(0, np.int64))

    def extended(self, later: Waiting) -> Waiting:
        return Waiting(*(np.concatenate(both)[-(_LEAST_GROUP**2) :] for both in zip(self, later, strict=True)))

    def at(self, mask: np.ndarray) -> Waiting:
        return Waiting(*(column[mask] for column in self))


def contexts(clusters: np.ndarray, unexplained: np.ndarray) -> np.ndarray:
    """For each row of a block, the cluster of the next explained row, or NONE."""
    places = np.where(unexplained, len(clusters), np.arange(len(clusters)))
    return np.append(clusters, NONE)[np.minimum.accumulate(places[::-1])[::-1]]


def find_dense_group(G: np.ndarray, readout: Readout) -> np.ndarray | None:
    """Marks the vectors that are clearly nearer to each other than to any piece, if there are enough."""
    if len(G) < _LEAST_GROUP:
        return None
    known = readout.nearest_distance(G)
    between = squared_distances(G, G)
    neighbourhoods = np.argpartition(between, _LEAST_GROUP - 1, axis=1)[:, :_LEAST_GROUP]
    spread = np.take_along_axis(between, neighbourhoods, axis=1).sum(axis=1)
    relative_spread = spread / (known[neighbourhoods].sum(axis=1) + 1e-9)
    inside = np.isin(np.arange(len(G)), neighbourhoods[relative_spread.argmin()])
    for _ in range(2):
        inside = _distance_to_others(G, inside) * UNEXPLAINED < known
        if inside.sum() < _LEAST_GROUP:
            return None
    return inside


def is_new_kind(group: Waiting, memory: Memory, readout: Readout, seen: int) -> bool:
    """Whether rows like these are far more common now than they were before."""
    G = group.vectors
    centre = np.rint(G.mean(axis=0, keepdims=True))
    radius = np.median(_distance_to_others(G, np.ones(len(G), bool))) * UNEXPLAINED
    older = np.flatnonzero(memory.table["piece"] != NONE)
    distances = squared_distances(centre, memory.exemplars)[0, older]
    close = distances < radius
    alike = (distances[close] < readout.nearest_distance(memory.exemplars[older[close]])).sum()
    rate_now = _LEAST_GROUP / (seen - int(group.rows[-_LEAST_GROUP]))
    return not alike or bool(rate_now >= _RATE_RATIO * (alike + 1) / max(len(older), 1))


def arriving_cluster(group: Waiting, memory: Memory, readout: Readout, seen: int) -> int | None:
    """The cluster that these rows are a variant of, if any, so that a new kind arrives as one cluster.

    That cluster's rows were still coming, more of them are nearest to it than to any other, and it is itself recent:
    three quarters of it came in the later half of the stream.
    """
    cluster = int(np.bincount(readout.nearest_cluster(group.vectors)).argmax())
    own_rows = memory.table["row"][memory.table["cluster"] == cluster]
    is_amid = (group.contexts == cluster).sum() > 1
    return cluster if is_amid and len(own_rows) and np.quantile(own_rows, 0.25) > seen / 2 else None


def _distance_to_others(G: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each row's squared distance from the mean of the rows inside, itself left out."""
    count = inside.sum()
    distances = 2 * half_norms(G - G[inside].mean(axis=0)) / SCALE**2
    return np.where(inside, distances * (count / (count - 1)) ** 2, distances)
