"""One regrouping: a pure function from a copy of the memory to new labels, so that it can run in the background."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from artstream.batch.arrays import compact, nearest_row, unit
from artstream.batch.duplicates import thin
from artstream.batch.metric import axes_for
from artstream.batch.pairs import Pairs
from artstream.batch.proposal import Proposal, propose
from artstream.batch.refinement import refine
from artstream.continual.grid import SCALE, gaps
from artstream.continual.memory import NONE
from artstream.continual.questions import standings
from artstream.continual.readout import Lens
from artstream.continual.settings import Settings
from artstream.continual.steering import hold, steer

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
    answers: np.ndarray
    """Links and separations, as `steer` takes them."""
    confirmed: np.ndarray
    witnessed: dict[int, int]
    """For each confirmed cluster, how many rows had arrived when it was."""
    centroids: np.ndarray
    """Of the categories."""


@dataclass
class Outcome:
    rows: np.ndarray
    labels: np.ndarray
    pieces: np.ndarray
    standings: np.ndarray
    redundant: np.ndarray
    """Near-duplicates, which the memory can best spare."""
    lens: Lens
    spacing: float
    """The squared distance to its nearest neighbour that few rows exceed."""
    verdict: str | None
    """What became of the refiner's result, if it ran."""


def regroup(task: Task) -> Outcome:
    settings, n = task.settings, len(task.rows)
    random = np.random.default_rng([settings.random_state, task.seen])
    stand_ins = thin((task.vectors - task.vectors.mean(axis=0)) / SCALE)
    spoken = np.unique(task.answers[:, :2])
    stand_ins[spoken] = spoken
    kept, node = np.unique(stand_ins, return_inverse=True)
    G, X, confirmed = task.vectors[kept], task.blended[kept] / SCALE, task.confirmed[kept]
    X -= X.mean(axis=0)
    axes = axes_for(X)
    answers = np.hstack([node[task.answers[:, :2]], task.answers[:, 2:]])

    proposal, space = None, unit(X)
    if len(X) < 4 or (X**2).sum(axis=1).mean() < _ONE_THING:
        labels = pieces = _group_few(G, settings.n_clusters)
    else:
        options: dict[str, Any] = {"n_clusters": settings.n_clusters, "granularity": settings.granularity}
        proposal = propose(X, axes, random, ordered=settings.continuity, **options)
        labels, space = proposal.labels, proposal.space
        pieces = proposal.ladder.pieces(_piece_count(proposal, len(answers)))
    if task.witnessed:
        arrival = task.rows[kept]
        labels = hold(labels, pieces, confirmed, {cluster: arrival < seen for cluster, seen in task.witnessed.items()})
    verdict = None
    if proposal is not None:
        if len(answers):
            labels = steer(labels, pieces, proposal.graph, space, answers, confirmed)
        if task.refining:
            proposal.categories = partial(nearest_row, G, task.centroids) if len(task.centroids) else None
            pairs = Pairs(answers[:, :2], answers[:, 2].astype(float))
            refined, verdict = refine(settings.refiner, proposal, labels, pairs, random, guard=settings.guard)
            labels = np.where(confirmed == NONE, refined, labels)

    earlier = np.zeros(len(X), np.int64)
    np.maximum.at(earlier, answers[:, :2], answers[:, 3:])
    overruled = (labels[answers[:, 0]] == labels[answers[:, 1]]) != (answers[:, 2] > 0)
    earlier[answers[overruled, :2]] = -1
    labels, standing = compact(labels), np.zeros(n, np.int64)
    standing[kept] = standings(space, labels, pieces, earlier)
    lens = Lens.fit(G, compact(labels, pieces), axes)
    return Outcome(
        task.rows, labels[node], pieces[node], standing, stand_ins != np.arange(n), lens, _spacing(G), verdict
    )


def _piece_count(proposal: Proposal, answers: int) -> int:
    """Pieces are finer once answers come in, to leave something to ask about."""
    clusters = int(proposal.labels.max()) + 1
    each, least = (3, 128) if answers else (2, 48)
    return max(each * clusters, min(least, len(proposal.labels) // 16))


def _group_few(G: np.ndarray, n_clusters: int | None) -> np.ndarray:
    """Too few or too alike for a graph: each row joins the first that it resembles."""
    if len(G) > 3:
        return np.zeros(len(G), np.int64)
    first = (gaps(G, G) <= (_ONE_THING if n_clusters else 2 - 2 * _ALIKE)).argmax(axis=1)
    return np.minimum(compact(first[first]), (n_clusters or len(G)) - 1)


def _spacing(G: np.ndarray) -> float:
    if len(G) < 2:
        return 0.5
    distances = np.partition(gaps(G[:: 1 + len(G) // 256], G), 1, axis=1)[:, 1]
    return max(float(np.quantile(distances, 0.95)), 10 * _ONE_THING)
