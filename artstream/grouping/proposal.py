"""From a matrix of unit vectors to proposed clusters: the graph method, whole."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from artstream.grouping.metric import discriminate
from artstream.grouping.neighbours import neighbour_graph, usual_reach
from artstream.grouping.resolutions import ResolutionSweep, silhouette
from artstream.grouping.runs import find_runs, partners_in_run
from artstream.numeric.arrays import crosstab, means, unit

_GENTLE, _FIRM = 0.7, 2.0  # how far rows are drawn towards the mean of their run
_MANY = 30
_COHERENT = 0.72  # the chance that two rows of a run share a cluster, above which a run is taken for one kind


@dataclass
class Proposal:
    centred: np.ndarray
    """Unit rows about their mean, in which partitions are scored."""
    space: np.ndarray
    """Unit rows in the learned metric, in which the graph is built."""
    graph: sparse.csr_array
    sweep: ResolutionSweep
    labels: np.ndarray
    categories: Callable[[], np.ndarray] | None = None
    """Finds each row's nearest category, where rows come from a stream."""


def propose(
    X: np.ndarray,
    axes: np.ndarray,
    random: np.random.Generator,
    *,
    n_clusters: int | None = None,
    granularity: float = 1.0,
    ordered: bool = False,
) -> Proposal:
    """Group centred rows. `ordered` says that they stand in order of arrival, and that the order is evidence."""
    reduced = X @ axes
    proposal = _group_by_runs(unit(X), reduced, random) if ordered else _group(unit(X), discriminate(reduced), random)
    if _is_noise(X, reduced[:, 0]) and silhouette(proposal.centred, proposal.labels) < 0.3:
        proposal.labels = np.zeros(len(X), np.int64)
    if n_clusters is None and granularity != 1:
        n_clusters = max(1, round(granularity * (proposal.labels.max() + 1)))
    if n_clusters is not None:
        proposal.labels = proposal.sweep.with_size(n_clusters).labels
    return proposal


def _is_noise(X: np.ndarray, longest: np.ndarray) -> bool:
    """Whether the longest axis is no longer than chance makes it in a round cloud (the Marchenko-Pastur edge)."""
    n, d = X.shape
    return bool(longest.var() < 1.1 * (1 + np.sqrt(d / (n - 1))) ** 2 * X.var(axis=0).mean())


def _group(centred: np.ndarray, space: np.ndarray, random: np.random.Generator, k: int | None = None) -> Proposal:
    """Where clusters prove many and small, neighbourhoods spill over them, so it starts again with fewer neighbours."""
    graph = neighbour_graph(space, k)
    sweep = ResolutionSweep(centred, graph, random)
    labels = sweep.best().labels
    typical = np.median(np.bincount(labels)[labels])
    if k is None and labels.max() >= _MANY and typical < 1.3 * usual_reach(len(labels)):
        return _group(centred, space, random, max(4, int(0.55 * typical)))
    return Proposal(centred, space, graph, sweep, labels)


def _group_by_runs(centred: np.ndarray, reduced: np.ndarray, random: np.random.Generator) -> Proposal:
    """Draw rows towards their run: gently at first, and firmly if runs then prove to be of one kind each."""
    space, runs = discriminate(reduced), find_runs(centred)

    def drawn(rows: np.ndarray, pull: float) -> np.ndarray:
        return unit(rows + pull * means(rows, runs)[runs])

    sizes = np.bincount(runs)
    explained = sizes @ (means(centred, runs) ** 2).sum(axis=1) / len(runs)
    if explained < 0.02 + 3 * len(sizes) / len(runs):  # the order says nothing
        return _group(centred, space, random)
    proposal = _group(drawn(centred, _GENTLE), drawn(space, _GENTLE), random)
    if ((crosstab(runs, proposal.labels) ** 2).sum(axis=1) / sizes).sum() < _COHERENT * len(runs):
        return proposal
    space = discriminate(reduced, partners_in_run(runs, 8, random))
    return _group(drawn(centred, _FIRM), drawn(space, _FIRM), random)


def sample_labels(codes: np.ndarray, n_clusters: int, random: np.random.Generator, most: int = 16384) -> np.ndarray:
    """Graph clusters for a bounded sample of low-dimensional codes, and -1 for the other rows."""
    if n_clusters in (1, len(codes)):
        return np.arange(len(codes)) % n_clusters
    chosen = random.permutation(len(codes))[:most]
    centred = codes[chosen] - codes.mean(axis=0)
    sweep = ResolutionSweep(unit(centred), neighbour_graph(discriminate(centred)), random)
    labels = np.full(len(codes), -1)
    labels[chosen] = sweep.with_size(n_clusters).labels
    return labels
