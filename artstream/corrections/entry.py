"""One entry of the log of corrections."""

from collections.abc import Callable
from dataclasses import dataclass

type ItemNamer = Callable[[int], str]
"""Words an item, given by its number, for a message."""

_PREPOSITIONS = {"move": "to", "reject": "from", "split": "from", "separate": "from", "link": "with", "merge": "with"}


@dataclass(frozen=True, slots=True)
class Correction:
    """What a user said. Its effects are computed from the log, and are not recorded in it.

    verb             items   clusters
    name, confirm            the cluster
    merge                    the one whose id stays, and the one that joins it
    split                    the cluster; if that came of a merge, also the id that had joined it
    move, reject     one     the cluster that the item is in from now on, or stays out of
    link, separate   two
    """

    number: int
    call: int
    """The number of the first correction that was given in the same call."""
    verb: str
    seen: int
    """How many rows had arrived."""
    items: tuple[int, ...] = ()
    rows: tuple[int, ...] = ()
    """The row of each item's present content. It changes when a picture is edited, and is negative if that is lost."""
    clusters: tuple[int, ...] = ()
    name: str | None = None
    created: int | None = None
    """The id of the part that a split takes off."""
    anchors: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    """For a split, rows of the part that stays and of the part that leaves."""
    scopes: tuple[int, ...] = ()
    """For a pair, the `questions.Scope` that each item had."""
    surprising: bool = False
    """For a pair, whether the model had said otherwise."""
    confirms: bool = False
    """Whether the clusters that it mentions keep the members that they have."""

    @property
    def reverses_merge(self) -> bool:
        return self.verb == "split" and len(self.clusters) == 2

    def describe(self, item_name: ItemNamer) -> str:
        if self.verb == "name":
            return f"name cluster {self.clusters[0]} {self.name!r}"
        if self.verb == "confirm":
            return f"confirm cluster {self.clusters[0]}"
        clusters = (self.created, self.clusters[0]) if self.verb == "split" else self.clusters
        first, second = *map(item_name, self.items), *(f"cluster {cluster}" for cluster in clusters)
        return f"{self.verb} {first} {_PREPOSITIONS[self.verb]} {second}"


def listed(corrections: list[Correction], item_name: ItemNamer) -> str:
    """A numbered line for each, to end a message."""
    return "".join(f"\n  {correction.number}: {correction.describe(item_name)}" for correction in corrections)
