"""Giving every corrected row a cluster, so that all constraints hold.

Linked rows form a group. A group with a moved row has its cluster fixed. The others are placed one after another, each
avoiding the clusters that it is kept out of: a greedy colouring of the graph of separations.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from artstream.corrections.log import CorrectionLog
from artstream.numeric.arrays import NONE

_TIE_WEIGHT = 1e-3  # so small that scopes, and after them confidence, only break ties between votes


class Group(NamedTuple):
    rows: list[int]
    """In the order in which they were first corrected."""
    weights: list[float]
    """Of each row's vote on where the group goes."""
    number: int
    """Of the latest correction that names one of them."""


def linked_groups(log: CorrectionLog) -> tuple[dict[int, int], list[Group]]:
    """The cluster of each row that moves decide, and the other groups: the largest and earliest first."""
    constraints = log.constraints
    fixed = {row: constraints.destination(move) for row, move in constraints.moves.items()}
    latest: dict[int, int] = {}
    scopes: dict[int, int] = {}
    for entry in log.in_force():
        if entry.verb != "move" and len(set(entry.rows)) == len(entry.rows):
            latest.update(dict.fromkeys(entry.rows, entry.number))
            scopes.update(zip(entry.rows, entry.scopes, strict=False))
    position = {row: place for place, row in enumerate(latest)}
    free, grouped = [], set[int]()
    for row in latest:
        if row in grouped:
            continue
        rows = sorted(constraints.linked(row), key=position.__getitem__)
        grouped.update(rows)
        if (cluster := next((fixed[member] for member in rows if member in fixed), None)) is not None:
            fixed.update(dict.fromkeys(rows, cluster))
        else:
            weights = [1 + _TIE_WEIGHT * scopes.get(member, 0) for member in rows]
            free.append(Group(rows, weights, max(latest[member] for member in rows)))
    return fixed, sorted(free, key=lambda group: -sum(group.weights))


def place(
    log: CorrectionLog,
    fixed: dict[int, int],
    free: list[Group],
    present: dict[int, int],
    confidence: dict[int, float],
    alternatives: Callable[[Group], Iterable[int]],
    open_cluster: Callable[[Group], int],
) -> dict[int, int]:
    """The cluster of every corrected row.

    A free group takes the first cluster that it may be in: of one opened for it that a user has since mentioned, those
    that its rows are in at `present`, and its `alternatives`. If there is none, it opens one.
    """
    constraints, placed = log.constraints, dict(fixed)
    mentioned = log.opened.keys() & log.mentions().keys() if log.opened else ()
    own = {log.opened[cluster].row: constraints.resolve(cluster) for cluster in sorted(mentioned)}
    for group in free:
        barred, votes = {NONE}, Counter[int]()
        for row, weight in zip(group.rows, group.weights, strict=True):
            votes[present[row]] += weight + _TIE_WEIGHT * confidence[row]  # type: ignore[assignment]
            barred.update(placed.get(other, NONE) for other, _ in constraints.separations(row))
            barred.update(*map(constraints.forbidden, constraints.rejections.get(row, ())))
        preferred = [own[row] for row in group.rows if row in own] + [cluster for cluster, _ in votes.most_common()]
        chosen = next((cluster for cluster in chain(preferred, alternatives(group)) if cluster not in barred), None)
        placed.update(dict.fromkeys(group.rows, open_cluster(group) if chosen is None else chosen))
    return placed
