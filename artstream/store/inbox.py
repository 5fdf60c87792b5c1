"""How a request from another process reaches the one writer: through a table that the writer polls."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from artstream.errors import ArtstreamError, Contradiction
from artstream.store.database import Database

POLL = 0.1


def post(database: Database, request: Any) -> int:
    return database.one("INSERT INTO inbox (request) VALUES (?) RETURNING number", json.dumps(request))[0]


def withdraw(database: Database, number: int) -> None:
    database.all("DELETE FROM inbox WHERE number = ?", number)


def reply_to(database: Database, number: int) -> Any:
    """The writer's outcome, or None while it has not answered. Its refusal is raised."""
    reply = database.one("SELECT reply FROM inbox WHERE number = ?", number)[0]
    if reply is None:
        return None
    reply = json.loads(reply)
    if "error" in reply:
        raise (Contradiction if reply["contradiction"] else ArtstreamError)(reply["error"])
    return reply["outcome"]


def answer(database: Database, number: int, **reply: Any) -> None:
    """The request is blanked, since it may name an item that is being forgotten."""
    database.all("UPDATE inbox SET request = '', reply = ? WHERE number = ?", json.dumps(reply), number)


class Listener:
    """Calls `serve(number, request)` for each waiting request: at once, and then from a thread."""

    def __init__(self, database: Database, serve: Callable[[int, Any], None]) -> None:
        self._database, self._serve, self._stop = database, serve, threading.Event()
        self._check()
        self._thread = threading.Thread(target=self._listen, name="artstream-inbox", daemon=True)
        self._thread.start()

    def _check(self) -> None:
        for number, request in self._database.all(
            "SELECT number, request FROM inbox WHERE reply IS NULL ORDER BY number"
        ):
            self._serve(number, json.loads(request))

    def _listen(self) -> None:
        while not self._stop.wait(POLL):
            with suppress(ArtstreamError):  # such as a full disk, which the stream itself will report
                self._check()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
