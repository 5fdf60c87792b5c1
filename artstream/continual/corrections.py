"""The record of corrections, and what follows from them by logic alone.

A correction joins or parts nodes. A node is a stream row, numbered from 0, or a cluster, numbered from -1 downwards.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from artstream.errors import Contradiction


def node_of(cluster: int) -> int:
    """A cluster's node, and also a cluster node's cluster."""
    return -1 - cluster


@dataclass
class Correction:
    number: int
    verb: str
    ends: list[int]
    """Two nodes; one for `name`."""
    seen: int
    """How many rows had arrived."""
    name: str | None = None
    standings: list[int] = field(default_factory=list)
    """What each row stood for when it was linked or separated."""
    confirmed: list[list[int]] = field(default_factory=list)
    """For each cluster that it mentions: the id, then the memory's rows in that cluster."""
    before: list[list[int]] = field(default_factory=list)
    """The rows that it moved, each with the cluster that it left."""

    @property
    def joins(self) -> bool:
        return self.verb in ("link", "move", "merge")

    def describe(self, item: Callable[[int], str] = "row {}".format) -> str:
        ends = [item(node) if node >= 0 else f"cluster {node_of(node)}" for node in self.ends]
        word = {"move": "to", "reject": "from", "split": "from", "separate": "from"}.get(self.verb, "with")
        return (
            f"{self.verb} {ends[0]} {self.name!r}" if self.verb == "name" else f"{self.verb} {ends[0]} {word} {ends[1]}"
        )


class Closure:
    """Nodes that must share a cluster form a group; groups may be barred from each other."""

    def __init__(self, corrections: list[Correction]) -> None:
        self.groups: dict[int, list[int]] = {}
        self._root: dict[int, int] = {}
        self._bars: dict[int, dict[int, Correction]] = defaultdict(dict)
        self._joins: dict[int, list[Correction]] = defaultdict(list)
        for correction in corrections:
            self.add(correction)

    def root(self, node: int) -> int:
        return self._root.get(node, node)

    def group(self, node: int) -> list[int]:
        return self.groups.get(self.root(node), [node])

    def rows(self, node: int) -> list[int]:
        return [member for member in self.group(node) if member >= 0]

    def home(self, node: int) -> int | None:
        """A cluster node in this node's group."""
        lowest = min(self.group(node))
        return lowest if lowest < 0 else None

    def barred(self, node: int) -> Iterator[int]:
        """The roots of the groups that this node's must not meet."""
        return iter(self._bars.get(self.root(node), ()))

    def settled(self, a: int, b: int) -> bool:
        """Whether it already follows that two nodes are together, or apart."""
        return self.root(a) == self.root(b) or self.root(b) in self._bars.get(self.root(a), ())

    def add(self, correction: Correction) -> None:
        if correction.verb == "name":
            return
        for node in correction.ends:
            if node not in self._root:
                self._root[node], self.groups[node] = node, [node]
        a, b = sorted(map(self.root, correction.ends), key=lambda root: -len(self.groups[root]))
        if not correction.joins:
            self._bars[a][b] = self._bars[b][a] = correction
            return
        for node in correction.ends:
            self._joins[node].append(correction)
        if a != b:
            self._root.update(dict.fromkeys(self.groups[b], a))
            self.groups[a] += self.groups.pop(b)
            for other, reason in self._bars.pop(b, {}).items():
                del self._bars[other][b]
                self._bars[a][other] = self._bars[other][a] = reason

    def check(self, correction: Correction, item: Callable[[int], str]) -> None:
        """Raise if the correction cannot hold together with those already added."""
        a, b = correction.ends
        chain: list[Correction] | None = None
        if not correction.joins:
            chain = self._path(a, b) if self.root(a) == self.root(b) else None
        elif bar := self._bars.get(self.root(a), {}).get(self.root(b)):
            near, far = sorted(bar.ends, key=lambda node: self.root(node) != self.root(a))
            chain = [*self._path(a, near), bar, *self._path(far, b)]
        elif correction.verb != "merge" and self.root(a) != self.root(b):
            routes = [[self._path(end, home) for home in self.group(end) if home < 0] for end in (a, b)]
            if all(routes):  # each is already held in a cluster of its own
                chain = [step for paths in routes for step in min(paths, key=len)]
        if chain is not None:
            refuse(correction, chain, item)

    def _path(self, start: int, goal: int) -> list[Correction]:
        """The shortest chain of joining corrections between two nodes of one group."""
        paths: dict[int, list[Correction]] = {start: []}
        queue = deque([start])
        while goal not in paths:
            node = queue.popleft()
            for correction in self._joins[node]:
                for other in correction.ends:
                    if other not in paths:
                        paths[other] = [*paths[node], correction]
                        queue.append(other)
        return paths[goal]


def refuse(correction: Correction, chain: list[Correction], item: Callable[[int], str]) -> None:
    steps = "".join(f"\n  {earlier.number}: {earlier.describe(item)}" for earlier in chain)
    raise Contradiction(
        f"Cannot {correction.describe(item)}: that contradicts these corrections. Undo one first.{steps}"
    )
