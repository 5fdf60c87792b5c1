"""Keeping the clusters that corrections speak of through a regrouping.

A *cell* is the part of one piece that lies in one cluster.
"""

from typing import NamedTuple

import numpy as np

from artstream.grouping.neighbours import NEIGHBOURS
from artstream.numeric.arrays import NONE, compact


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
        is_confirmed = cluster in demands.confirmed
        own = (demands.confirmed if is_confirmed else demands.mentioned) == cluster
        if own.any():
            weights = np.bincount(labels[own], demands.weights[own])
            claims.append((is_confirmed, weights.max(), cluster, int(weights.argmax()), own))
    for _, _, cluster, label, own in sorted(claims, key=lambda claim: claim[:3], reverse=True):
        inside = labels == label
        own = own & inside
        if label in taken and own.any():
            voters = inside & (rows < demands.mentioned_at[cluster])
            voters = voters if (own & voters).any() else inside
            in_own_leaf = _share(leaves, own & voters, voters) > 0.5
            leaving = np.where(voters, own, in_own_leaf & (own | (inside & ~decisive)))
            labels[leaving] = label = labels.max() + 1
        taken.add(label)
        decisive |= own & (labels == label)
    return compact(labels), decisive


def _share(groups: np.ndarray, votes: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """For each row, the share of its group's voters that are marked in `votes`."""
    return (np.bincount(groups, votes) / np.maximum(np.bincount(groups, voters), 1))[groups]
