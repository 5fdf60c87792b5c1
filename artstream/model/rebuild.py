"""Making a model from the facts alone, under the ids that its clusters already have.

A first read-out is fitted to the anchors. The whole stream then passes through the categories, with no new
clusters. Last, one regrouping finds pieces, and each row takes the cluster that its nearest anchors have.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from artstream.model.carry_over import Demands
from artstream.model.model import Model
from artstream.model.readout import Readout, Whitening
from artstream.model.regroup import regroup
from artstream.numeric.arrays import compact
from artstream.settings import Settings

_BLOCK = 64


class Anchors(NamedTuple):
    """Distinct stream rows, with their clusters and grid vectors."""

    rows: np.ndarray
    clusters: np.ndarray
    vectors: np.ndarray


def rebuild(
    settings: Settings, width: int, seen: int, anchors: Anchors, pages: Iterable[tuple[np.ndarray, np.ndarray]]
) -> Model:
    """`pages` gives the stream in order, as rows with their grid vectors. `seen` counts forgotten rows too."""
    model = Model.empty(settings, width)
    if len(anchors.rows):
        G, labels = anchors.vectors, compact(anchors.clusters)
        model.metric = Whitening.fit(G, labels)
        model.readout = Readout.of_rows(model.metric, anchors.rows, G, anchors.clusters, labels)
    for rows, G in pages:
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            model.seen = int(rows[block][-1]) + 1
            model.learn(rows[block], G[block], model.readout.read(G[block]))
            is_anchor = np.isin(rows[block], anchors.rows)
            if is_anchor.any():
                model.memory.update(model.exemplify(rows[block][is_anchor], G[block][is_anchor]), pinned=True)
            model.make_room()
    model.seen, model.changed = seen, not len(anchors.rows)
    if len(anchors.rows):
        _regroup_around(model, anchors)
    return model


def _regroup_around(model: Model, anchors: Anchors) -> None:
    memory = model.memory
    outcome = regroup(model.begin_regrouping(Demands.none(memory.size), refining=False))
    G = memory.centroids[memory.places(outcome.rows)]
    clusters = model.readout.clusters[model.readout.read(G).best]
    at_anchors, cells = np.searchsorted(outcome.rows, anchors.rows), compact(outcome.labels, outcome.pieces)
    names, codes = np.unique(anchors.clusters, return_inverse=True)
    votes = np.zeros((cells.max() + 1, len(names)))
    np.add.at(votes, (cells[at_anchors], codes), 1)
    unanimous = (votes > 0).sum(axis=1) == 1
    clusters = np.where(unanimous[cells], names[votes.argmax(axis=1)][cells], clusters)
    clusters[at_anchors] = anchors.clusters
    model.adopt(outcome, clusters)
    model.pin({})
    model.refined_at = model.seen
