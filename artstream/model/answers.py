"""Carrying links and separations over from the rows that they name to the groups around them, in a regrouping.

A *cell* is the part of one piece that lies in one cluster.
"""

import numpy as np
from scipy import sparse

from artstream.corrections.questions import Scope
from artstream.grouping.communities import agglomerate, contract
from artstream.numeric.arrays import NONE, best_of_each, compact, crosstab, members, unit

_LONE_WEIGHT = 0.45  # of a row that represents only itself
_UNLIKE, _ALIKE = 0.25, 0.65  # cosines between pieces
_ONE_ANSWER, _DOUBTED_WEIGHT = 1.5, 0.25  # evidence under the first is scaled by the second if the cosine denies it
_MUST_JOIN, _MUST_PART = 0.9, -0.5  # summed evidence
_ONE_KIND = 2 / 3  # of the random links that would run between two groups if they were of one kind
_JOINING_SHARE = 0.25  # of its edges, which a piece that was cut loose must have into another cluster to join it
_BY_ANSWER, _WITHIN_CLUSTER = 10, 2  # added to linkage scores, so that such joins come first and second


def apply_pairs(
    labels: np.ndarray,
    pieces: np.ndarray,
    graph: sparse.csr_array,
    space: np.ndarray,
    pairs: np.ndarray,
    confirmed: np.ndarray,
) -> np.ndarray:
    """Assemble the cells again so that they respect `pairs`: rows of (a, b, sign, a's scope, b's scope).

    Cells first join where pairs say so. The rest then join by their edges, within their cluster, unless a pair parts
    them. Each cluster has a seed cell, and only pairs can bring two seeds together.
    """
    cells = compact(labels, pieces)
    count = int(cells.max()) + 1
    owner = labels[np.unique(cells, return_index=True)[1]]
    pair_weights = np.where(pairs[:, 3:] == Scope.ITSELF, _LONE_WEIGHT, 1.0).prod(axis=1)
    evidence, lone_links = np.zeros((2, count, count))
    for ends in ((cells[pairs[:, 0]], cells[pairs[:, 1]]), (cells[pairs[:, 1]], cells[pairs[:, 0]])):
        np.add.at(evidence, ends, pairs[:, 2] * pair_weights)
        np.add.at(lone_links, ends, (pairs[:, 2] > 0) * (pair_weights < 1) * pair_weights)
    sums = members(cells) @ space
    likeness = unit(sums) @ unit(sums).T
    denied = np.where(evidence > 0, likeness < _UNLIKE, likeness > _ALIKE)
    evidence[(np.abs(evidence) < _ONE_ANSWER) & denied] *= _DOUBTED_WEIGHT

    centrality = (sums * unit(members(labels) @ space)[owner]).sum(axis=1)
    centrality[cells[pairs[:, :2][pairs[:, 3:] == Scope.CLUSTER]]] += len(labels)
    seeds = np.isin(np.arange(count), best_of_each(owner, centrality))
    fixed = seeds & (crosstab(labels, (confirmed != NONE).astype(int))[:, 1:].sum(axis=1) > 0)[owner]
    edges, same_cluster = contract(graph, cells).toarray(), owner[:, None] == owner
    stack = np.stack([evidence, lone_links, edges, same_cluster, np.outer(seeds, seeds), np.outer(fixed, fixed)])
    return agglomerate(stack, _linkage)[cells]


def _linkage(stack: np.ndarray) -> np.ndarray:
    evidence, lone_links, edges, same_cluster, both_seeds, both_confirmed = stack
    volumes = edges.sum(axis=1) + 1e-9
    outside = volumes - edges.diagonal()
    allowed = (both_seeds == 0) & (evidence > _MUST_PART)
    within = np.where(allowed & (same_cluster > 0), _WITHIN_CLUSTER + edges / np.minimum.outer(outside, outside), 0)
    across = np.where(allowed, edges / np.minimum.outer(volumes, volumes) - _JOINING_SHARE, 0)
    # Many true links are sure to catch some misplaced rows, so only their excess over that says to join.
    ends = lone_links.sum(axis=1) + 1e-9
    by_chance = np.minimum(_ONE_KIND * np.outer(ends, ends) / np.add.outer(ends, ends), lone_links)
    demanded = (evidence - by_chance >= _MUST_JOIN) & (both_confirmed == 0)
    return np.where(demanded, _BY_ANSWER + evidence, np.maximum(within, across))
