"""The tables of items, thumbnails and failures. Items with the same content share one row of the stream."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from artstream.errors import ArtstreamError
from artstream.results import Id
from artstream.store.database import Database
from artstream.store.facts import Counters
from artstream.store.vectors import COLUMNS, PAGE, Vectors

LOST = -1
"""The row of an item whose vector was damaged. The item keeps its number and corrections until it is sent again."""
_READ_AHEAD = 256  # items
_FEW_COPIES = 8


class Description(NamedTuple):
    """What is known of an item before its content is decoded."""

    id: Id
    digest: bytes = b""
    """A hash of its content."""
    meta: dict[str, Any] | None = None
    meta_json: str | None = None
    file: str | None = None
    """Where the picture can be opened again."""
    origin: str | None = None
    """The file that its id was made from."""
    stamp: bytes | None = None
    """A hash of the file's path, size and times. While it holds, the file is not read again."""


class Stored(NamedTuple):
    id: Id
    row: int
    novelty: float
    meta: dict[str, Any] | None
    file: str | None


class Recorded(NamedTuple):
    """What storing an item came to."""

    number: int
    novelty: float
    added: bool
    replaced: bool
    """Whether it had other content before."""


class _Record(NamedTuple):
    """A row of the table, with JSON still encoded."""

    number: int
    id: str
    row: int
    novelty: float
    meta: str | None
    file: str | None
    origin: str | None
    stamp: bytes | None
    earlier: str | None


def encode(value: Any) -> str | None:
    """ASCII JSON, which carries any file name through SQLite, and keeps the id 7 apart from "7"."""
    return None if value is None else json.dumps(value)


def decode(text: str | None) -> Any:
    return None if text is None else json.loads(text)


class Items:
    def __init__(self, database: Database, counters: Counters, vectors: Vectors) -> None:
        self._db, self._counters, self._vectors = database, counters, vectors
        self._vanished: dict[int, list[int]] = {}
        self._ahead: dict[tuple[str, bytes], bytes] = {}
        self._asked = -1

    def digest_if_unchanged(self, id: Id, stamp: bytes) -> bytes | None:
        """A rerun mostly asks in the order of arrival, so after two items in a row the next page is read ahead."""
        key, query = json.dumps(id), "FROM items JOIN vectors USING (row) WHERE"
        if digest := self._ahead.pop((key, stamp), None):
            return digest
        found = self._db.one(f"SELECT digest, number {query} id = ? AND stamp = ?", key, stamp)
        if found is None:
            return None
        if found[1] == self._asked + 1:
            page = self._db.all(
                f"SELECT id, stamp, digest {query} number > ? ORDER BY number LIMIT {_READ_AHEAD}", found[1]
            )
            self._ahead = {(id, stamp): digest for id, stamp, digest in page}
        self._asked = found[1]
        return found[0]

    def locate(self, id: Id) -> tuple[int, int] | None:
        """An item's number and row."""
        return self._db.one("SELECT number, row FROM items WHERE id = ? AND row != ?", encode(id), LOST)

    def find(self, given: Any, folder: str, *, failed: bool = False) -> Id:
        """The id that a user means: as given, as a whole number, or as a path from `folder`."""
        text = os.fsdecode(given) if isinstance(given, os.PathLike) else str(given)
        number = [int(text)] if text.removeprefix("-").isdecimal() and len(text) < 100 else []
        as_given: list[Id] = [*number, text] if isinstance(given, Integral) else [text, *number]
        for id in (*as_given, os.path.abspath(os.path.join(folder, text))):
            if self.locate(id) or (failed and self._db.one("SELECT 1 FROM failures WHERE id = ?", encode(id))):
                return id
        raise ArtstreamError(f"There is no item {text!r}.")

    def find_location(self, given: Any, folder: str) -> tuple[int, int]:
        """The number and row of the item that a user means."""
        location = self.locate(self.find(given, folder))
        assert location is not None
        return location

    def id_of(self, number: int) -> Id | None:
        found = self._db.one("SELECT id FROM items WHERE number = ?", number)
        return found and decode(found[0])

    def id_at(self, row: int) -> Id | None:
        """Of the first item with this content."""
        found = self._db.one("SELECT id FROM items WHERE row = ? ORDER BY number LIMIT 1", row)
        return found and decode(found[0])

    def thumbnail(self, row: int) -> bytes | None:
        found = self._db.one("SELECT jpeg FROM thumbnails WHERE row = ?", row)
        return found and found[0]

    def pages(self, numbers: Iterable[int], *columns: str) -> Iterator[tuple[list[tuple], np.ndarray]]:
        """The items with these rising numbers, as tuples of (number, row, *columns), and their vectors."""
        query = f"SELECT {', '.join([COLUMNS, 'number', 'row', *columns])} FROM items JOIN vectors USING (row)"
        for part in batched(numbers, PAGE, strict=False):
            if page := sorted(self._db.among(f"{query} WHERE number IN", part), key=lambda record: record[3]):
                yield [record[3:] for record in page], self._vectors.matrix(page)

    def stored(self, numbers: Iterable[int]) -> Iterator[tuple[list[Stored], np.ndarray]]:
        for page, vectors in self.pages(numbers, "id", "novelty", "meta", "file"):
            yield (
                [Stored(decode(id), row, n, decode(meta), decode(file)) for _, row, id, n, meta, file in page],
                vectors,
            )

    def numbered(self, numbers: list[int]) -> dict[int, tuple[Id, bytes | None]]:
        """The ids and thumbnails of those that exist."""
        query = "SELECT number, id, jpeg FROM items LEFT JOIN thumbnails USING (row) WHERE number IN"
        return {number: (decode(id), jpeg) for number, id, jpeg in self._db.among(query, numbers)}

    def original(self, number: int) -> tuple[str, bytes] | None:
        """An item's file, and the digest of what it held."""
        query = "SELECT file, digest FROM items JOIN vectors USING (row) WHERE number = ? AND file IS NOT NULL"
        found = self._db.one(query, number)
        return found and (decode(found[0]), found[1])

    def meta_keys(self) -> list[str]:
        keys: dict[str, Any] = {}
        query = f"SELECT number, meta FROM items WHERE number > ? AND meta IS NOT NULL ORDER BY number LIMIT {PAGE}"
        last = 0
        while page := self._db.all(query, last):
            last = page[-1][0]
            for _, meta in page:
                keys |= decode(meta)
        return list(keys)

    def numbers(self) -> range:
        """Every number that has been given out. Those of forgotten items are not in the table."""
        return range(1, self._counters.value("items") + 1)

    def count(self) -> int:
        return self._db.one("SELECT count(*) FROM items WHERE row != ?", LOST)[0]

    def record(
        self, items: Sequence[Description], rows: Sequence[int], novelty: Sequence[float], first_new_row: int
    ) -> list[Recorded]:
        """Add or update items, each with its content's row."""
        keys = [json.dumps(item.id) for item in items]
        known = {found[1]: _Record(*found) for found in self._db.among("SELECT * FROM items WHERE id IN", keys)}
        last_number, writes, outcomes = self._counters.value("items"), [], []
        for key, item, row, score in zip(keys, items, rows, novelty, strict=True):
            was = known.get(key) or (self._claim(key, row) if item.origin and row < first_new_row else None)
            if was is None:
                last_number += 1
                number, meta, earlier = last_number, item.meta_json, None
            else:
                number, meta, earlier = was.number, item.meta_json or was.meta, was.earlier
                if was.row == row:
                    score = was.novelty
                elif was.row != LOST:  # remembered, so that forgetting the item also forgets what it used to be
                    earlier = encode(sorted({*(decode(earlier) or []), was.row}))
            now = _Record(number, key, row, score, meta, encode(item.file), encode(item.origin), item.stamp, earlier)
            if now != was:
                writes.append(now)
            known[key], added = now, was is None or was.row == LOST
            outcomes.append(Recorded(number, score, added, replaced=was is not None and not added and was.row != row))
        if writes:
            self._db.many("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", writes)
            self._counters.set(items=last_number)
        if self._db.one("SELECT 1 FROM failures"):
            self._db.among("DELETE FROM failures WHERE id IN", keys)
        return outcomes

    def add_thumbnails(self, thumbnails: list[tuple[int, bytes]]) -> None:
        """Each with its row."""
        self._db.many("INSERT OR IGNORE INTO thumbnails VALUES (?, ?)", thumbnails)

    def _claim(self, key: str, row: int) -> _Record | None:
        """Rename an item with this content whose file is gone: it has moved here."""
        vanished = self._vanished.get(row)
        if vanished is None:
            copies = self._db.all("SELECT number, origin FROM items WHERE row = ? AND origin IS NOT NULL", row)
            gone = {origin: not os.path.lexists(decode(origin)) for origin in {origin for _, origin in copies}}
            vanished = [number for number, origin in reversed(copies) if gone[origin]]
            if len(copies) > _FEW_COPIES:  # or a folder of identical frames would cost their number squared
                self._vanished[row] = vanished
        if not vanished:
            return None
        found = self._db.one("UPDATE items SET id = ?, origin = NULL WHERE number = ? RETURNING *", key, vanished.pop())
        return found and _Record(*found)

    def look_again(self) -> None:
        """Files may have moved, and items been forgotten, since the last run."""
        self._ahead.clear()
        self._vanished.clear()

    def record_failures(self, failures: Iterable[tuple[Id, str]]) -> None:
        """Each id with its error."""
        rows = [(encode(id), encode(error)) for id, error in failures]
        self._db.many("INSERT INTO failures VALUES (?, ?) ON CONFLICT DO UPDATE SET error = ?2 WHERE error != ?2", rows)

    def last_failure(self) -> int:
        return self._db.one("SELECT coalesce(max(rowid), 0) FROM failures")[0]

    def failures(self) -> list[tuple[Id, str]]:
        return [
            (decode(id), decode(error)) for id, error in self._db.all("SELECT id, error FROM failures ORDER BY rowid")
        ]

    def remove(self, id: Id) -> tuple[int | None, list[int]]:
        """Delete an item. Returns its number, and its rows, present and earlier, that no other item shares."""
        self._ahead.clear()
        self._db.all("DELETE FROM failures WHERE id = ?", encode(id))
        found = self._db.one("DELETE FROM items WHERE id = ? RETURNING number, row, earlier", encode(id))
        if found is None:
            return None, []
        rows = self._db.among("SELECT row FROM vectors WHERE row IN", {found[1], *(decode(found[2]) or [])})
        return found[0], [row for (row,) in rows if self.id_at(row) is None]

    def rows_without_vectors(self) -> list[int]:
        query = "SELECT DISTINCT row FROM items WHERE row != ? AND row NOT IN (SELECT row FROM vectors)"
        return [row for (row,) in self._db.all(query, LOST)]

    def ids_at(self, rows: Iterable[int]) -> list[Id]:
        return [decode(id) for (id,) in self._db.among("SELECT id FROM items WHERE row IN", rows)]

    def mark_lost(self, rows: Sequence[int], reason: str) -> None:
        """List the items at these rows as failed, until their content comes again."""
        self.record_failures((id, reason) for id in self.ids_at(rows))
        self._db.among(f"UPDATE items SET row = {LOST}, stamp = NULL WHERE row IN", rows)
