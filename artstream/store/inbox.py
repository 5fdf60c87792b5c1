"""How a request from another process reaches the one writer: through a table that the writer polls.

Its sender holds a lock file for as long as it waits. A request that nobody waits for is dropped, so a command that was
killed is never carried out later.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from artstream.errors import ArtstreamError, Busy, Contradiction
from artstream.store.database import Database
from artstream.store.locks import lock_file

POLL = 0.1  # seconds
_LOCK_PATIENCE = 5.0  # seconds; a sender whose transaction failed holds the same number's lock for a moment


def _senders_lock(database: Database, number: int, timeout: float = 0) -> AbstractContextManager[None]:
    return lock_file(str(database.path), f".request-{number}", timeout=timeout)


@contextmanager
def posted(database: Database, request: Any) -> Iterator[int]:
    """Post a request, give its number, and withdraw it on leaving."""
    with ExitStack() as waiting:
        with database.transaction():
            number = database.one("INSERT INTO inbox (request) VALUES (?) RETURNING number", json.dumps(request))[0]
            waiting.enter_context(_senders_lock(database, number, _LOCK_PATIENCE))
        try:
            yield number
        finally:
            waiting.close()  # first, because the deletion may have to wait for the writer
            with suppress(ArtstreamError), database.transaction():  # failing that, the next writer drops it
                _drop(database, number)


def reply_to(database: Database, number: int) -> Any:
    """The writer's outcome, or None while it has not answered. Its refusal is raised."""
    found = database.one("SELECT reply FROM inbox WHERE number = ?", number)
    if found is None:
        raise ArtstreamError("The request was dropped, since its lock file was deleted; look whether it took effect.")
    if found[0] is None:
        return None
    reply = json.loads(found[0])
    if "error" in reply:
        raise (Contradiction if reply["contradiction"] else ArtstreamError)(reply["error"])
    return reply["outcome"]


def unfinished(database: Database) -> list[int]:
    """The numbers of the requests to `take`: those with no reply, and those whose sender has gone."""
    rows = database.all("SELECT number, reply IS NULL FROM inbox ORDER BY number")
    return [number for number, unanswered in rows if unanswered or not _is_awaited(database, number)]


def take(database: Database, number: int) -> Any:
    """The request, if it is still wanted, else None. Call in the transaction that carries it out."""
    if not _is_awaited(database, number):
        return _drop(database, number)
    found = database.one("SELECT request FROM inbox WHERE number = ? AND reply IS NULL", number)
    return found and json.loads(found[0])


def answer(database: Database, number: int, **reply: Any) -> None:
    """The request is blanked, since it may name an item that is being forgotten."""
    database.all("UPDATE inbox SET request = '', reply = ? WHERE number = ?", json.dumps(reply), number)


def _is_awaited(database: Database, number: int) -> bool:
    try:
        with _senders_lock(database, number):
            return False
    except Busy, PermissionError:  # the latter for another user's lock
        return True


def _drop(database: Database, number: int) -> None:
    database.all("DELETE FROM inbox WHERE number = ?", number)
