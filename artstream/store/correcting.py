"""Corrections by item id and cluster name, carried out on a journal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from artstream.continual.grid import to_grid
from artstream.continual.verbs import Corrector
from artstream.errors import ArtstreamError
from artstream.store import erasure
from artstream.store.journal import Journal
from artstream.store.verbs import VERBS


def apply(journal: Journal, requests: Sequence[Sequence[Any]], folder: str) -> list[dict[str, Any]]:
    """Carry out requests of the form (verb, *arguments), all or none. Returns a description of each.

    Items may be given as paths from `folder`.
    """
    with journal.changing():
        results = []
        for place, (verb, *arguments) in enumerate(requests, 1):
            try:
                results.append(_Session(journal, folder).run(verb, arguments))
            except ArtstreamError as error:
                if len(requests) == 1:
                    raise
                raise type(error)(
                    f"Nothing was changed, because of correction {place} of {len(requests)}. {error}"
                ) from None
        if journal.engine is not None:
            journal.save()
        return results


def describe_all(journal: Journal) -> list[dict[str, Any]]:
    session = _Session(journal)
    corrections = journal.engine.model.corrections if journal.engine else []
    return [{"number": c.number, "correction": c.describe(session.word)} for c in corrections]


class _Session:
    def __init__(self, journal: Journal, folder: str = "") -> None:
        self._journal, self._items, self._folder = journal, journal.items, folder

    def word(self, row: int) -> str:
        id = self._items.id_of(row)
        return "an earlier version of an item" if id is None else str(id)

    def _corrector(self) -> Corrector:
        def fetch(row: int) -> np.ndarray:
            return to_grid(self._items.vectors([row]))[0]

        return Corrector(self._journal.started(), fetch, self.word)

    def run(self, verb: str, arguments: list[Any]) -> dict[str, Any]:
        kinds = VERBS.get(verb)
        if kinds is None:
            raise ArtstreamError(f"{verb!r} is no correction; the verbs are {', '.join(VERBS)}.")
        if len(arguments) != len(kinds) and (verb != "undo" or arguments):
            raise ArtstreamError(f"{verb} takes {' '.join(kinds).upper()}, but {len(arguments)} values were given.")
        if verb == "forget":
            return self._forget(arguments[0])
        readers = {"item": self._row, "cluster": self._cluster, "name": str, "number": _number}
        values = [readers[kind](argument) for kind, argument in zip(kinds, arguments, strict=False)]  # type: ignore[operator]
        correction = getattr(self._corrector(), verb)(*values)
        text = correction.describe(self.word)
        if verb == "undo":
            return {"number": correction.number, "correction": f"undo: {text}"}
        return {
            "number": correction.number,
            "correction": text,
            "cluster": self._corrector().cluster_of(correction.ends[0]),
        }

    def _forget(self, given: Any) -> dict[str, Any]:
        for row, vector in self._items.remove(self._items.find(given, self._folder, failed=True)).items():
            self._corrector().forget(row, to_grid(vector))
        database = self._journal.database
        erasure.mark_due(database)
        if tally := database.fact("tally"):
            database.set_fact("tally", tally | {"items": database.one("SELECT count(*) FROM items")[0]})
        return {"correction": "forget"}

    def _row(self, given: Any) -> int:
        return self._items.find_row(given, self._folder)

    def _cluster(self, given: Any) -> int:
        """A cluster's id, or its name."""
        text = str(given).strip()
        model = self._journal.started().model
        found = {
            cluster
            for cluster, name in model.names().items()
            if isinstance(given, str) and name.casefold() == text.casefold()
        }
        if text.isdecimal() and (not found or model.ids.resolve(int(text)) in model.clusters()):
            found.add(model.ids.resolve(int(text)))
        if len(found) > 1:
            raise ArtstreamError(f"{text} is both one cluster's id and another's name; rename that one by its own id.")
        if not found:
            raise ArtstreamError(f"There is no cluster called {text!r}.")
        return found.pop()


def _number(given: Any) -> int:
    if not str(given).strip().isdecimal():
        raise ArtstreamError(f"undo takes the number of a correction, not {given!r}.")
    return int(given)
