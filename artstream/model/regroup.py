"""One regrouping: a pure function from a copy of the memory to new labels, so that it can run in the background."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from artstream.corrections.questions import OVERRULED, assign_scopes
from artstream.grouping.duplicates import thin
from artstream.grouping.inertia import Earlier
from artstream.grouping.joining import SAME_PICTURE
from artstream.grouping.metric import axes_for
from artstream.grouping.neighbours import NEIGHBOURS
from artstream.grouping.proposal import Proposal, propose
from artstream.model.answers import apply_pairs
from artstream.model.carry_over import Demands, keep_apart, keep_confirmed
from artstream.model.readout import Whitening
from artstream.numeric.arrays import NONE, compact, evenly, members, unit
from artstream.numeric.grid import squared_distances
from artstream.numeric.pairs import Pairs
from artstream.refiners.guard import refine
from artstream.settings import Settings

_PIECES = 48
"""The clusters are divided into at least this many pieces, so that the read-out can follow their shapes."""
_FEWEST_FOR_A_GRAPH = 4


@dataclass
class Task:
    """What a regrouping reads. Arrays run over the categories, in the order in which their exemplars arrived."""

    settings: Settings
    seen: int
    refining: bool
    rows: np.ndarray
    exemplars: np.ndarray
    centroids: np.ndarray
    earlier: Earlier
    demands: Demands


@dataclass
class Outcome:
    rows: np.ndarray
    labels: np.ndarray
    pieces: np.ndarray
    scopes: np.ndarray
    support: np.ndarray
    """The share of each category's edges that stay inside its cluster."""
    decisive: np.ndarray
    """Marks the categories that the id of a cluster must follow, since a correction speaks of it."""
    metric: Whitening
    spacing: float
    """The squared distance to the nearest other category that 1 item in 20 exceeds."""
    verdict: str | None
    """What became of the refiner's result, if it ran."""


def regroup(task: Task) -> Outcome:
    settings, random = task.settings, np.random.default_rng([task.settings.random_state, task.seen])
    directions = unit(task.centroids)
    representatives = thin(directions - directions.mean(axis=0))
    paired = np.unique(task.demands.pairs[:, :2])
    representatives[paired] = paired
    kept, node = np.unique(representatives, return_inverse=True)
    G, X = task.exemplars[kept], directions[kept] - directions[kept].mean(axis=0)
    demands, axes = task.demands.at(kept, node[task.demands.pairs[:, :2]]), axes_for(X)

    proposal = verdict = None
    if len(X) < _FEWEST_FOR_A_GRAPH or (X**2).sum(axis=1).mean() < SAME_PICTURE:
        labels = pieces = leaves = _group_few(G, settings.n_clusters)
    else:
        options: dict[str, Any] = {"n_clusters": settings.n_clusters, "granularity": settings.granularity}
        earlier = task.earlier._replace(clusters=task.earlier.clusters[kept])
        proposal = propose(X, axes, random, ordered=settings.continuity, earlier=earlier, **options)
        labels, leaves = proposal.labels, proposal.tree.leaves
        pieces = proposal.tree.pieces(labels, _piece_count(labels, has_pairs=bool(len(paired))))
    labels = keep_confirmed(labels, pieces, task.rows[kept], demands)
    if proposal is not None:
        labels, verdict = _improve(task, proposal, labels, pieces, demands, random)
    labels, decisive = keep_apart(labels[node], leaves[node], task.rows, task.demands)

    metric = Whitening.fit(G, compact(labels[kept], pieces), axes)
    scopes = np.zeros(len(node), np.int64)
    scopes[kept] = _scopes(unit(metric.transform(G)), labels[kept], pieces, demands.pairs)
    support = np.ones(len(kept)) if proposal is None else _support(proposal, labels[kept])
    spacing = _spacing(G, task.centroids[kept])
    return Outcome(task.rows, labels, pieces[node], scopes, support[node], decisive, metric, spacing, verdict)


def _improve(
    task: Task,
    proposal: Proposal,
    labels: np.ndarray,
    pieces: np.ndarray,
    demands: Demands,
    random: np.random.Generator,
) -> tuple[np.ndarray, str | None]:
    """Apply users' pairs and then, if it is due, the refiner. Also returns the guard's verdict."""
    pairs, settings = demands.pairs, task.settings
    if len(pairs):
        labels = apply_pairs(labels, pieces, proposal.graph, proposal.space, pairs, demands.confirmed)
    if not task.refining:
        return labels, None
    weighted = Pairs(pairs[:, :2], pairs[:, 2].astype(float))
    refined, verdict = refine(settings.refiner, proposal, labels, weighted, random, guard=settings.guard)
    return np.where(demands.confirmed == NONE, refined, labels), verdict


def _piece_count(labels: np.ndarray, *, has_pairs: bool) -> int:
    """Pieces are finer once users give pairs, to leave something to ask about."""
    clusters, finer = int(labels.max()) + 1, 3 if has_pairs else 1
    return max(finer * clusters, min(finer * _PIECES, len(labels) // NEIGHBOURS))


def _group_few(G: np.ndarray, n_clusters: int | None) -> np.ndarray:
    """Too few or too alike for a graph: each row joins the first that is within 60 degrees of it."""
    if len(G) >= _FEWEST_FOR_A_GRAPH:
        return np.zeros(len(G), np.int64)
    first = (squared_distances(G, G) <= (SAME_PICTURE if n_clusters else 1)).argmax(axis=1)
    return np.minimum(compact(first[first]), (n_clusters or len(G)) - 1)


def _scopes(space: np.ndarray, labels: np.ndarray, pieces: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    earlier = np.zeros(len(labels), np.int64)
    np.maximum.at(earlier, pairs[:, :2], pairs[:, 3:])
    overruled = (labels[pairs[:, 0]] == labels[pairs[:, 1]]) != (pairs[:, 2] > 0)
    earlier[pairs[overruled, :2]] = OVERRULED
    return assign_scopes(space, compact(labels), pieces, earlier)


def _support(proposal: Proposal, labels: np.ndarray) -> np.ndarray:
    votes = proposal.graph @ members(labels).T
    return votes[np.arange(len(labels)), labels] / votes.sum(axis=1)


def _spacing(exemplars: np.ndarray, centroids: np.ndarray) -> float:
    if len(exemplars) < 2:
        return 0.5
    sample = evenly(len(exemplars))
    distances = squared_distances(exemplars[sample], centroids)
    distances[np.arange(len(sample)), sample] = np.inf
    return max(float(np.quantile(distances.min(axis=1), 0.95)), 10 * SAME_PICTURE)
