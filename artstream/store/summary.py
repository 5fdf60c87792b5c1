"""What can be said of a state without loading its model."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from artstream.store.database import FORMAT, Database


@dataclass(frozen=True)
class Event:
    """A cluster appeared, merged into `other` or split from `other`; or a correction moved `examples` to it."""

    number: int
    kind: str
    cluster: int
    other: int | None
    seen: int
    """How many distinct items had arrived."""
    examples: list[str | int]

    def line(self) -> dict[str, Any]:
        fields = asdict(self)
        other = {"merge": "into", "split": "parent", "move": "from"}.get(self.kind)
        del fields["other"]
        return {"event": fields.pop("kind"), **fields, **({other: self.other} if other else {})}


def events(database: Database, after: int = 0) -> Iterator[Event]:
    query = "SELECT number, kind, cluster, other, seen, examples FROM events WHERE number > ? ORDER BY number"
    for number, kind, cluster, other, seen, rows in database.all(query, after):
        found = (database.one("SELECT id FROM items WHERE row = ?", row) for row in json.loads(rows))
        yield Event(number, kind, cluster, other, seen, [json.loads(item[0]) for item in found if item])


def last_event(database: Database) -> int:
    return database.one("SELECT coalesce(max(number), 0) FROM events")[0]


def describe(database: Database) -> dict[str, Any]:
    with database.transaction(writing=False):
        tally = database.fact("tally") or {"items": 0, "sizes": {}, "exact": True}
        model = database.fact("overview") or {"names": {}, "corrections": 0, "refinements": None}
        settings, space = database.fact("settings"), database.fact("space") or {}
        failed = database.one("SELECT count(*) FROM failures")[0]
    sizes = dict(tally["sizes"])
    unassigned = sizes.pop("-1", 0)
    clusters = [{"cluster": int(id), "size": size, "name": model["names"].get(id)} for id, size in sizes.items()]
    return {
        "state": database.path,
        "format": FORMAT,
        "items": tally["items"],
        "unassigned": unassigned,
        "failed": failed,
        "clusters": sorted(clusters, key=lambda cluster: (-cluster["size"], cluster["cluster"])),
        "sizes_exact": tally["exact"],
        "backbone": space.get("backbone"),
        "width": space.get("width"),
        "settings": settings,
        "corrections": model["corrections"],
        "refinements": model["refinements"],
    }
