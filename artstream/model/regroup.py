"""One regrouping: a pure function from a copy of the memory to new labels, so that it can run in the background."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from artstream.corrections.questions import OVERRULED, assign_scopes
from artstream.grouping.duplicates import thin
from artstream.grouping.metric import axes_for
from artstream.grouping.proposal import Proposal, propose
from artstream.model.carry_over import apply_pairs, keep_confirmed
from artstream.model.readout import Whitening
from artstream.numeric.arrays import NONE, compact, nearest_row, unit
from artstream.numeric.grid import SCALE, squared_distances
from artstream.numeric.pairs import Pairs
from artstream.refiners.guard import refine
from artstream.settings import Settings

_ONE_THING = 0.004  # rows with less variance than this show the same thing
_ALIKE = 0.6  # the cosine above which two lone items share a cluster


@dataclass
class Task:
    """What a regrouping reads. Arrays run over the memory's rows, in order of arrival."""

    settings: Settings
    seen: int
    refining: bool
    rows: np.ndarray
    vectors: np.ndarray
    blended: np.ndarray
    pairs: np.ndarray
    """Links and separations, as `apply_pairs` takes them."""
    confirmed: np.ndarray
    """The cluster that a user confirmed for each row, or NONE."""
    confirmed_at: dict[int, int]
    """For each confirmed cluster, how many rows had arrived when it was."""
    centroids: np.ndarray
    """Of the categories."""


@dataclass
class Outcome:
    rows: np.ndarray
    labels: np.ndarray
    pieces: np.ndarray
    scopes: np.ndarray
    redundant: np.ndarray
    """Near-duplicates, which the memory can best spare."""
    metric: Whitening
    spacing: float
    """The squared distance to its nearest neighbour that few rows exceed."""
    verdict: str | None
    """What became of the refiner's result, if it ran."""


def regroup(task: Task) -> Outcome:
    settings, n = task.settings, len(task.rows)
    random = np.random.default_rng([settings.random_state, task.seen])
    representatives = thin((task.vectors - task.vectors.mean(axis=0)) / SCALE)
    paired = np.unique(task.pairs[:, :2])
    representatives[paired] = paired
    kept, node = np.unique(representatives, return_inverse=True)
    G, X, confirmed = task.vectors[kept], task.blended[kept] / SCALE, task.confirmed[kept]
    X -= X.mean(axis=0)
    axes = axes_for(X)
    pairs = np.hstack([node[task.pairs[:, :2]], task.pairs[:, 2:]])

    proposal, space = None, unit(X)
    if len(X) < 4 or (X**2).sum(axis=1).mean() < _ONE_THING:
        labels = pieces = _group_few(G, settings.n_clusters)
    else:
        options: dict[str, Any] = {"n_clusters": settings.n_clusters, "granularity": settings.granularity}
        proposal = propose(X, axes, random, ordered=settings.continuity, **options)
        labels, space = proposal.labels, proposal.space
        pieces = proposal.sweep.pieces(_piece_count(proposal, len(pairs)))
    if task.confirmed_at:
        arrival = task.rows[kept]
        arrived = {cluster: arrival < seen for cluster, seen in task.confirmed_at.items()}
        labels = keep_confirmed(labels, pieces, confirmed, arrived)
    verdict = None
    if proposal is not None:
        if len(pairs):
            labels = apply_pairs(labels, pieces, proposal.graph, space, pairs, confirmed)
        if task.refining:
            proposal.categories = partial(nearest_row, G, task.centroids) if len(task.centroids) else None
            weighted = Pairs(pairs[:, :2], pairs[:, 2].astype(float))
            refined, verdict = refine(settings.refiner, proposal, labels, weighted, random, guard=settings.guard)
            labels = np.where(confirmed == NONE, refined, labels)

    earlier = np.zeros(len(X), np.int64)
    np.maximum.at(earlier, pairs[:, :2], pairs[:, 3:])
    overruled = (labels[pairs[:, 0]] == labels[pairs[:, 1]]) != (pairs[:, 2] > 0)
    earlier[pairs[overruled, :2]] = OVERRULED
    labels, scopes = compact(labels), np.zeros(n, np.int64)
    scopes[kept] = assign_scopes(space, labels, pieces, earlier)
    metric = Whitening.fit(G, compact(labels, pieces), axes)
    return Outcome(
        task.rows, labels[node], pieces[node], scopes, representatives != np.arange(n), metric, _spacing(G), verdict
    )


def _piece_count(proposal: Proposal, pairs: int) -> int:
    """Pieces are finer once users give pairs, to leave something to ask about."""
    clusters = int(proposal.labels.max()) + 1
    each, least = (3, 128) if pairs else (2, 48)
    return max(each * clusters, min(least, len(proposal.labels) // 16))


def _group_few(G: np.ndarray, n_clusters: int | None) -> np.ndarray:
    """Too few or too alike for a graph: each row joins the first that it resembles."""
    if len(G) > 3:
        return np.zeros(len(G), np.int64)
    first = (squared_distances(G, G) <= (_ONE_THING if n_clusters else 2 - 2 * _ALIKE)).argmax(axis=1)
    return np.minimum(compact(first[first]), (n_clusters or len(G)) - 1)


def _spacing(G: np.ndarray) -> float:
    if len(G) < 2:
        return 0.5
    distances = np.partition(squared_distances(G[:: 1 + len(G) // 256], G), 1, axis=1)[:, 1]
    return max(float(np.quantile(distances, 0.95)), 10 * _ONE_THING)
