"""Cluster ids: handed out once, and carried from each regrouping to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from artstream.batch.arrays import crosstab
from artstream.continual.memory import NONE


class Change(NamedTuple):
    kind: str
    """One of appear, merge, split and move."""
    cluster: int
    other: int | None = None
    """The cluster that it merged into, or that it split or took rows from."""


@dataclass
class Ids:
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
        self, old: np.ndarray, labels: np.ndarray, weights: np.ndarray, senior: set[int]
    ) -> tuple[np.ndarray, list[Change]]:
        """The id for each of `labels`, given the rows' `old` ids.

        An old id follows the greater part of its rows' weight. Where several meet, a `senior` one or else the heaviest
        lives on and the rest become aliases. A cluster that no id follows is new, and may name a parent.
        """
        names, codes = np.unique(old, return_inverse=True)
        table, counts = crosstab(codes, labels, weights), crosstab(codes, labels)
        heirs = np.where(names == NONE, NONE, table.argmax(axis=1))
        ids, changes = np.empty(table.shape[1], np.int64), []
        for label in range(len(ids)):
            claims = sorted(np.flatnonzero(heirs == label), key=lambda i: (names[i] not in senior, -table[i, label]))
            if claims:
                ids[label] = keeper = int(names[claims[0]])
                self.aliases.update((int(names[i]), keeper) for i in claims[1:])
                changes += [Change("merge", int(names[i]), keeper) for i in claims[1:]]
            else:
                ids[label] = cluster = self.new()
                parent = int(names[counts[:, label].argmax()])
                split = parent != NONE and 2 * counts[:, label].max() > counts[:, label].sum()
                changes.append(Change("split", cluster, parent) if split else Change("appear", cluster))
        return ids, changes
