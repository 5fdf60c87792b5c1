"""Which pairs are worth asking about: the typical rows of whole groups, where the answer is most likely to surprise."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain

import numpy as np

from artstream.batch.arrays import best_of_each, compact, members, rank_within, unit
from artstream.continual.corrections import Correction
from artstream.continual.memory import NONE
from artstream.continual.model import Model

_DEPUTIES = 4
_SOFTNESS = 0.15  # of the step from "different" to "same", in cosine


class Standing(IntEnum):
    """How much a row speaks for when it is linked or separated."""

    ITSELF = 0
    DEPUTY = 1
    """For its piece, when an answer needs a second opinion."""
    PIECE = 2
    CLUSTER = 3


def standings(space: np.ndarray, labels: np.ndarray, pieces: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Elect the most typical row of each piece, and of each cluster's main piece.

    Rows that spoke before, as `earlier` records, are elected again, so that their answers keep counting; -1 there
    marks a row whose answer was overruled.
    """
    cells = compact(labels, pieces)
    sums = members(cells) @ space
    typical = (space * unit(sums)[cells]).sum(axis=1)
    speakers = best_of_each(cells, typical + 2 * earlier)
    owner = labels[speakers]
    weight = (sums * unit(members(labels) @ space)[owner]).sum(axis=1)
    weight += len(labels) * (earlier[speakers] == Standing.CLUSTER)
    deputies = (rank_within(cells, np.where(earlier, 2, -typical)) < _DEPUTIES) & (earlier == 0)
    result = np.where(deputies, Standing.DEPUTY, Standing.ITSELF)
    result[speakers] = Standing.PIECE
    result[speakers[best_of_each(owner, weight)]] = Standing.CLUSTER
    return result


def questions(model: Model, n: int) -> list[tuple[int, int]]:
    """Pairs of stream rows, by the rows that an answer could move times the chance that it does.

    A piece is asked about its own cluster, and a cluster about its neighbours. When those run out, single rows are.
    """
    memory, closure = model.memory, model.closure
    placed = (memory.table["piece"] != NONE) & (memory.table["cluster"] != NONE)
    if model.lens is None or not placed.any():
        return []
    table, space = memory.table[placed], unit(model.lens.view(memory.vectors[placed]))
    labels, cells = compact(table["cluster"]), compact(table["cluster"], table["piece"])
    centres = unit(members(cells) @ space)
    typical = (space * centres[cells]).sum(axis=1)
    speakers = best_of_each(cells, table["standing"] * 2 + typical)
    owner, sizes = labels[speakers], np.bincount(cells)
    cores = best_of_each(owner, table["standing"][speakers] + sizes / (len(table) + 1))
    is_core = np.isin(np.arange(len(owner)), cores)[:, None]

    likeness, own = centres @ centres[cores].T, owner[:, None] == np.arange(len(cores))
    inside, outside = likeness[own & ~is_core], np.where(own, -1, likeness).max(axis=1)
    middle = ((np.median(inside) if len(inside) else 1.0) + np.median(outside)) / 2
    same = 1 / (1 + np.exp((middle - likeness) / _SOFTNESS))
    totals, (merges, splits) = np.bincount(labels), _surprises(model.corrections)
    merging = np.where(is_core, np.minimum(totals[owner][:, None], totals) * same * merges, 0)
    value = np.where(own, sizes[:, None] * (1 - same) * splits, merging)

    cell, cluster = np.unravel_index(np.argsort(-value, axis=None, kind="stable")[: (value > 0).sum()], value.shape)
    strays = np.argsort(typical, kind="stable")
    chosen: dict[frozenset[int], tuple[int, int]] = {}
    places, about = np.append(speakers[cell], strays), speakers[cores[np.append(cluster, labels[strays])]]
    for a, b in chain(
        _second_opinions(model), zip(table["row"][places].tolist(), table["row"][about].tolist(), strict=True)
    ):
        if len(chosen) >= n:
            break
        if not closure.settled(a, b):
            chosen.setdefault(frozenset((closure.root(a), closure.root(b))), (a, b))
    return list(chosen.values())


def _second_opinions(model: Model) -> Iterator[tuple[int, int]]:
    """A surprising answer may be a slip, and moves many rows. Deputies are asked until one side leads by two."""
    table, pinned = model.memory.table, set(model.pinned())
    asked = [c for c in model.corrections if len(c.standings) == 2 and min(c.standings) > Standing.ITSELF]
    pieces = table["piece"][model.memory.places([row for c in asked for row in c.ends])].reshape(-1, 2)
    between: dict[tuple[int, ...], list[Correction]] = defaultdict(list)
    for correction, pair in zip(asked, pieces.tolist(), strict=True):
        between[tuple(sorted(pair))].append(correction)
    deputies: dict[int, list[int]] = defaultdict(list)
    for row, piece in table[table["standing"] == Standing.DEPUTY][["row", "piece"]].tolist():
        if row not in pinned:
            deputies[piece].append(row)
    for (a, b), answers in between.items():
        lead = abs(sum(1 if c.joins else -1 for c in answers))
        if a != b and answers[0].before and lead < 2 and len(answers) < 3 and deputies[a] and deputies[b]:
            yield deputies[a].pop(), deputies[b].pop()


def _surprises(corrections: list[Correction]) -> tuple[float, float]:
    """How often the answers so far joined two clusters, and how often they took a piece out of one."""
    kinds = [(sorted(c.standings), c.joins) for c in corrections]
    merges = [joins for kind, joins in kinds if kind == [Standing.CLUSTER, Standing.CLUSTER]]
    splits = [not joins for kind, joins in kinds if kind == [Standing.PIECE, Standing.CLUSTER]]
    return (sum(merges) + 2) / (len(merges) + 8), (sum(splits) + 2) / (len(splits) + 8)
