"""The tables of items and their vectors. Items with the same content share one row of the stream."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from artstream.errors import ArtstreamError
from artstream.results import Id
from artstream.store.database import Database

_PAGE = 4096
_DETAILS = "row, meta, file, origin, stamp, novelty, earlier"


@dataclass(slots=True)
class Arrival:
    """An item on its way in: identified by content, and decoded or embedded only if that content is new."""

    id: Id
    meta: dict[str, Any] | None = None
    meta_json: str | None = None
    """The metadata as it will be stored."""
    error: str | None = None
    digest: bytes = b""
    file: str | None = None
    """Where the picture can be opened again."""
    origin: str | None = None
    stamp: bytes | None = None
    """A hash of the file's path, size and times. While it holds, the file is not read again."""
    picture: Any = None
    """The intake's hold on content that it has to embed."""
    vector: np.ndarray | None = None
    thumbnail: bytes | None = None
    is_picture: bool = True

    def lose(self) -> None:
        """Its content was known when it was read, and has gone from the state since."""
        self.error = "it was forgotten while being read; send it again"


class Stored(NamedTuple):
    id: Id
    row: int
    novelty: float
    meta: dict[str, Any] | None
    file: str | None


class Recorded(NamedTuple):
    """What storing an arrival came to."""

    novelty: float
    added: bool
    replaced: bool


def encode(value: Any) -> str | None:
    """ASCII JSON, which carries any file name through SQLite, and keeps the id 7 apart from "7"."""
    return None if value is None else json.dumps(value)


def decode(text: str | None) -> Any:
    return None if text is None else json.loads(text)


class Items:
    def __init__(self, database: Database) -> None:
        self._db = database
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
            page = self._db.all(f"SELECT id, stamp, digest {query} number > ? ORDER BY number LIMIT 256", found[1])
            self._ahead = {(id, stamp): digest for id, stamp, digest in page}
        self._asked = found[1]
        return found[0]

    def rows_of(self, digests: list[bytes]) -> dict[bytes, int]:
        return dict(self._db.among("SELECT digest, row FROM vectors WHERE digest IN", digests))

    def row_of(self, id: Id) -> int | None:
        found = self._db.one("SELECT row FROM items WHERE id = ?", encode(id))
        return found and found[0]

    def find(self, given: Any, folder: str, *, failed: bool = False) -> Id:
        """The id that a user means: as given, as a whole number, or as a path from `folder`."""
        text = os.fsdecode(given) if isinstance(given, os.PathLike) else str(given)
        number = [int(text)] if text.removeprefix("-").isdecimal() and len(text) < 100 else []
        for id in (
            *(number if isinstance(given, Integral) else ()),
            text,
            *number,
            os.path.abspath(os.path.join(folder, text)),
        ):
            if self.row_of(id) is not None or (
                failed and self._db.one("SELECT 1 FROM failures WHERE id = ?", encode(id))
            ):
                return id
        raise ArtstreamError(f"There is no item {text!r}.")

    def find_row(self, given: Any, folder: str) -> int:
        row = self.row_of(self.find(given, folder))
        assert row is not None
        return row

    def number_of(self, id: Id) -> int | None:
        found = self._db.one("SELECT number FROM items WHERE id = ?", encode(id))
        return found and found[0]

    def id_of(self, row: int) -> Id | None:
        found = self._db.one("SELECT id FROM items WHERE row = ? ORDER BY number LIMIT 1", row)
        return found and decode(found[0])

    def thumbnail(self, row: int) -> bytes | None:
        found = self._db.one("SELECT jpeg FROM thumbnails WHERE row = ?", row)
        return found and found[0]

    def vectors(self, rows: list[int]) -> np.ndarray:
        found = dict(self._db.among("SELECT row, vector FROM vectors WHERE row IN", rows))
        return self.matrix([found.get(row, b"") for row in rows])

    def matrix(self, blobs: list[bytes]) -> np.ndarray:
        if len(set(map(len, blobs))) != 1 or not blobs[0]:
            raise self._db.damaged("a vector is missing or cut")
        return np.frombuffer(b"".join(blobs), "<f2").reshape(len(blobs), -1)

    def pages(
        self, last: int, columns: str = "", step: int = 1, first: int = 1
    ) -> Iterator[tuple[list[Any], np.ndarray]]:
        """Every `step`th item numbered `first` to `last`, as rows of (number, vector, *columns), with their vectors."""
        query = f"SELECT number, vector{columns} FROM items JOIN vectors USING (row) WHERE number IN"
        for numbers in batched(range(first, last + 1, step), _PAGE, strict=False):
            if page := sorted(self._db.among(query, numbers)):
                yield page, self.matrix([entry[1] for entry in page])

    def stored(self, last: int) -> Iterator[tuple[list[Stored], np.ndarray]]:
        for page, vectors in self.pages(last, ", id, row, novelty, meta, file"):
            yield (
                [Stored(decode(id), row, n, decode(meta), decode(file)) for _, _, id, row, n, meta, file in page],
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
        query, after = (
            f"SELECT number, meta FROM items WHERE number > ? AND meta IS NOT NULL ORDER BY number LIMIT {_PAGE}",
            0,
        )
        while page := self._db.all(query, after):
            for after, meta in page:  # noqa: B007
                keys |= decode(meta)
        return list(keys)

    def last_number(self) -> int:
        return self._db.one("SELECT coalesce(max(number), 0) FROM items")[0]

    def add_vectors(self, first: int, arrivals: list[Arrival], vectors: np.ndarray) -> None:
        rows = [
            (first + i, a.digest, v.tobytes())
            for i, (a, v) in enumerate(zip(arrivals, vectors.astype("<f2"), strict=True))
        ]
        self._db.many("INSERT INTO vectors VALUES (?, ?, ?)", rows)

    def record(self, arrivals: list[Arrival], rows: list[int], novelty: list[float], fresh: int) -> list[Recorded]:
        """Add or update items; rows from `fresh` on are new."""
        keys = [json.dumps(arrival.id) for arrival in arrivals]
        query = f"SELECT id, {_DETAILS} FROM items WHERE id IN"
        known = {found[0]: found for found in self._db.among(query, keys)}
        writes, outcomes = [], []
        for key, arrival, row, score in zip(keys, arrivals, rows, novelty, strict=True):
            was = known.get(key) or (self._claim(key, row) if arrival.origin and row < fresh else None)
            meta, earlier = arrival.meta_json, None
            if was is not None:
                meta, earlier = meta or was[2], was[7]
                if was[1] == row:
                    score = was[6]
                else:  # remembered, so that forgetting the item also forgets what it used to be
                    earlier = encode(sorted({*(decode(earlier) or []), was[1]}))
            known[key] = key, row, meta, encode(arrival.file), encode(arrival.origin), arrival.stamp, score, earlier
            if known[key] != was:
                writes.append(known[key])
            outcomes.append(Recorded(score, added=was is None, replaced=was is not None and was[1] != row))
        self._db.many(
            f"""INSERT INTO items (id, {_DETAILS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (id) DO UPDATE SET ({_DETAILS}) = (?2, ?3, ?4, ?5, ?6, ?7, ?8)""",
            writes,
        )
        pictures = [(row, arrival.thumbnail) for arrival, row in zip(arrivals, rows, strict=True) if arrival.thumbnail]
        self._db.many("INSERT OR IGNORE INTO thumbnails VALUES (?, ?)", pictures)
        if self._db.one("SELECT 1 FROM failures"):
            self._db.among("DELETE FROM failures WHERE id IN", keys)
        return outcomes

    def _claim(self, key: str, row: int) -> tuple[Any, ...] | None:
        """Rename an item with this content whose file is gone: it has moved here."""
        vanished = self._vanished.get(row)
        if vanished is None:
            copies = self._db.all("SELECT number, origin FROM items WHERE row = ? AND origin IS NOT NULL", row)
            gone = {origin: not os.path.lexists(decode(origin)) for origin in {origin for _, origin in copies}}
            vanished = [number for number, origin in reversed(copies) if gone[origin]]
            if len(copies) > 8:  # or a folder of identical frames would cost their number squared
                self._vanished[row] = vanished
        if not vanished:
            return None
        query = f"UPDATE items SET id = ?, origin = NULL WHERE number = ? RETURNING id, {_DETAILS}"
        return self._db.one(query, key, vanished.pop())

    def look_again(self) -> None:
        """Files may have moved, and items been forgotten, since the last run."""
        self._ahead.clear()
        self._vanished.clear()

    def record_failures(self, arrivals: list[Arrival]) -> None:
        rows = [(encode(arrival.id), encode(arrival.error)) for arrival in arrivals]
        self._db.many("INSERT INTO failures VALUES (?, ?) ON CONFLICT DO UPDATE SET error = ?2 WHERE error != ?2", rows)

    def last_failure(self) -> int:
        return self._db.one("SELECT coalesce(max(rowid), 0) FROM failures")[0]

    def failures(self) -> list[tuple[Id, str]]:
        return [
            (decode(id), decode(error)) for id, error in self._db.all("SELECT id, error FROM failures ORDER BY rowid")
        ]

    def remove(self, id: Id) -> dict[int, np.ndarray]:
        """Delete an item. Returns the rows, present and earlier, that no other item shares; they are deleted too."""
        self._ahead.clear()
        self._db.all("DELETE FROM failures WHERE id = ?", encode(id))
        removed = {}
        for row, earlier in self._db.all("DELETE FROM items WHERE id = ? RETURNING row, earlier", encode(id)):
            for own in {row, *(decode(earlier) or [])}:
                if self.id_of(own) is None:
                    self._db.all("DELETE FROM thumbnails WHERE row = ?", own)
                    for (blob,) in self._db.all("DELETE FROM vectors WHERE row = ? RETURNING vector", own):
                        removed[own] = self.matrix([blob])[0]
        return removed
