"""Corrections as people make them. Each verb checks first, changes nothing if it refuses, and shows at once."""

import unicodedata
from collections.abc import Callable

import numpy as np

from artstream.batch.arrays import compact, unit
from artstream.batch.grouping import Ladder
from artstream.batch.neighbours import neighbour_graph
from artstream.continual.corrections import Closure, Correction, node_of, refuse
from artstream.continual.enforcement import enforce
from artstream.continual.engine import Engine
from artstream.continual.identity import Change
from artstream.continual.memory import NONE
from artstream.errors import ArtstreamError, Contradiction

MAX_NAME = 200


class Corrector:
    """`fetch` gives the grid vector of a row that has left the memory, and `item` words a row for messages."""

    def __init__(
        self, engine: Engine, fetch: Callable[[int], np.ndarray], item: Callable[[int], str] = "row {}".format
    ) -> None:
        self._engine, self._model, self._fetch, self._item = engine, engine.model, fetch, item

    def link(self, a: int, b: int) -> Correction:
        return self._constrain("link", [a, b])

    def separate(self, a: int, b: int) -> Correction:
        if a == b:
            raise Contradiction(f"Cannot separate {self._item(a)} from itself, or from an exact copy.")
        return self._constrain("separate", [a, b])

    def as_one_if_equal(self, rows: list[int]) -> list[int]:
        """Each row, or an earlier named one with the same vector: for callers that look items up by vector alone."""
        memory, pinned = self._model.memory, self._model.pinned()
        named = {memory.vectors[at].tobytes(): row for at, row in zip(memory.places(pinned), pinned, strict=True)}
        return [named.setdefault(self._vector(row).tobytes(), row) for row in rows]

    def move(self, row: int, cluster: int) -> Correction:
        return self._constrain("move", [row, node_of(self._live(cluster))])

    def reject(self, row: int) -> Correction:
        cluster = int(self._model.read(self._vector(row)[None], [row]).cluster[0])
        if cluster == NONE:
            raise ArtstreamError(f"Cannot reject {self._item(row)}: it is in no cluster.")
        return self._constrain("reject", [row, node_of(cluster)])

    def name(self, cluster: int, name: str) -> Correction:
        cluster, name = self._live(cluster), name.strip()
        if not 0 < len(name) <= MAX_NAME or any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in name):
            raise ArtstreamError(f"A name must be 1 to {MAX_NAME} characters of text on one line.")
        for other, taken in self._model.names().items():
            if other != cluster and taken.casefold() == name.casefold():
                raise ArtstreamError(
                    f"Cluster {other} is already called {taken!r}; merge the two, or pick another name."
                )
        self._engine.absorb()
        return self._record(self._draft("name", [node_of(cluster)], name=name), self._labels())

    def merge(self, keep: int, drop: int) -> Correction:
        model, keep, drop = self._model, self._live(keep), self._live(drop)
        if keep == drop:
            raise ArtstreamError(f"These are already one cluster, {keep}.")
        correction = self._draft("merge", [node_of(keep), node_of(drop)])
        model.closure.check(correction, self._item)
        for earlier in model.corrections:
            if earlier.verb in ("separate", "reject") and set(map(self.cluster_of, earlier.ends)) == {keep, drop}:
                refuse(correction, [earlier], self._item)
        self._engine.absorb()
        before, table = self._labels(), model.memory.table
        model.announce(Change("merge", drop, keep), model.examples(drop))
        table["cluster"][table["cluster"] == drop] = keep
        model.ids.aliases[drop] = keep
        return self._record(correction, before)

    def split(self, cluster: int) -> Correction:
        """Cut a cluster in two along its weakest edges. The larger part keeps the id."""
        model, cluster = self._model, self._live(cluster)
        correction = self._draft("split", [node_of(model.ids.count), node_of(cluster)])
        if merges := [c for c in model.corrections if c.verb == "merge" and self.cluster_of(c.ends[0]) == cluster]:
            refuse(correction, merges, self._item)
        G = model.memory.vectors[model.memory.table["cluster"] == cluster]
        if (G[0] == G).all():
            raise ArtstreamError(f"Cluster {cluster} holds only one distinct item, so it cannot be split.")
        self._engine.absorb()
        before, table = self._labels(), model.memory.table
        places = np.flatnonzero(table["cluster"] == cluster)
        leaving = places[self._smaller_half(places)]
        if len(leaving) in (0, len(places)):
            raise ArtstreamError(f"Cluster {cluster} cannot be split: earlier corrections hold its items together.")
        new = model.ids.new()
        correction.ends[0], table["cluster"][leaving] = node_of(new), new
        for part in (leaving, np.setdiff1d(places, leaving)):  # so that the read-out sees both sides whole
            table["piece"][part[table["piece"][part] == NONE]] = model.next_piece
        model.next_piece += 1
        model.announce(Change("split", new, cluster))
        return self._record(correction, before)

    def undo(self, number: int | None = None) -> Correction:
        """Withdraw a correction, by default the latest, and put back the rows that it moved."""
        model, table = self._model, self._model.memory.table
        found = [c for c in model.corrections if number in (None, c.number)]
        if not found:
            raise ArtstreamError(
                "There is no correction to undo." if number is None else f"There is no correction {number}."
            )
        correction, clusters = found[-1], set(model.clusters())
        model.corrections.remove(correction)
        if correction.verb == "merge":
            del model.ids.aliases[node_of(correction.ends[1])]
        for row, cluster in correction.before:
            if (at := int(model.memory.places([row])[0])) != NONE:
                table["cluster"][at] = model.ids.resolve(cluster)
        if correction.verb == "split":
            new, old = (model.ids.resolve(node_of(node)) for node in correction.ends)
            if not any(node_of(new) in later.ends for later in model.corrections):
                table["cluster"][table["cluster"] == new] = old
        model.changed = True
        model.touch(retracted=True)
        enforce(model)
        if correction.before:
            self._retire(clusters, model.ids.resolve(correction.before[0][1]))
        return correction

    def forget(self, row: int, vector: np.ndarray) -> None:
        """Remove every trace of a row: its vector, its corrections, and whatever was averaged from it alone."""
        model, memory = self._model, self._model.memory
        self._engine.absorb()
        places = memory.places([row])
        if places[0] == NONE:
            memory.silence()
        memory.remove(places[places != NONE])
        model.categories.forget(vector)
        model.corrections = [c for c in model.corrections if row not in c.ends]
        for correction in model.corrections:
            correction.before = [moved for moved in correction.before if moved[0] != row]
        if model.lens is not None:
            model.lens = model.lens.recentred(memory.vectors) if memory.size else None
        model.changed = True
        model.touch(retracted=True)

    def _constrain(self, verb: str, ends: list[int]) -> Correction:
        model, memory = self._model, self._model.memory
        correction = self._draft(verb, ends)
        model.closure.check(correction, self._item)
        vectors = {row: self._vector(row) for row in ends if row >= 0}
        self._engine.absorb()
        if model.lens is None:
            self._engine.refine()
        for row, vector in vectors.items():
            if memory.places([row])[0] == NONE:
                memory.add(np.array([row]), vector[None], model.read(vector[None]).cluster, np.zeros(1), np.zeros(1))
        before, places = self._labels(), memory.places(list(vectors))
        correction.standings = memory.table["standing"][places].tolist()
        model.closure.add(correction)
        # Of two groups to part, the one that is freer to move is placed last.
        enforce(model, sorted(ends, key=lambda node: self._freedom(model.closure, node)))
        self._record(correction, before, closed=True)
        if correction.before:
            row, left = correction.before[0]
            model.announce(
                Change("move", self.cluster_of(row), None if left == NONE else left),
                [r for r, _ in correction.before[:5]],
            )
            if correction.joins:
                self._retire({cluster for _, cluster in correction.before}, self.cluster_of(row))
        return correction

    def _freedom(self, closure: Closure, node: int) -> tuple[bool, int, int]:
        standing = 0 if node < 0 else int(self._model.memory.table["standing"][self._model.memory.places([node])[0]])
        return closure.home(node) is None, -len(closure.group(node)), -standing

    def _retire(self, clusters: set[int], heir: int) -> None:
        """An id whose rows have all gone to another cluster resolves to it."""
        model = self._model
        mentioned = {model.ids.resolve(node_of(node)) for c in model.corrections for node in c.ends if node < 0}
        for cluster in sorted(clusters - {NONE, heir, *model.clusters(), *mentioned}) if heir != NONE else ():
            model.ids.aliases[cluster] = heir
            model.announce(Change("merge", cluster, heir), [])

    def _draft(self, verb: str, ends: list[int], name: str | None = None) -> Correction:
        return Correction(self._model.corrections_made + 1, verb, ends, self._model.seen, name)

    def _labels(self) -> np.ndarray:
        return self._model.memory.table[["row", "cluster"]].copy()

    def _record(self, correction: Correction, before: np.ndarray, *, closed: bool = False) -> Correction:
        """Keep a correction that has been carried out, with what it moved and what it confirmed."""
        model, table = self._model, self._model.memory.table
        correction.before = [list(moved) for moved in before[before["cluster"] != table["cluster"]].tolist()]
        for cluster in {model.ids.resolve(node_of(node)) for node in correction.ends if node < 0}:
            correction.confirmed.append([cluster, *table["row"][table["cluster"] == cluster].tolist()])
        if not closed:
            model.closure.add(correction)
        model.corrections.append(correction)
        model.corrections_made, model.changed = correction.number, True
        model.touch()
        return correction

    def _live(self, cluster: int) -> int:
        if (found := self._model.ids.resolve(cluster)) not in self._model.clusters():
            raise ArtstreamError(f"There is no cluster {cluster}.")
        return found

    def cluster_of(self, node: int) -> int:
        if node < 0:
            return self._model.ids.resolve(node_of(node))
        return int(self._model.memory.table["cluster"][self._model.memory.places([node])[0]])

    def _vector(self, row: int) -> np.ndarray:
        model = self._model
        if not 0 <= row < model.seen:
            raise ArtstreamError(f"There is no row {row}: {model.seen} have arrived, numbered from 0.")
        if row >= model.seen - len(model.pending):
            return model.pending[row - model.seen]
        at = model.memory.places([row])[0]
        return self._fetch(row) if at == NONE else model.memory.vectors[at].copy()

    def _smaller_half(self, places: np.ndarray) -> np.ndarray:
        """Which of these rows leave. Linked rows go one way together, and moved rows stay."""
        model, closure = self._model, self._model.closure
        G, rows = model.memory.vectors[places], model.memory.table["row"][places].tolist()
        X = unit(G - G.mean(axis=0))
        sides = Ladder(X, neighbour_graph(X), np.random.default_rng(model.seen)).with_size(2).labels
        leaving = sides != np.bincount(sides).argmax()
        groups = compact(np.array([closure.root(row) for row in rows]))
        free = np.array([closure.home(row) is None for row in rows])
        return (np.bincount(groups, leaving) > np.bincount(groups) / 2)[groups] & free
