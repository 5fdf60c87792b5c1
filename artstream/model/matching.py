"""Matching a regrouping's clusters to those before it, so that ids and confirmed members carry over.

A regrouping sees a cluster that users merged as one. Its rows are then shared out among the sides again.
"""

from collections.abc import Callable

import numpy as np

from artstream.corrections.log import Confirmation, CorrectionLog
from artstream.model.ids import Change, Ids
from artstream.model.memory import Memory
from artstream.model.model import Model
from artstream.model.regroup import Outcome
from artstream.numeric.arrays import NONE, compact, means, nearest_row

type Resolve = Callable[[int], int]
_CONFIRMED_WEIGHT = 1e6  # so that an id follows its confirmed rows, whatever the others do


def resolved(clusters: np.ndarray, resolve: Resolve) -> np.ndarray:
    distinct, codes = np.unique(clusters, return_inverse=True)
    return np.array([resolve(cluster) for cluster in distinct.tolist()], np.int64)[codes]


def confirmed_rows(memory: Memory, log: CorrectionLog, resolve: Resolve) -> tuple[np.ndarray, dict[int, int]]:
    """For each place in the memory, the cluster that a user confirmed it in, or NONE.

    A correction confirms the rows that its clusters had at the time. Also returns, for each confirmed cluster, how many
    rows had arrived when it was last mentioned.
    """
    latest: dict[int, Confirmation] = {}
    for cluster, confirmation in sorted(log.confirmations().items(), key=lambda pair: pair[1]):
        latest[resolve(cluster)] = confirmation
    table, confirmed = memory.table, np.full(memory.size, NONE)
    clusters = resolved(table["cluster"], resolve)
    for cluster, (number, seen) in latest.items():
        confirmed[(clusters == cluster) & (table["row"] < seen) & (table["labelled_after"] < number)] = cluster
    return confirmed, {cluster: confirmation.seen for cluster, confirmation in latest.items()}


def carry_ids(model: Model, ids: Ids, log: CorrectionLog, outcome: Outcome) -> tuple[np.ndarray, list[Change]]:
    """An id for each of the outcome's rows that is still in the memory, and the changes. This adds to `ids`."""
    memory = model.memory
    places = memory.places(outcome.rows)
    places, labels = places[places != NONE], compact(outcome.labels[places != NONE])
    sides = resolved(memory.table["cluster"][places], ids.resolve)
    old = resolved(sides, log.constraints.resolve)
    confirmed, confirmed_at = confirmed_rows(memory, log, lambda cluster: log.constraints.resolve(ids.resolve(cluster)))
    ages = model.seen - memory.table["row"][places]  # an id stays with its oldest members
    weights = ages * np.where(confirmed[places] == NONE, 1.0, _CONFIRMED_WEIGHT)
    label_ids, changes = ids.match(old, labels, weights, confirmed_at)

    new = label_ids[labels]
    clusters = new.copy()
    for merged in np.unique(old[old != sides]).tolist():
        stayed, joined = (new == merged) & (old == merged), (new == merged) & (old != merged)
        clusters[stayed] = sides[stayed]
        if joined.any():
            names, codes = np.unique(sides[old == merged], return_inverse=True)
            centroids = means(memory.vectors[places[old == merged]], codes)
            clusters[joined] = names[nearest_row(memory.vectors[places[joined]], centroids)]
    return clusters, changes
