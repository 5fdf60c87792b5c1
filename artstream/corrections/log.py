"""The log of corrections: its entries, the vectors that they speak of, and the constraints that follow."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from artstream.corrections.constraints import Conflict, Constraints
from artstream.corrections.entry import Correction, ItemNamer, listed
from artstream.errors import ArtstreamError, Contradiction


class Opened(NamedTuple):
    """A cluster that was opened for `row`, since the correction with that `number` left it no other."""

    number: int
    row: int


class Mention(NamedTuple):
    """When a cluster was last mentioned: by which correction, and after how many rows."""

    number: int
    seen: int


class CorrectionLog:
    """`made` counts the entries ever added, and `revision` every change. `vectors` are grid vectors by row.

    An entry that has come to conflict with earlier ones, as when an edit makes two separated pictures exact copies, is
    `suspended`: it stays in the log, and demands nothing.
    """

    def __init__(
        self,
        entries: Iterable[Correction] = (),
        vectors: dict[int, np.ndarray] | None = None,
        opened: dict[int, Opened] | None = None,
        made: int = 0,
        revision: int = 0,
    ) -> None:
        self.entries = {entry.number: entry for entry in entries}
        self.vectors, self.opened, self.made, self.revision = vectors or {}, opened or {}, made, revision
        self.constraints, self.suspended = _constraints_of(self.entries.values())

    def in_force(self) -> list[Correction]:
        """The entries that are neither replaced nor suspended, oldest first."""
        void = self.constraints.replaced.keys() | self.suspended.keys()
        return [entry for number, entry in self.entries.items() if number not in void]

    def pairs(self) -> list[Correction]:
        """The links and separations in force. A link between exact copies says nothing, and is left out."""
        return [entry for entry in self.in_force() if len(set(entry.rows)) == 2]

    def latest_by_row(self) -> dict[int, int]:
        """For each corrected row, the number of the latest entry that names it."""
        return {row: number for number, entry in self.entries.items() for row in entry.rows}

    def mentions(self, *, confirming: bool = False) -> dict[int, Mention]:
        """The clusters that entries mention, or confirm. A replaced entry counts, since an undo may bring it back."""
        return {
            cluster: Mention(entry.number, entry.seen)
            for entry in self.entries.values()
            if entry.confirms or not confirming
            for cluster in (*entry.clusters, entry.created)
            if cluster is not None
        }

    def creators(self) -> dict[int, int]:
        """The cluster ids that exist because of a correction, each with its number."""
        split_off = {entry.created: number for number, entry in self.entries.items() if entry.created is not None}
        return split_off | {cluster: opened.number for cluster, opened in self.opened.items()}

    def add(self, entry: Correction, vectors: dict[int, np.ndarray], item_name: ItemNamer) -> None:
        """`vectors` are those of its rows and anchors. Raises `Contradiction`, and then changes nothing."""
        try:
            self.constraints.add(entry)
        except Conflict as conflict:
            raise _contradiction(entry.describe(item_name), conflict.chain, item_name) from None
        self.entries[entry.number] = entry
        self.vectors.update(vectors)
        self.made, self.revision = entry.number, self.revision + 1

    def open_cluster(self, cluster: int, opened: Opened) -> None:
        self.opened[cluster] = opened
        self.revision += 1

    def withdraw(self, numbers: Collection[int], item_name: ItemNamer) -> None:
        """Remove entries, with the clusters opened for them. What they had replaced is in force again."""
        for number in numbers:
            if number not in self.entries:
                raise ArtstreamError(f"There is no correction {number}.")
        leaving, action = set(numbers), f"undo correction {', '.join(map(str, sorted(numbers)[:5]))}"
        staying = [entry for number, entry in self.entries.items() if number not in leaving]
        if dependants := self._dependants(leaving, staying):
            lines = listed(dependants, item_name)
            raise Contradiction(f"Cannot {action}: these later corrections build on it. Undo them first.{lines}")
        constraints, suspended = _constraints_of(staying)
        for number in suspended.keys() - self.suspended.keys():
            raise _contradiction(action, [*suspended[number], self.entries[number]], item_name)
        self.entries = {entry.number: entry for entry in staying}
        self.opened = {cluster: opened for cluster, opened in self.opened.items() if opened.number not in leaving}
        self.constraints, self.suspended, self.revision = constraints, suspended, self.revision + 1

    def _dependants(self, leaving: set[int], staying: list[Correction]) -> list[Correction]:
        """The entries that mention a cluster which those leaving created, or that reverse one of their merges."""
        created = {cluster for cluster, number in self.creators().items() if number in leaving}
        reversing = {self.constraints.replaced.get(n) for n in leaving if self.entries[n].verb == "merge"}
        return [entry for entry in staying if created.intersection(entry.clusters) or entry.number in reversing]


def _constraints_of(entries: Iterable[Correction]) -> tuple[Constraints, dict[int, list[Correction]]]:
    """Also gives each entry that could not be added, by number, with the entries that it conflicts with."""
    constraints, suspended = Constraints(), {}
    for entry in entries:
        try:
            constraints.add(entry)
        except Conflict as conflict:
            suspended[entry.number] = conflict.chain
    return constraints, suspended


def _contradiction(action: str, chain: list[Correction], item_name: ItemNamer) -> Contradiction:
    return Contradiction(
        f"Cannot {action}: that contradicts these corrections. Undo one first.{listed(chain, item_name)}"
    )
