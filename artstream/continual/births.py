"""The birth of a cluster between regroupings, from a run of items that the known clusters explain poorly."""

import numpy as np

from artstream.batch.arrays import half_norms
from artstream.continual.grid import SCALE, gaps
from artstream.continual.memory import NONE, Memory
from artstream.continual.readout import Readout

POOL = 96
UNEXPLAINED = 1.15  # the excess above which an item waits in the pool
_FOUNDERS = 10
_CLOSER = 0.85  # founders are at most this far from each other's mean, as a share of their distance from any piece
_SURPRISE = 4.0  # how many times more common the kind must be now than it was before


def waiting(memory: Memory) -> np.ndarray:
    """The places of the latest unexplained rows, oldest first."""
    table = memory.table
    places = np.flatnonzero((table["excess"] > UNEXPLAINED) & (table["piece"] == NONE))
    return places[np.argsort(table["row"][places])[-POOL:]]


def find_founders(memory: Memory, readout: Readout, seen: int) -> np.ndarray | None:
    """The places of rows that make a new cluster, if there are any. A rejected group leaves the pool."""
    pool = waiting(memory)
    if len(pool) < _FOUNDERS:
        return None
    G = memory.vectors[pool]
    known = readout.nearest_gap(G)
    between = gaps(G, G)
    circles = np.argpartition(between, _FOUNDERS - 1, axis=1)[:, :_FOUNDERS]
    tightness = np.take_along_axis(between, circles, axis=1).sum(axis=1) / (known[circles].sum(axis=1) + 1e-9)
    inside = np.isin(np.arange(len(pool)), circles[tightness.argmin()])
    for _ in range(2):
        inside = _distance_to_others(G, inside) < _CLOSER * known
        if inside.sum() < _FOUNDERS:
            return None
    founders, table = pool[inside], memory.table
    centre = np.rint(G[inside].mean(axis=0, keepdims=True))
    start = int(np.sort(table["row"][founders])[-_FOUNDERS])
    older = np.flatnonzero(table["piece"] != NONE)
    distances = gaps(centre, memory.vectors)[0, older]
    close = distances < np.median(_distance_to_others(G, inside)[inside]) * 1.15
    alike = (distances[close] < readout.nearest_gap(memory.vectors[older[close]])).sum()
    if _FOUNDERS / (seen - start) < _SURPRISE * (alike + 1) / max(len(older), 1) and alike:
        table["excess"][founders] = 0
        return None
    return founders


def _distance_to_others(G: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Each row's squared distance from the mean of the rows inside, itself left out."""
    count = inside.sum()
    distances = 2 * half_norms(G - G[inside].mean(axis=0)) / SCALE**2
    return np.where(inside, distances * (count / (count - 1)) ** 2, distances)
