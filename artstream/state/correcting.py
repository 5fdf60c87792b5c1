"""Corrections as users give them, by item id and cluster name, carried out on a state."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from artstream.corrections.entry import Correction, ItemNamer
from artstream.errors import ArtstreamError, Contradiction
from artstream.model.corrector import Corrector, Subject
from artstream.model.engine import Engine
from artstream.model.ids import Change
from artstream.model.labelling import Labeller
from artstream.numeric.arrays import NONE
from artstream.numeric.grid import to_grid
from artstream.state.state import State
from artstream.store import erasure
from artstream.store.tables import Tables
from artstream.verbs import VERBS

type Request = Sequence[Any]
"""(verb, *arguments)"""
type Reply = dict[str, Any]


def apply(state: State, requests: Sequence[Request], folder: str) -> list[Reply]:
    """Carry out requests, all or none, and reply to each. Items may be given as paths from `folder`.

    The last reply has `followed`: how many items changed their cluster besides those named. It is an estimate in a
    state of more than `sizes.MANY` items.
    """
    with state.writing() as engine:
        call = _Call(state, engine, folder)
        # Undos by number, and forgets, cost as much for many as for one, so each run of them is done at once.
        for _, run in groupby(enumerate(requests, 1), lambda numbered: _run_key(*numbered)):
            places, together = zip(*run, strict=True)
            try:
                call.carry_out(together)
            except ArtstreamError as error:
                if len(requests) == 1:
                    raise
                which = f"correction {places[0]}" if len(places) == 1 else f"corrections {places[0]} to {places[-1]}"
                kind = Contradiction if isinstance(error, Contradiction) else ArtstreamError
                raise kind(f"Nothing was changed, because of {which} of {len(requests)}. {error}") from None
        return call.finish()


def in_force(state: State) -> list[Reply]:
    with state.reading() as engine:
        entries = engine.log.in_force() if engine else []
        return [{"number": entry.number, "correction": entry.describe(_namer(state.tables))} for entry in entries]


def _run_key(place: int, request: Request) -> object:
    return request[0] if len(request) == 2 and request[0] in ("undo", "forget") else place


def _namer(tables: Tables) -> ItemNamer:
    return lambda item: str(tables.items.id_of(item))


class _Call:
    def __init__(self, state: State, engine: Engine | None, folder: str) -> None:
        self._state, self._tables, self._folder = state, state.tables, folder
        self._replies: list[tuple[Reply, Correction | None]] = []
        self._added: list[Correction] = []
        self._withdrawn: list[Correction] = []
        self._first_labeller = None if engine is None else engine.labeller()
        self._shown = self._first_labeller  # what the user was looking at, which a rejection refers to
        self._before = None if self._first_labeller is None else state.sizes.sample(self._first_labeller)
        self._corrector = None if engine is None else Corrector(engine, self._vector, _namer(state.tables))

    def carry_out(self, requests: Sequence[Request]) -> None:
        """One request, or a run of undos or of forgets."""
        verb, *arguments = requests[0] or [None]
        if not isinstance(verb, str) or verb not in VERBS:
            raise ArtstreamError(f"{verb!r} is no correction; the verbs are {', '.join(VERBS)}.")
        kinds = VERBS[verb]
        if len(arguments) != len(kinds) and (verb != "undo" or arguments):
            raise ArtstreamError(f"{verb} takes {' '.join(kinds).upper()}, but {len(arguments)} values were given.")
        if verb == "forget":
            return self._forget([given for _, given in requests])
        engine = self._state.started()
        assert self._corrector is not None
        if verb == "undo":
            return self._undo(self._corrector, [_number(given) for _, given in requests] if arguments else None)
        values: list[Any] = [self._parse(kind, given, engine) for kind, given in zip(kinds, arguments, strict=True)]
        if verb == "reject":
            values.append(self._present_cluster(values[0].row, engine))
        entry = getattr(self._corrector, verb)(*values)
        self._added.append(entry)
        self._replies.append(({"number": entry.number, "correction": entry.describe(_namer(self._tables))}, entry))
        if verb == "split":
            self._shown = None

    def finish(self) -> list[Reply]:
        """Announce what moved, count what followed, and complete the replies."""
        replies = [reply for reply, _ in self._replies]
        if self._first_labeller is None or not replies:
            return replies
        engine = self._state.started()
        labeller = engine.labeller()
        for reply, entry in self._replies:
            if entry is not None:
                reply["cluster"] = _cluster_of(entry, labeller, engine)
        self._announce_moves(engine, self._first_labeller, labeller)
        self._state.save(counted=0)
        replies[-1]["followed"] = 0
        if after := self._state.sizes.sample(labeller):
            self._state.sizes.save_from(after)
            if self._before and self._before.step == after.step:
                _, then, now = np.intersect1d(self._before.numbers, after.numbers, True, return_indices=True)
                named = [item for entry in self._added + self._withdrawn for item in entry.items]
                changed = after.numbers[now][self._before.clusters[then] != after.clusters[now]]
                replies[-1]["followed"] = after.step * len(np.setdiff1d(changed, named))
        else:
            self._state.sizes.recount(labeller, None)
        return replies

    def _undo(self, corrector: Corrector, numbers: list[int] | None) -> None:
        engine, withdrawn = self._state.started(), corrector.undo(numbers)
        self._withdrawn += withdrawn
        self._shown = None
        for entry in withdrawn if numbers else withdrawn[-1:]:
            others = "" if numbers or len(withdrawn) == 1 else f", and the {len(withdrawn) - 1:,} before it"
            text = f"undo: {entry.describe(_namer(self._tables))}{others}"
            self._replies.append(({"number": entry.number, "correction": text}, None))
        last = withdrawn[-1]
        cluster = engine.resolve(last.clusters[0]) if last.clusters else self._present_cluster(last.rows[0], engine)
        engine.announce(Change("undo", cluster), [row for entry in withdrawn for row in entry.rows])

    def _forget(self, given: list[Any]) -> None:
        tables, numbers, rows = self._tables, [], set[int]()
        self._state.save(counted=0)  # the entries of this call may name the items too
        for item in given:
            number, own_rows = tables.items.remove(tables.items.find(item, self._folder, failed=True))
            numbers += [number] if number else []
            rows.update(own_rows)
            self._replies.append(({"correction": "forget"}, None))
        erasure.mark_due(self._state.database)
        if numbers:
            vectors = dict(zip(sorted(rows), to_grid(tables.vectors.get(sorted(rows))), strict=True))
            tables.vectors.delete(list(rows))
            tables.corrections.delete_about(numbers)
            self._state.reload_log()
            if vectors:
                self._state.started().forget(vectors)
            self._state.sizes.recount_items()
            self._shown = None

    def _announce_moves(self, engine: Engine, before: Labeller, after: Labeller) -> None:
        """One event for each pair of clusters that named items went between."""
        rows = list({row: None for entry in self._added + self._withdrawn for row in entry.rows})
        rows = [row for row in rows if row in engine.log.vectors]  # the others were forgotten
        if not rows:
            return
        G, moved = np.array([engine.log.vectors[row] for row in rows]), defaultdict(list)
        for row, old, new in zip(
            rows, *(each.label(G, rows).cluster.tolist() for each in (before, after)), strict=True
        ):
            if new not in (NONE, engine.resolve(old)):
                moved[new, None if old == NONE else old].append(row)
        for (new, old), examples in moved.items():
            engine.announce(Change("move", new, old), examples)

    def _present_cluster(self, row: int, engine: Engine) -> int:
        """Where the user saw a row. Earlier corrections of other items in this call do not change that."""
        if move := engine.log.constraints.moves.get(row):
            return engine.log.constraints.destination(move)
        self._shown = self._shown or engine.labeller()
        return NONE if row < 0 else int(self._shown.label(self._vector(row)[None], [row]).cluster[0])

    def _vector(self, row: int) -> np.ndarray:
        return to_grid(self._tables.vectors.get([row]))[0]

    def _parse(self, kind: str, given: Any, engine: Engine) -> Subject | int | str:
        if kind == "item":
            return Subject(*self._tables.items.find_location(given, self._folder))
        return _cluster(given, engine) if kind == "cluster" else str(given)


def _cluster_of(entry: Correction, labeller: Labeller, engine: Engine) -> int | None:
    """For a reply: where its item is now, or the cluster that it named, kept or made."""
    if entry.rows:
        G = engine.log.vectors.get(entry.rows[0])
        cluster = NONE if G is None else labeller.placed.get(entry.rows[0])
        cluster = int(labeller.label(G[None]).cluster[0]) if cluster is None and G is not None else cluster
        return None if cluster == NONE else cluster
    return engine.resolve(entry.clusters[0] if entry.created is None else entry.created)


def _cluster(given: Any, engine: Engine) -> int:
    """From a cluster's id, or its name."""
    text = str(given).strip()
    names = engine.log.constraints.names() if isinstance(given, str) else {}
    found = {cluster for cluster, name in names.items() if name.casefold() == text.casefold()}
    if text.isdecimal() and (not found or engine.resolve(int(text)) in engine.labeller().clusters):
        found.add(engine.resolve(int(text)))
    if len(found) > 1:
        raise ArtstreamError(f"{text} is both one cluster's id and another's name; rename that one by its own id.")
    if not found:
        raise ArtstreamError(f"There is no cluster called {text!r}.")
    return found.pop()


def _number(given: Any) -> int:
    if not str(given).strip().isdecimal():
        raise ArtstreamError(f"undo takes the number of a correction, not {given!r}.")
    return int(given)
