"""Matching a regrouping's clusters to those before it, so that ids and confirmed members carry over.

A regrouping sees a cluster that users merged as one. Its rows are then shared out among the sides again.
"""

from collections.abc import Callable

import numpy as np

from artstream.corrections.log import CorrectionLog, Mention
from artstream.model.carry_over import Demands
from artstream.model.ids import Change, Ids
from artstream.model.model import Model
from artstream.model.regroup import Outcome
from artstream.numeric.arrays import NONE, compact, means, nearest_row

type Resolve = Callable[[int], int]
_DECISIVE_WEIGHT = 1e12  # so that an id follows its decisive rows, whatever the others do


def resolved(clusters: np.ndarray, resolve: Resolve) -> np.ndarray:
    distinct, codes = np.unique(clusters, return_inverse=True)
    return np.array([resolve(cluster) for cluster in distinct.tolist()], np.int64)[codes]


def demands_of(model: Model, log: CorrectionLog, resolve: Resolve) -> Demands:
    """What the log asks of the next regrouping. A correction confirms the categories that its clusters had then."""
    table = model.memory.table
    clusters, confirmed = resolved(table["cluster"], resolve), np.full(len(table), NONE)
    confirmations, mentions = _latest(log.mentions(confirming=True), resolve), _latest(log.mentions(), resolve)
    for cluster, (number, seen) in confirmations.items():
        confirmed[(clusters == cluster) & (table["row"] < seen) & (table["labelled_after"] < number)] = cluster
    pairs = [[*pair.rows, 1 if pair.verb == "link" else -1, *pair.scopes] for pair in log.pairs()]
    return Demands(
        np.array(pairs, np.int64).reshape(-1, 5),
        confirmed,
        {cluster: mention.seen for cluster, mention in confirmations.items()},
        np.where(np.isin(clusters, list(mentions)), clusters, NONE),
        {cluster: mention.seen for cluster, mention in mentions.items()},
        _id_weights(model),
    )


def _latest(mentions: dict[int, Mention], resolve: Resolve) -> dict[int, Mention]:
    """By the ids that the clusters go by now."""
    return {resolve(cluster): mention for cluster, mention in sorted(mentions.items(), key=lambda pair: pair[1])}


def _id_weights(model: Model) -> np.ndarray:
    """An id stays with its oldest members."""
    return (model.seen - model.memory.table["row"]).astype(np.float64)


def carry_ids(model: Model, ids: Ids, log: CorrectionLog, outcome: Outcome) -> tuple[np.ndarray, list[Change]]:
    """An id for each of the outcome's rows that is still an exemplar, and the changes. This adds to `ids`."""
    memory = model.memory
    places = memory.places(outcome.rows)
    held = places != NONE
    places, labels = places[held], compact(outcome.labels[held])
    sides = resolved(memory.table["cluster"][places], ids.resolve)
    old = resolved(sides, log.constraints.resolve)
    mentioned = _latest(log.mentions(), lambda cluster: log.constraints.resolve(ids.resolve(cluster)))
    weights = _id_weights(model)[places] * np.where(outcome.decisive[held], _DECISIVE_WEIGHT, 1.0)
    label_ids, changes = ids.match(old, labels, weights, mentioned)

    new = label_ids[labels]
    clusters = new.copy()
    for merged in np.unique(old[old != sides]).tolist():
        stayed, joined = (new == merged) & (old == merged), (new == merged) & (old != merged)
        clusters[stayed] = sides[stayed]
        if joined.any():
            names, codes = np.unique(sides[old == merged], return_inverse=True)
            centroids = means(memory.centroids[places[old == merged]], codes)
            clusters[joined] = names[nearest_row(memory.centroids[places[joined]], centroids)]
    return clusters, changes
