"""Named values with checksums: counters, and facts in JSON such as the settings."""

import json
from typing import Any

from artstream.store.database import Database
from artstream.store.schema import COUNTERS, value_checksum


class Facts:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, name: str) -> Any:
        """None if there is no such fact."""
        found = self._db.one("SELECT CAST(value AS BLOB), checksum FROM facts WHERE name = ?", name)
        if found is None:
            return None
        text = found[0].decode(errors="replace")
        if value_checksum(name, text) != found[1]:
            raise self._db.damaged(f"the record of its {name} fails its checksum", repairable=True)
        return json.loads(text)

    def set(self, name: str, value: Any) -> None:
        text = json.dumps(value)
        self._db.all("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", name, text, value_checksum(name, text))

    def delete(self, name: str) -> None:
        self._db.all("DELETE FROM facts WHERE name = ?", name)

    def names(self) -> list[str]:
        return [name for (name,) in self._db.all("SELECT name FROM facts")]


class Counters:
    """The source of every number that must never be reused. `schema.COUNTERS` lists them."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def intact(self) -> dict[str, int]:
        """Those that pass their checksums."""
        stored = self._db.all("SELECT name, value, checksum FROM counters")
        return {name: value for name, value, checksum in stored if value_checksum(name, value) == checksum}

    def get(self) -> dict[str, int]:
        return {name: self.value(name) for name in COUNTERS}

    def value(self, name: str) -> int:
        found = self._db.one("SELECT value, checksum FROM counters WHERE name = ?", name)
        if found is None or value_checksum(name, found[0]) != found[1]:
            raise self._db.damaged(f"its counter of {name} fails its checksum", repairable=True)
        return found[0]

    def set(self, **values: int) -> None:
        rows = [(name, value, value_checksum(name, value)) for name, value in values.items()]
        self._db.many("INSERT OR REPLACE INTO counters VALUES (?, ?, ?)", rows)

    def take(self, name: str, count: int = 1) -> int:
        """Advance a counter, and return what it was."""
        value = self.value(name)
        self.set(**{name: value + count})
        return value

    def in_use(self) -> dict[str, int]:
        """The least that each counter can be, judging by the other tables."""
        queries = {
            "rows": "SELECT max(row) + 1 FROM vectors",
            "items": "SELECT max(number) FROM items",
            "clusters": "SELECT max(id) + 1 FROM clusters",
            "corrections": "SELECT max(number) FROM corrections",
        }
        return dict.fromkeys(COUNTERS, 0) | {name: self._db.one(query)[0] or 0 for name, query in queries.items()}
