"""A writer's duties between items: serving the inbox, finishing erasures, and noticing that the state has moved."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from artstream.errors import ArtstreamError, Contradiction
from artstream.state import correcting
from artstream.state.state import State
from artstream.store import erasure, inbox, summary

logger = logging.getLogger(__name__)


class Listener:
    """Does those duties at once, and then from a thread. `announce` is called after each request."""

    def __init__(self, state: State, announce: Callable[[], None]) -> None:
        self._state, self._database, self._announce = state, state.database, announce
        self._stop = threading.Event()
        self._poll()
        self._thread = threading.Thread(target=self._listen, name="artstream-inbox", daemon=True)
        self._thread.start()

    def _listen(self) -> None:
        while not self._stop.wait(inbox.POLL):
            try:
                if self._database.has_moved():
                    with self._state.lock:
                        return self._database.rescue_unasked()
                self._poll()
            except ArtstreamError:  # such as a full disk, which the stream itself will report
                continue
            except BaseException:  # even a callback's sys.exit: other processes rely on this thread
                logger.exception("A request from another process met an error.")

    def _poll(self) -> None:
        for number in inbox.unfinished(self._database):
            self._serve(number)
            self._announce()
        erasure.attempt(self._database, self._state.lock)

    def _serve(self, number: int) -> None:
        """Carry out a request, and reply in the same transaction."""
        try:
            with self._state.writing():
                if (message := inbox.take(self._database, number)) is not None:
                    inbox.answer(self._database, number, outcome=self._carry_out(message))
        except Exception as error:  # whatever went wrong, the other process is waiting to hear it
            with self._state.lock, self._database.transaction():
                inbox.answer(self._database, number, error=str(error), contradiction=isinstance(error, Contradiction))

    def _carry_out(self, message: dict[str, Any]) -> Any:
        if "refine" in message:
            changed = self._state.refine(message["refine"])
            return {"changed": changed, "clusters": len(summary.describe(self._database)["clusters"])}
        return correcting.apply(self._state, message["correct"], message["folder"])

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        with suppress(ArtstreamError):
            erasure.attempt(self._database, self._state.lock)
