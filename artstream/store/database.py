"""Opening a state file safely, and its schema. This module loads nothing heavy, so that `info` is quick."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any

from artstream.errors import ArtstreamError, Busy

FORMAT = 1
APPLICATION = 0x41525453  # "ARTS"
OLDEST_SQLITE = (3, 35)  # the first with RETURNING, and with ON CONFLICT that names no column
_KEYS_PER_QUERY = 500
_CHECKED_BYTES = 2**27  # a writer checks every page of a state up to this size
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE vectors (row INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, vector BLOB NOT NULL);
CREATE TABLE thumbnails (row INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TABLE items (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, row INTEGER NOT NULL, novelty REAL NOT NULL,
    meta TEXT, file TEXT, origin TEXT, stamp BLOB, earlier TEXT
);
CREATE INDEX items_by_row ON items (row);
CREATE TABLE failures (id TEXT PRIMARY KEY, error TEXT NOT NULL);
CREATE TABLE arrays (name TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE events (
    number INTEGER PRIMARY KEY, kind TEXT NOT NULL, cluster INTEGER NOT NULL, other INTEGER,
    seen INTEGER NOT NULL, examples TEXT NOT NULL
);
CREATE TABLE inbox (number INTEGER PRIMARY KEY AUTOINCREMENT, request TEXT NOT NULL, reply TEXT);
"""


class Database:
    """One connection that threads may share. With no path, it lives in memory.

    A `writer` creates the file if need be, and holds a lock beside it that keeps other writers out.
    """

    def __init__(self, path: str | os.PathLike[str] | None, *, writer: bool) -> None:
        _check_sqlite_version()
        self.path = None if path is None else os.path.realpath(path)
        self._mutex = threading.RLock()
        self._lock: Any = None
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        try:
            with self._explained():
                if self.path is None:
                    self._connection.executescript(_SCHEMA)
                else:
                    self._open(self.path, writer)
        except BaseException:
            self.close()
            raise

    def _open(self, path: str, writer: bool) -> None:
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
            raise ArtstreamError(f"The state {path} must be a file in a folder that exists.")
        if not writer and _is_blank(path):
            raise ArtstreamError(f"There is no state at {path}; make one with: artstream cluster FOLDER")
        # Readers of a write-ahead log need side files, which a read-only folder cannot take.
        frozen = not writer and not os.access(os.path.dirname(path), os.W_OK) and not os.path.exists(path + "-wal")
        address = Path(path).as_uri() + ("?immutable=1" if frozen else "?mode=rw")
        if not _is_blank(path):
            _check_kind(path, address if frozen else address.replace("?mode=rw", "?mode=ro"))
        if writer:
            self._take_lock(path)
            if _is_blank(path):
                _create(path)
        self._connection.close()
        self._connection = sqlite3.connect(
            address, timeout=300, uri=True, isolation_level=None, check_same_thread=False
        )
        self._connection.executescript(
            "PRAGMA trusted_schema = OFF; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 67108864;"
        )
        if writer and os.path.getsize(path) <= _CHECKED_BYTES and self.one("PRAGMA quick_check(1)") != ("ok",):
            raise self.damaged("some of its pages are corrupt")

    def _take_lock(self, path: str) -> None:
        import filelock

        lock = filelock.FileLock(path + ".lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise Busy(f"Another artstream is writing to {path}; wait for it, or use another --state.") from None
        self._lock = lock

    def close(self) -> None:
        with self._mutex:
            self._connection.close()
            if self._lock is not None:
                with suppress(OSError):
                    os.remove(self._lock.lock_file)
                self._lock.release()
                self._lock = None

    def damaged(self, detail: object) -> ArtstreamError:
        return ArtstreamError(f"The state {self.path} is damaged ({detail}); restore a copy, or start a new one.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> ArtstreamError:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_NOTADB":
            return ArtstreamError(f"{self.path} is not an artstream state, or its header is damaged.")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            return self.damaged(error)
        hint = (
            "; is the disk full? All that was answered is saved."
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR"))
            else "."
        )
        return ArtstreamError(f"Cannot use the state {self.path}: {getattr(error, 'strerror', None) or error}{hint}")

    def all(self, query: str, *values: Any) -> list[Any]:
        with self._mutex:
            try:
                return self._connection.execute(query, values).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._explain(error) from error

    def one(self, query: str, *values: Any) -> Any:
        return next(iter(self.all(query, *values)), None)

    def among(self, query: str, keys: Iterable[Any]) -> list[Any]:
        """Run a query that ends in IN, over any number of keys."""
        parts = batched(keys, _KEYS_PER_QUERY, strict=False)
        return [row for part in parts for row in self.all(f"{query} ({','.join('?' * len(part))})", *part)]

    def many(self, statement: str, rows: list[tuple[Any, ...]]) -> None:
        with self._mutex, self._explained():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All or nothing, and one consistent view. Only one thread at a time may be inside."""
        if self._connection.in_transaction:
            yield
            return
        try:
            self.all("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield
            self.all("COMMIT")
        except BaseException:
            with self._mutex, suppress(sqlite3.Error):
                self._connection.rollback()
            raise

    def fact(self, name: str) -> Any:
        found = self.one("SELECT value FROM facts WHERE name = ?", name)
        try:
            return found and json.loads(found[0])
        except ValueError as error:
            raise self.damaged(f"its {name} cannot be read") from error

    def set_fact(self, name: str, value: Any) -> None:
        self.all("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed, found = (".".join(map(str, version)) for version in (OLDEST_SQLITE, sqlite3.sqlite_version_info))
        raise ArtstreamError(
            f"artstream needs SQLite {needed} or newer, and this Python has {found}; use a Python with a newer one."
        )


def _is_blank(path: str) -> bool:
    return not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path))


def _check_kind(path: str, address: str) -> None:
    """Read-only, so that somebody else's file is never written to."""
    with closing(sqlite3.connect(address, timeout=30, uri=True)) as probe:
        application, version = (
            probe.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
    if application != APPLICATION:
        raise ArtstreamError(f"{path} is another program's SQLite file, not an artstream state.")
    if version > FORMAT:
        raise ArtstreamError(
            f"{path} has the newer format {version}, and this artstream reads format {FORMAT}; upgrade it."
        )


def _create(path: str) -> None:
    """Built aside and then renamed, so that a crash never leaves half a state."""
    draft = path + "-new"
    for leftover in (draft, path + "-wal", path + "-shm"):
        with suppress(FileNotFoundError):
            os.remove(leftover)
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA} PRAGMA journal_mode = WAL;")
    os.replace(draft, path)
