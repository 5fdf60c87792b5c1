"""From a matrix of unit vectors to proposed clusters: the graph method, whole."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from artstream.grouping.hierarchy import build_hierarchy, partition_into
from artstream.grouping.inertia import Earlier
from artstream.grouping.joining import measure_joins, score_joins
from artstream.grouping.metric import discriminate
from artstream.grouping.neighbours import NEIGHBOURS, close_count, nearest, neighbour_count, neighbour_graph
from artstream.grouping.runs import are_coherent, draw_together, find_runs, partners_in_run
from artstream.grouping.tree import Tree
from artstream.numeric.arrays import unit


@dataclass
class Proposal:
    centred: np.ndarray
    """Unit rows about their mean, in which partitions are scored."""
    space: np.ndarray
    """Unit rows in the learned metric, in which the graph is built."""
    graph: sparse.csr_array
    tree: Tree
    measures: np.ndarray
    """Of the tree's joins; see `joining`."""
    scores: np.ndarray
    """Of the joins, with inertia."""
    labels: np.ndarray


def propose(
    X: np.ndarray,
    axes: np.ndarray,
    random: np.random.Generator,
    *,
    n_clusters: int | None = None,
    granularity: float = 1.0,
    ordered: bool = False,
    earlier: Earlier | None = None,
) -> Proposal:
    """Group unit rows from which their mean has been taken, given their principal `axes`.

    `ordered` says that they stand in order of arrival, and that the order is evidence. Rows are then drawn towards the
    mean of their run: gently at first, and firmly if runs prove to be of one kind each.
    """
    reduced = X @ axes
    space, runs = discriminate(reduced), find_runs(unit(X)) if ordered else np.zeros(len(X), np.int64)
    if runs.any():
        proposal = group(*draw_together(X, space, runs, firmly=False), random, n_clusters, earlier)
        if are_coherent(runs, proposal.labels):
            space = discriminate(reduced, partners_in_run(runs, NEIGHBOURS // 2, random))
            proposal = group(*draw_together(X, space, runs, firmly=True), random, n_clusters, earlier)
    else:
        proposal = group(X, space, random, n_clusters, earlier)
    if n_clusters is None and len(X) <= NEIGHBOURS and _is_noise(X, reduced[:, 0]):
        proposal.labels = np.zeros(len(X), np.int64)
    elif n_clusters is None and granularity != 1:
        found = proposal.tree.best_cut(score_joins(proposal.measures)).max() + 1  # inertia would compound
        count = max(1, round(granularity * found))
        if count > proposal.tree.leaf_count:
            return group(X, proposal.space, random, count, earlier)
        proposal.labels = proposal.tree.cut_into(count, proposal.scores)
    return proposal


def _is_noise(X: np.ndarray, longest: np.ndarray) -> bool:
    """Whether the longest axis is no longer than chance makes it in a round cloud (the Marchenko-Pastur edge).

    It decides for streams so short that every row is near every other, where the graph says nothing.
    """
    n, d = X.shape
    return bool(longest.var() < (1 + np.sqrt(d / (n - 1))) ** 2 * X.var(axis=0).mean())


def group(
    X: np.ndarray,
    space: np.ndarray,
    random: np.random.Generator,
    count: int | None = None,
    earlier: Earlier | None = None,
) -> Proposal:
    """Clusters of two or more centred rows, by their neighbours in `space`: `count` of them, if that is given."""
    index, cosines = nearest(space, neighbour_count(len(X)))
    graph = neighbour_graph(index, cosines)
    steadied = earlier.weaken_cut_edges(graph) if earlier else graph
    given = partition_into(count, X, steadied, random) if count else None
    hierarchy = build_hierarchy(X, steadied, random, given)
    tree, measures = hierarchy.tree, measure_joins(hierarchy, X, index[:, : close_count(len(X))])
    scores = score_joins(measures) + (earlier.join_bias(tree) if earlier else 0)
    labels = tree.best_cut(scores) if given is None else given
    return Proposal(unit(X), space, graph, tree, measures, scores, labels)


def sample_labels(codes: np.ndarray, n_clusters: int, random: np.random.Generator, most: int = 16384) -> np.ndarray:
    """Graph clusters for a bounded sample of low-dimensional codes, and -1 for the other rows."""
    if n_clusters in (1, len(codes)):
        return np.arange(len(codes)) % n_clusters
    chosen = random.permutation(len(codes))[:most]
    centred = codes[chosen] - codes.mean(axis=0)
    labels = np.full(len(codes), -1)
    graph = neighbour_graph(*nearest(discriminate(centred), neighbour_count(len(chosen))))
    labels[chosen] = partition_into(n_clusters, centred, graph, random)
    return labels
