"""The stream: each distinct content's unit vector, numbered by arrival. Every read verifies its checksum."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from artstream.store.database import Database
from artstream.store.facts import Counters
from artstream.store.schema import vector_checksum

PAGE = 4096
COLUMNS = "row, vector, checksum"
"""What a query must select first for `Vectors.matrix` to take its result."""


class Vectors:
    def __init__(self, database: Database, counters: Counters) -> None:
        self._db, self._counters = database, counters

    def rows_of(self, digests: Iterable[bytes]) -> dict[bytes, int]:
        """The rows of those that are known."""
        return dict(self._db.among("SELECT digest, row FROM vectors WHERE digest IN", digests))

    def get(self, rows: Sequence[int]) -> np.ndarray:
        """(n, width) float16."""
        found = {record[0]: record for record in self._db.among(f"SELECT {COLUMNS} FROM vectors WHERE row IN", rows)}
        return self.matrix([found.get(row) or (row, b"", None) for row in rows])

    def matrix(self, records: Sequence[tuple]) -> np.ndarray:
        for row in _failing(records):
            found = self._db.one("SELECT id FROM items WHERE row = ?", row)
            whose = f"item {found[0]}" if found else f"row {row}"
            raise self._db.damaged(f"the vector of {whose} is missing or fails its checksum", repairable=True)
        return np.frombuffer(b"".join(record[1] for record in records), "<f2").reshape(
            len(records), -1 if records else 0
        )

    def pages(self, first: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows from `first` on, with their vectors."""
        for records in self._records(first):
            yield np.array([record[0] for record in records]), self.matrix(records)

    def damaged_rows(self) -> Iterator[list[int]]:
        """For each page of the stream, the rows that fail their checksums."""
        return (list(_failing(records)) for records in self._records(0))

    def _records(self, first: int) -> Iterator[list[tuple]]:
        while records := self._db.all(f"SELECT {COLUMNS} FROM vectors WHERE row >= ? ORDER BY row LIMIT {PAGE}", first):
            yield records
            first = records[-1][0] + 1

    def append(self, digests: Sequence[bytes], vectors: np.ndarray) -> range:
        """Returns their rows."""
        first = self._counters.take("rows", len(digests))
        rows, blobs = range(first, first + len(digests)), map(np.ndarray.tobytes, vectors.astype("<f2"))
        records = zip(rows, digests, blobs, strict=True)
        self._db.many(
            "INSERT INTO vectors VALUES (?, ?, ?, ?)",
            [(row, digest, blob, vector_checksum(row, blob)) for row, digest, blob in records],
        )
        return rows

    def delete(self, rows: Sequence[int]) -> None:
        """Also their thumbnails, and their places as anchors."""
        for table in ("vectors", "thumbnails", "anchors"):
            self._db.among(f"DELETE FROM {table} WHERE row IN", rows)


def _failing(records: Sequence[tuple]) -> Iterator[int]:
    return (r[0] for r in records if not isinstance(r[1], bytes) or vector_checksum(r[0], r[1]) != r[2])
