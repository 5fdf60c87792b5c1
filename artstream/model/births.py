"""The birth of a cluster between regroupings, from a run of items that the known clusters explain poorly."""

import numpy as np

from artstream.model.memory import Memory
from artstream.model.readout import Readout
from artstream.numeric.arrays import NONE, half_norms
from artstream.numeric.grid import SCALE, squared_distances

POOL = 96
UNEXPLAINED = 1.15  # the excess above which an item waits in the pool
_LEAST_GROUP = 10
_CLOSER = 0.85  # its rows are at most this far from each other's mean, as a share of their distance from any piece
_RATE_RATIO = 4.0  # how many times more common the kind must be now than it was before


def waiting(memory: Memory) -> np.ndarray:
    """The places of the latest unexplained rows, oldest first."""
    table = memory.table
    places = np.flatnonzero((table["excess"] > UNEXPLAINED) & (table["piece"] == NONE))
    return places[np.argsort(table["row"][places])[-POOL:]]


def find_dense_group(memory: Memory, readout: Readout) -> np.ndarray | None:
    """The places of waiting rows that are much nearer to each other than to any piece, if there are enough."""
    pool = waiting(memory)
    if len(pool) < _LEAST_GROUP:
        return None
    G = memory.vectors[pool]
    known = readout.nearest_distance(G)
    between = squared_distances(G, G)
    neighbourhoods = np.argpartition(between, _LEAST_GROUP - 1, axis=1)[:, :_LEAST_GROUP]
    spread = np.take_along_axis(between, neighbourhoods, axis=1).sum(axis=1)
    relative_spread = spread / (known[neighbourhoods].sum(axis=1) + 1e-9)
    inside = np.isin(np.arange(len(pool)), neighbourhoods[relative_spread.argmin()])
    for _ in range(2):
        inside = _distance_to_others(G, inside) < _CLOSER * known
        if inside.sum() < _LEAST_GROUP:
            return None
    return pool[inside]


def is_new_kind(group: np.ndarray, memory: Memory, readout: Readout, seen: int) -> bool:
    """Whether rows like those at these places are far more common now than they were before."""
    G, table = memory.vectors[group], memory.table
    centre = np.rint(G.mean(axis=0, keepdims=True))
    radius = np.median(_distance_to_others(G, np.ones(len(G), bool))) * UNEXPLAINED
    older = np.flatnonzero(table["piece"] != NONE)
    distances = squared_distances(centre, memory.vectors)[0, older]
    close = distances < radius
    alike = (distances[close] < readout.nearest_distance(memory.vectors[older[close]])).sum()
    rate_now = _LEAST_GROUP / (seen - int(np.sort(table["row"][group])[-_LEAST_GROUP]))
    return not alike or bool(rate_now >= _RATE_RATIO * (alike + 1) / max(len(older), 1))


def _distance_to_others(G: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each row's squared distance from the mean of the rows inside, itself left out."""
    count = inside.sum()
    distances = 2 * half_norms(G - G[inside].mean(axis=0)) / SCALE**2
    return np.where(inside, distances * (count / (count - 1)) ** 2, distances)
