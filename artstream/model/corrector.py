"""The verbs of correction. Each checks first, adds an entry to the log, and leaves the model as it is."""

import unicodedata
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from artstream.corrections.entry import Correction, ItemNamer
from artstream.corrections.questions import Scope
from artstream.errors import ArtstreamError, Contradiction
from artstream.grouping.hierarchy import partition_into
from artstream.grouping.neighbours import nearest, neighbour_count, neighbour_graph
from artstream.model.engine import Engine, most_typical
from artstream.model.ids import Change
from artstream.numeric.arrays import NONE, uniform_hash, unit
from artstream.numeric.grid import SCALE

MAX_NAME = 200
_CONFIRMING = ("confirm", "merge", "split")  # a regrouping would reverse a merge or a split that did not confirm
_SPLIT_ANCHORS = 256  # for both sides together, in proportion to their sizes,
_LEAST_ANCHORS = 16  # but at least this many for a side that has them


class Subject(NamedTuple):
    """An item that is being corrected: its number, and the row of its content."""

    item: int
    row: int


class Corrector:
    """The corrections of one call. `fetch` gives a row's grid vector, and `item_name` words an item for messages."""

    def __init__(self, engine: Engine, fetch: Callable[[int], np.ndarray], item_name: ItemNamer) -> None:
        self._engine, self._fetch, self._item_name = engine, fetch, item_name
        self._call = engine.log.made + 1
        self._known_clusters: set[int] = set()

    def link(self, a: Subject, b: Subject) -> Correction:
        return self._pair("link", a, b)

    def separate(self, a: Subject, b: Subject) -> Correction:
        if a.row == b.row:
            raise Contradiction(f"Cannot separate {self._item_name(a.item)} from itself, or from an exact copy.")
        return self._pair("separate", a, b)

    def move(self, subject: Subject, cluster: int) -> Correction:
        return self._add("move", [subject], clusters=(self._existing(cluster),))

    def reject(self, subject: Subject, cluster: int) -> Correction:
        """`cluster` is the one that the user saw the item in."""
        if cluster == NONE:
            raise ArtstreamError(f"Cannot reject {self._item_name(subject.item)}: it is in no cluster.")
        return self._add("reject", [subject], clusters=(self._engine.resolve(cluster),))

    def name(self, cluster: int, name: str) -> Correction:
        cluster, name = self._existing(cluster), name.strip()
        if not 0 < len(name) <= MAX_NAME or any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in name):
            raise ArtstreamError(f"A name must be 1 to {MAX_NAME} characters of text on one line.")
        for other, taken in self._engine.log.constraints.names().items():
            if other != cluster and taken.casefold() == name.casefold():
                raise ArtstreamError(
                    f"Cluster {other} is already called {taken!r}; merge the two, or pick another name."
                )
        return self._add("name", [], clusters=(cluster,), name=name)

    def confirm(self, cluster: int) -> Correction:
        return self._add("confirm", [], clusters=(self._existing(cluster),))

    def merge(self, keep: int, drop: int) -> Correction:
        keep, drop = self._existing(keep), self._existing(drop)
        if keep == drop:
            raise ArtstreamError(f"These are already one cluster, {keep}.")
        examples = self._engine.examples(drop)
        correction = self._add("merge", [], clusters=(keep, drop))
        self._engine.announce(Change("merge", drop, keep), examples)
        return correction

    def split(self, cluster: int) -> Correction:
        """Take off what was last merged into a cluster, or else the smaller side of its weakest cut."""
        engine, cluster = self._engine, self._existing(cluster)
        if merge := engine.log.constraints.latest_merge(cluster):
            correction = self._add("split", [], clusters=(cluster, merge.clusters[1]), created=engine.ids.count)
            engine.announce(Change("split", engine.new_id(), cluster))
            return correction
        rows, G = self._members(cluster)
        X = (G - G.mean(axis=0)) / SCALE
        graph = neighbour_graph(*nearest(unit(X), neighbour_count(len(X))))
        sides = partition_into(2, X, graph, np.random.default_rng(engine.model.seen))
        leaving = sides != np.bincount(sides).argmax()
        anchors = tuple(_sample(rows[side], len(rows)) for side in (~leaving, leaving))
        correction = self._add("split", [], clusters=(cluster,), created=engine.ids.count, anchors=anchors)
        part = engine.new_id()
        labels = engine.labeller().label(G, rows.tolist()).cluster
        if not {cluster, part} <= set(labels.tolist()):
            raise ArtstreamError(f"Cluster {cluster} cannot be split: earlier corrections hold its items together.")
        engine.announce(Change("split", part, cluster), most_typical(rows[labels == part], G[labels == part]))
        return correction

    def undo(self, numbers: Collection[int] | None = None) -> list[Correction]:
        """Withdraw corrections: by default, those of the latest call. An id that a split made then names its parent."""
        engine, log = self._engine, self._engine.log
        if numbers is None:
            if not log.entries:
                raise ArtstreamError("There is no correction to undo.")
            latest_call = log.entries[max(log.entries)].call
            numbers = [number for number, entry in log.entries.items() if entry.call == latest_call]
        entries = dict(log.entries)
        log.withdraw(numbers, self._item_name)
        self._known_clusters = set()
        withdrawn = [entries[number] for number in numbers]
        for entry in sorted(withdrawn, key=lambda entry: -entry.number):
            if entry.created is not None:
                engine.ids.aliases[entry.created] = entry.clusters[0]
                engine.announce(Change("merge", entry.created, entry.clusters[0]), list(entry.anchors[1]))
            elif entry.verb == "merge" and engine.resolve(entry.clusters[1]) == entry.clusters[1]:
                engine.announce(Change("split", entry.clusters[1], entry.clusters[0]))
        return withdrawn

    def _pair(self, verb: str, a: Subject, b: Subject) -> Correction:
        table, places = self._engine.model.memory.table, self._engine.model.memory.places([a.row, b.row])
        scopes = tuple(int(Scope.ITSELF if place == NONE else table["scope"][place]) for place in places)
        surprising = False
        if min(scopes) > Scope.ITSELF:
            first, second = map(self._engine.resolve, table["cluster"][places].tolist())
            surprising = (first == second) != (verb == "link")
        return self._add(verb, [a, b], scopes=scopes, surprising=surprising)

    def _add(self, verb: str, subjects: list[Subject], **details: Any) -> Correction:
        log, items, rows = self._engine.log, tuple(s.item for s in subjects), tuple(s.row for s in subjects)
        details["confirms"] = verb in _CONFIRMING
        entry = Correction(log.made + 1, self._call, verb, self._engine.model.seen, items, rows, **details)
        needed = (*rows, *entry.anchors[0], *entry.anchors[1])
        log.add(entry, {row: self._fetch(row) for row in needed if row not in log.vectors}, self._item_name)
        return entry

    def _existing(self, cluster: int) -> int:
        """The id that a cluster goes by. It exists if the model has it, or a correction made or mentions it."""
        engine = self._engine
        found = engine.resolve(cluster)
        if found not in self._known_clusters:
            self._known_clusters = {*engine.model.clusters(), *engine.log.opened, *engine.log.mentions()}
            if found not in self._known_clusters:
                raise ArtstreamError(f"There is no cluster {cluster}.")
        return found

    def _members(self, cluster: int) -> tuple[np.ndarray, np.ndarray]:
        """The exemplars in a cluster, with their vectors, but for those that corrections of items put there."""
        memory, labeller = self._engine.model.memory, self._engine.labeller()
        reading = labeller.read(memory.exemplars)
        shown = labeller.label(memory.exemplars, memory.table["row"].tolist(), reading).cluster
        own = (shown == cluster) & (labeller.map.assign(memory.exemplars, reading.best)[0] == cluster)
        G = memory.exemplars[own]
        if not len(G) or (G[0] == G).all():
            raise ArtstreamError(
                f"Cluster {cluster} cannot be split: it holds only one distinct item, or only corrected ones."
            )
        return memory.table["row"][own], G


def _sample(rows: np.ndarray, total: int) -> tuple[int, ...]:
    """One side's share of a split's anchors, in order of arrival."""
    count = max(_LEAST_ANCHORS, round(_SPLIT_ANCHORS * len(rows) / total))
    return tuple(np.sort(rows[np.argsort(uniform_hash(rows))[:count]]).tolist())
