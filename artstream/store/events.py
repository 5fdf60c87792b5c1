"""The table of events. This module loads nothing heavy, so that `events` is quick."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from artstream.store.database import Database

_OTHER = {"merge": "into", "split": "parent", "move": "from"}


@dataclass(frozen=True)
class Event:
    """A cluster appeared, merged into `other` or split from `other`; or a user moved `examples` to it, or undid
    corrections that touched it.
    """

    number: int
    kind: str
    cluster: int
    other: int | None
    seen: int
    """How many distinct items had arrived."""
    examples: list[str | int]

    def line(self) -> dict[str, Any]:
        fields = asdict(self)
        del fields["other"]
        other = {_OTHER[self.kind]: self.other} if self.kind in _OTHER else {}
        return {"event": fields.pop("kind"), **fields, **other}


def record(database: Database, events: Iterable[tuple[str, int, int | None, int, list[int]]]) -> None:
    """Each is (kind, cluster, other, seen, example rows)."""
    rows = [(*event[:4], json.dumps(event[4])) for event in events]
    database.many("INSERT INTO events (kind, cluster, other, seen, examples) VALUES (?, ?, ?, ?, ?)", rows)


def after(database: Database, number: int = 0) -> Iterator[Event]:
    query = "SELECT number, kind, cluster, other, seen, examples FROM events WHERE number > ? ORDER BY number"
    for *fields, rows in database.all(query, number):
        found = (database.one("SELECT id FROM items WHERE row = ?", row) for row in json.loads(rows))
        yield Event(*fields, [json.loads(item[0]) for item in found if item])  # type: ignore[call-arg]


def last_number(database: Database) -> int:
    return database.one("SELECT coalesce(max(number), 0) FROM events")[0]
