"""Opening a state file safely, and running SQL on it. This module loads nothing heavy, so that `info` is quick."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any

from artstream.atomic import replace_keeping_permissions
from artstream.errors import ArtstreamError, Damaged, StateMoved
from artstream.store import schema
from artstream.store.files import LOG, LOG_INDEX, StateFiles
from artstream.store.locks import PRIVATE, lock_file
from artstream.store.rescue import rescue

OLDEST_SQLITE = (3, 35)  # the first with RETURNING, and with ON CONFLICT that names no column
_KEYS_PER_QUERY = 500
_CHECKED_BYTES = 2**27  # a writer checks every page of a state up to this size
_BUSY_PATIENCE, _RESCUE_PATIENCE = 300, 2  # seconds to wait for other connections
_PRAGMAS = """
PRAGMA trusted_schema = OFF;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON; -- on macOS, a plain fsync leaves the data in the drive's cache
PRAGMA checkpoint_fullfsync = ON;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -32768;
PRAGMA wal_autocheckpoint = 8192;
PRAGMA journal_size_limit = 67108864;
"""

logger = logging.getLogger(__name__)


class Database:
    """One connection that threads may share. With no path, it lives in memory.

    A `writer` creates the file if need be, and keeps other writers out. No transaction that writes succeeds once the
    state's files have been renamed or deleted.
    """

    def __init__(self, path: str | os.PathLike[str] | None, *, writer: bool) -> None:
        _check_sqlite_version()
        self.path = None if path is None else os.path.realpath(path)
        self._mutex = threading.RLock()
        self._writer, self._lock_file = False, ExitStack()
        self._files: StateFiles | None = None
        self._rescued_to: str | None = None
        self._move_is_known = False  # to the caller, through StateMoved
        self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        try:
            with self._explained():
                if self.path is None:
                    self._connection.executescript(schema.script())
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
        if writer and _is_blank(path):
            with lock_file(path, ".lock"):
                if _is_blank(path):
                    _create(path)
        files = self._files = StateFiles(path)
        files.check_log_is_here()
        # Readers of a write-ahead log need side files, which a read-only folder cannot take.
        frozen = not writer and not os.access(os.path.dirname(path), os.W_OK) and not os.path.exists(path + LOG)
        address = Path(path).as_uri()
        _check_kind(path, address + ("?immutable=1" if frozen else "?mode=ro"))
        if writer:
            self._lock_file.enter_context(lock_file(path, ".lock"))
        self._connection.close()
        self._connection = sqlite3.connect(
            address + ("?immutable=1" if frozen else "?mode=rw"),
            timeout=_BUSY_PATIENCE,
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        self._connection.executescript(_PRAGMAS)
        if writer:
            if os.path.getsize(path) <= _CHECKED_BYTES and self.one("PRAGMA quick_check(1)") != ("ok",):
                raise self.damaged("some of its pages are corrupt")
            self.all("PRAGMA journal_mode = WAL")  # a copy made with VACUUM INTO comes without a log
        self.all("SELECT 1 FROM sqlite_schema LIMIT 1")
        files.track_log()
        if writer:
            files.become_writer()
            self._writer = True

    def close(self) -> None:
        with self._mutex, self._lock_file:
            if self._files is None:
                return self._connection.close()
            try:
                if self._writer and self.has_moved():
                    self.rescue_unasked()
                elif self._writer:  # SQLite leaves this to the last connection, which may be a long-lived reader's
                    with suppress(ArtstreamError):
                        self.checkpoint()
            finally:
                files, self._files = self._files, None
                files.close(self._connection.close)

    def damaged(self, detail: str, *, repairable: bool = False) -> Damaged:
        remedy = "run artstream check --repair" if repairable else "restore a copy, or start a new one"
        return Damaged(f"The state {self.path} is damaged ({detail}); {remedy}.", detail)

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
            return self.damaged(str(error))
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

    def many(self, statement: str, rows: Iterable[tuple[Any, ...]]) -> None:
        with self._mutex, self._explained():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All or nothing, and one consistent view. Only one thread at a time may be inside."""
        if self._connection.in_transaction:
            yield
            return
        if writing:
            self.check_in_place()
        try:
            self.all("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield
            self.all("COMMIT")
        except BaseException:
            with self._mutex, suppress(sqlite3.Error):
                self._connection.rollback()
            raise
        if writing:
            self.check_in_place()

    def checkpoint(self, patience: float = 0) -> bool:
        """Write the log into the main file and empty it. Returns False if other connections were in the way."""
        with self._mutex:
            self.all(f"PRAGMA busy_timeout = {round(patience * 1000)}")
            try:
                return not self.one("PRAGMA wal_checkpoint(TRUNCATE)")[0]
            finally:
                self.all(f"PRAGMA busy_timeout = {_BUSY_PATIENCE * 1000}")

    def has_moved(self) -> bool:
        """Whether the state's files have been renamed, replaced or deleted. Renaming them back does not undo it."""
        return self._rescued_to is not None or (self._files is not None and self._files.have_moved())

    def check_in_place(self) -> None:
        """Raise `StateMoved` if need be, once a writer has saved what it holds. Call outside any transaction."""
        if self.has_moved():
            self._move_is_known = True
            raise StateMoved(self._rescue())

    def check_before_closing(self) -> None:
        """As `check_in_place`, unless the caller has heard already."""
        if not self._move_is_known:
            self.check_in_place()

    def rescue_unasked(self) -> None:
        """For a move that is noticed while the caller is idle, and so can only be logged."""
        if self._rescued_to is None:
            logger.warning("%s", self._rescue())

    def _rescue(self) -> str:
        """Save everything committed, once, and say where it is."""
        moved = f"The state {self.path} was moved or deleted while in use"
        if not self._writer or self._files is None:
            return f"{moved}."
        with self._mutex:
            if self._rescued_to is None:
                checkpointed = False
                with suppress(ArtstreamError):
                    checkpointed = self.checkpoint(_RESCUE_PATIENCE)
                self._rescued_to = rescue(self._connection, self._files, checkpointed=checkpointed)
        if self._rescued_to is None:
            return f"{moved}, and no copy of it could be written; is the disk full?"
        return f"{moved}, so it takes nothing more. Everything that was answered is in {self._rescued_to}."

    def define_function(self, function: Callable[..., Any]) -> None:
        """Let this connection's SQL call a pure function by its name."""
        self._connection.create_function(function.__name__, -1, function, deterministic=True)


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
    if application != schema.APPLICATION:
        raise ArtstreamError(f"{path} is another program's SQLite file, not an artstream state.")
    if version > schema.FORMAT:
        raise ArtstreamError(
            f"{path} has the newer format {version}, and this artstream reads format {schema.FORMAT}; upgrade it."
        )


def _create(path: str) -> None:
    """Built aside and then renamed, so that a crash never leaves half a state. Only its owner can read it."""
    draft = path + "-new"
    for leftover in (draft, path + LOG, path + LOG_INDEX):
        with suppress(FileNotFoundError):
            os.remove(leftover)
    Path(draft).touch(PRIVATE, exist_ok=False)  # SQLite gives the log and its index the same permissions
    with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.executescript(f"{_PRAGMAS} PRAGMA journal_mode = OFF; {schema.script()} PRAGMA journal_mode = WAL;")
    replace_keeping_permissions(draft, path)
