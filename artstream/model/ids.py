"""Cluster ids: handed out once, and carried from each regrouping to the next."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from artstream.numeric.arrays import NONE, crosstab


class Change(NamedTuple):
    kind: str
    """One of appear, merge, split, move and undo."""
    cluster: int
    other: int | None = None
    """The cluster that it merged into, or that it split or took rows from."""


@dataclass
class Ids:
    """`count` ids have been handed out. `aliases` are for good; those of users' merges are in the log instead."""

    count: int = 0
    aliases: dict[int, int] = field(default_factory=dict)

    def new(self) -> int:
        self.count += 1
        return self.count - 1

    def resolve(self, cluster: int) -> int:
        while cluster in self.aliases:
            cluster = self.aliases[cluster]
        return cluster

    def match(
        self, old: np.ndarray, labels: np.ndarray, weights: np.ndarray, mentioned: Container[int]
    ) -> tuple[np.ndarray, list[Change]]:
        """The id for each of `labels`, given the rows' `old` ids.

        An old id follows the greater part of its rows' weight. Where several meet, one that a correction has
        `mentioned`, or else the heaviest, stays. The rest become aliases, unless they are mentioned too. A cluster that
        no id follows is new, and may name a parent.
        """
        names, codes = np.unique(old, return_inverse=True)
        table, counts = crosstab(codes, labels, weights), crosstab(codes, labels)
        successors = np.where(names == NONE, NONE, table.argmax(axis=1))
        ids, changes = np.empty(table.shape[1], np.int64), []
        for label in range(len(ids)):
            claims = sorted(
                np.flatnonzero(successors == label), key=lambda i: (names[i] not in mentioned, -table[i, label])
            )
            if claims:
                ids[label] = keeper = int(names[claims[0]])
                merged = [int(names[i]) for i in claims[1:] if names[i] not in mentioned]
                self.aliases.update(dict.fromkeys(merged, keeper))
                changes += [Change("merge", cluster, keeper) for cluster in merged]
            else:
                ids[label] = cluster = self.new()
                parent = int(names[counts[:, label].argmax()])
                split = parent != NONE and 2 * counts[:, label].max() > counts[:, label].sum()
                changes.append(Change("split", cluster, parent) if split else Change("appear", cluster))
        return ids, changes
