"""Carrying corrections over from the rows that they name to the groups around them, during a regrouping.

A *cell* is the part of one piece that lies in one cluster.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from artstream.corrections.questions import Scope
from artstream.grouping.communities import agglomerate, contract
from artstream.grouping.neighbours import NEIGHBOURS
from artstream.numeric.arrays import NONE, best_of_each, compact, crosstab, members, unit

_LONE_WEIGHT = 0.45  # of a row that represents only itself
_UNLIKE, _ALIKE = 0.25, 0.65  # cosines between pieces
_ONE_ANSWER, _DOUBTED_WEIGHT = 1.5, 0.25  # evidence under the first is scaled by the second if the cosine denies it
_MUST_JOIN, _MUST_PART = 0.9, -0.5  # summed evidence
_JOINING_SHARE = 0.25  # of its edges, which a piece that was cut loose must have into another cluster to join it
_BY_ANSWER, _WITHIN_CLUSTER = 10, 2  # added to linkage scores, so that such joins come first and second


class Demands(NamedTuple):
    """What the log of corrections asks of a regrouping. `confirmed`, `mentioned` and `weights` run over categories."""

    pairs: np.ndarray
    """Links and separations: rows of (a, b, sign, a's scope, b's scope)."""
    confirmed: np.ndarray
    """The cluster that a user confirmed it in, or NONE."""
    confirmed_at: dict[int, int]
    """For each confirmed cluster, how many rows had arrived when it was."""
    mentioned: np.ndarray
    """Its present cluster if any correction mentions that, or NONE."""
    mentioned_at: dict[int, int]
    weights: np.ndarray
    """Of its say in where its cluster's id goes."""

    @classmethod
    def none(cls, count: int) -> Demands:
        return cls(np.empty((0, 5), np.int64), np.full(count, NONE), {}, np.full(count, NONE), {}, np.ones(count))

    def at(self, places: np.ndarray, ends: np.ndarray) -> Demands:
        """For these categories, with new numbers for the ends of the pairs."""
        return self._replace(
            pairs=np.hstack([ends, self.pairs[:, 2:]]),
            confirmed=self.confirmed[places],
            mentioned=self.mentioned[places],
            weights=self.weights[places],
        )


def keep_confirmed(labels: np.ndarray, pieces: np.ndarray, rows: np.ndarray, demands: Demands) -> np.ndarray:
    """Keep each confirmed cluster whole and apart, and let it take in the later rows that group with it.

    The rows that had arrived when it was confirmed vote, for or against: each cell follows the majority of its own
    voters, and a cell with none follows that of its cluster. A stray few do not make a cluster follow.
    """
    result, cells, best_share = labels.copy(), compact(labels, pieces), np.zeros(len(labels))
    for cluster, seen in demands.confirmed_at.items():
        own, voters = demands.confirmed == cluster, rows < seen
        significant = (np.bincount(labels, own) >= np.clip(own.sum() / NEIGHBOURS, 1, NEIGHBOURS))[labels]
        share = np.where(np.bincount(cells, voters)[cells] > 0, _share(cells, own, voters), _share(labels, own, voters))
        taken = significant & (share >= 0.5) & (share > best_share) & ~voters
        result[taken], best_share[taken] = len(labels) + cluster, share[taken]
    return compact(np.where(demands.confirmed == NONE, result, len(labels) + demands.confirmed))


def keep_apart(
    labels: np.ndarray, leaves: np.ndarray, rows: np.ndarray, demands: Demands
) -> tuple[np.ndarray, np.ndarray]:
    """Give each cluster that a correction mentions a label of its own. Also marks the rows that its id is to follow.

    An id goes where most of its weight is. If another has gone there, it takes out the rows that it had when it was
    mentioned, with the later rows of the leaves in which those are most of the rows of that time. So it keeps what the
    user saw in it, and a name given to a handful of rows does not claim half of their kind.
    """
    labels, decisive, taken, claims = labels.copy(), np.zeros(len(labels), bool), set(), []
    for cluster in demands.mentioned_at:
        if (is_confirmed := (own := demands.confirmed == cluster).any()) or (own := demands.mentioned == cluster).any():
            weights = np.bincount(labels[own], demands.weights[own])
            claims.append((is_confirmed, weights.max(), cluster, int(weights.argmax()), own))
    for _, _, cluster, label, own in sorted(claims, key=lambda claim: claim[:3], reverse=True):
        inside = labels == label
        own = own & inside
        if label in taken and own.any():
            voters = inside & (rows < demands.mentioned_at[cluster])
            voters = voters if (own & voters).any() else inside
            leaving = np.where(voters, own, inside & ~decisive & (_share(leaves, own & voters, voters) > 0.5))
            labels[leaving | (own & (_share(leaves, own & voters, voters) > 0.5))] = label = labels.max() + 1
        taken.add(label)
        decisive |= own & (labels == label)
    return compact(labels), decisive


def _share(groups: np.ndarray, votes: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """For each row, the share of its group's voters that are marked in `votes`."""
    return (np.bincount(groups, votes) / np.maximum(np.bincount(groups, voters), 1))[groups]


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
    evidence = np.zeros((count, count))
    np.add.at(evidence, (cells[pairs[:, 0]], cells[pairs[:, 1]]), pairs[:, 2] * pair_weights)
    evidence += evidence.T
    sums = members(cells) @ space
    likeness = unit(sums) @ unit(sums).T
    denied = np.where(evidence > 0, likeness < _UNLIKE, likeness > _ALIKE)
    evidence[(np.abs(evidence) < _ONE_ANSWER) & denied] *= _DOUBTED_WEIGHT

    centrality = (sums * unit(members(labels) @ space)[owner]).sum(axis=1)
    centrality[cells[pairs[:, :2][pairs[:, 3:] == Scope.CLUSTER]]] += len(labels)
    seeds = np.isin(np.arange(count), best_of_each(owner, centrality))
    fixed = seeds & (crosstab(labels, (confirmed != NONE).astype(int))[:, 1:].sum(axis=1) > 0)[owner]
    edges, same_cluster = contract(graph, cells).toarray(), owner[:, None] == owner
    stack = np.stack([evidence, edges, same_cluster, np.outer(seeds, seeds), np.outer(fixed, fixed)])
    return agglomerate(stack, _linkage)[cells]


def _linkage(stack: np.ndarray) -> np.ndarray:
    evidence, edges, same_cluster, both_seeds, both_confirmed = stack
    volumes = edges.sum(axis=1) + 1e-9
    outside = volumes - edges.diagonal()
    allowed = (both_seeds == 0) & (evidence > _MUST_PART)
    within = np.where(allowed & (same_cluster > 0), _WITHIN_CLUSTER + edges / np.minimum.outer(outside, outside), 0)
    across = np.where(allowed, edges / np.minimum.outer(volumes, volumes) - _JOINING_SHARE, 0)
    demanded = (evidence >= _MUST_JOIN) & (both_confirmed == 0)
    return np.where(demanded, _BY_ANSWER + evidence, np.maximum(within, across))
