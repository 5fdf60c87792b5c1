"""Which pairs are worth asking about: the medoids of whole groups, where the answer is most likely to surprise."""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from artstream.corrections.entry import Correction
from artstream.corrections.log import CorrectionLog
from artstream.corrections.placement import linked_groups
from artstream.numeric.arrays import best_of_each, compact, members, rank_within, unit

OVERRULED = -1
"""In place of an earlier scope: the row's answer was not carried over to its group."""
_RESERVES = 4  # for each piece
_SOFTNESS = 0.15  # of the step from "different" to "same", in cosine
_PRIOR_SURPRISES, _PRIOR_ANSWERS = 2, 8  # the pseudo-counts behind the rate of surprising answers
_DECISIVE_LEAD, _MOST_REPEATS = 2, 3  # a pair of pieces is asked about until either is reached


class Scope(IntEnum):
    """How much a row represents when it is linked or separated."""

    ITSELF = 0
    RESERVE = 1
    """Its piece, when a surprising answer is checked with other rows."""
    PIECE = 2
    """It is the medoid of its piece."""
    CLUSTER = 3
    """It is the medoid of its cluster's main piece."""


class Sample(NamedTuple):
    """The n rows that can be asked about."""

    rows: np.ndarray
    space: np.ndarray
    """(n, width) unit vectors in the learned metric."""
    clusters: np.ndarray
    pieces: np.ndarray
    scopes: np.ndarray


def assign_scopes(space: np.ndarray, labels: np.ndarray, pieces: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Each row's `Scope`. Rows that had one in an `earlier` answer are preferred, so that it keeps counting."""
    cells = compact(labels, pieces)
    sums = members(cells) @ space
    typical = (space * unit(sums)[cells]).sum(axis=1)
    medoids = best_of_each(cells, typical + 2 * earlier)  # 2 is the whole range of a cosine
    owner = labels[medoids]
    weight = (sums * unit(members(labels) @ space)[owner]).sum(axis=1)
    weight += len(labels) * (earlier[medoids] == Scope.CLUSTER)
    reserves = (rank_within(cells, np.where(earlier, 2, -typical)) < _RESERVES) & (earlier == 0)
    scopes = np.where(reserves, Scope.RESERVE, Scope.ITSELF)
    scopes[medoids] = Scope.PIECE
    scopes[medoids[best_of_each(owner, weight)]] = Scope.CLUSTER
    return scopes


def questions(sample: Sample, log: CorrectionLog, n: int) -> list[tuple[int, int]]:
    """Up to n pairs of stream rows, best first, whose answers follow neither from the log nor from each other."""
    fixed, free = linked_groups(log)
    group_of = {row: -1 - cluster for row, cluster in fixed.items()}  # negative, so as not to be taken for a row
    group_of |= {row: group.rows[0] for group in free for row in group.rows}

    def groups(a: int, b: int) -> frozenset[int]:
        return frozenset((group_of.get(a, a), group_of.get(b, b)))

    answers = log.pairs()
    decided = {groups(*answer.rows) for answer in answers}
    chosen: dict[frozenset[int], tuple[int, int]] = {}
    for a, b in chain(_repeats(sample, answers), _by_expected_gain(sample, answers)):
        if len(chosen) >= n:
            break
        if len(pair := groups(a, b)) == 2 and pair not in decided and not (a in fixed and b in fixed):
            chosen.setdefault(pair, (a, b))
    return list(chosen.values())


def _by_expected_gain(sample: Sample, answers: list[Correction]) -> Iterator[tuple[int, int]]:
    """Pairs in order of the rows that an answer could move, times the chance that it does.

    A piece is asked about its own cluster, and a cluster about its neighbours. When those run out, single rows are.
    """
    labels, cells = compact(sample.clusters), compact(sample.clusters, sample.pieces)
    centres = unit(members(cells) @ sample.space)
    typical = (sample.space * centres[cells]).sum(axis=1)
    medoids = best_of_each(cells, sample.scopes * 2 + typical)
    owner, sizes = labels[medoids], np.bincount(cells)
    main_cells = best_of_each(owner, sample.scopes[medoids] + sizes / (len(labels) + 1))
    is_main = np.isin(np.arange(len(owner)), main_cells)[:, None]

    # These tables have a row for each cell and a column for each cluster.
    likeness, own = centres @ centres[main_cells].T, owner[:, None] == np.arange(len(main_cells))
    inside, outside = likeness[own & ~is_main], np.where(own, -1, likeness).max(axis=1)
    middle = ((np.median(inside) if len(inside) else 1.0) + np.median(outside)) / 2
    chance_same = 1 / (1 + np.exp((middle - likeness) / _SOFTNESS))
    totals = np.bincount(labels)
    merge_rate = _rate(answers, [Scope.CLUSTER, Scope.CLUSTER], "link")
    split_rate = _rate(answers, [Scope.PIECE, Scope.CLUSTER], "separate")
    merging = np.where(is_main, np.minimum(totals[owner][:, None], totals) * chance_same * merge_rate, 0)
    gain = np.where(own, sizes[:, None] * (1 - chance_same) * split_rate, merging)

    cell, cluster = np.unravel_index(np.argsort(-gain, axis=None, kind="stable")[: (gain > 0).sum()], gain.shape)
    least_typical = np.argsort(typical, kind="stable")
    asked = np.append(medoids[cell], least_typical)
    about = medoids[main_cells[np.append(cluster, labels[least_typical])]]
    return zip(sample.rows[asked].tolist(), sample.rows[about].tolist(), strict=True)


def _repeats(sample: Sample, answers: list[Correction]) -> Iterator[tuple[int, int]]:
    """A surprising answer may be a slip, and moves many rows. So it is asked again, of the two pieces' reserves."""
    piece_of = dict(zip(sample.rows.tolist(), sample.pieces.tolist(), strict=True))
    between: dict[tuple[int, ...], list[Correction]] = defaultdict(list)
    for answer in answers:
        if min(answer.scopes) > Scope.ITSELF and all(row in piece_of for row in answer.rows):
            between[tuple(sorted(piece_of[row] for row in answer.rows))].append(answer)
    answered = {row for answer in answers for row in answer.rows}
    reserves: dict[int, list[int]] = defaultdict(list)
    for row in sample.rows[sample.scopes == Scope.RESERVE].tolist():
        if row not in answered:
            reserves[piece_of[row]].append(row)
    for (a, b), given in between.items():
        lead = abs(sum(1 if answer.verb == "link" else -1 for answer in given))
        is_open = given[0].surprising and lead < _DECISIVE_LEAD and len(given) < _MOST_REPEATS
        if a != b and is_open and reserves[a] and reserves[b]:
            yield reserves[a].pop(), reserves[b].pop()


def _rate(answers: list[Correction], scopes: list[Scope], verb: str) -> float:
    """How often the answers between rows of these scopes were that verb."""
    verbs = [answer.verb for answer in answers if sorted(answer.scopes) == scopes]
    return (verbs.count(verb) + _PRIOR_SURPRISES) / (len(verbs) + _PRIOR_ANSWERS)
