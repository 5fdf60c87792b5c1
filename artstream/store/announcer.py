"""Passing committed events to the user's callback."""

import logging
from collections import deque
from collections.abc import Callable

from artstream.store import summary
from artstream.store.journal import Journal
from artstream.store.summary import Event

logger = logging.getLogger(__name__)


class Announcer:
    """Each event after its making is given to `callback` once. A callback that raises is logged, and stops nothing."""

    def __init__(self, journal: Journal, callback: Callable[[Event], object] | None) -> None:
        self._journal, self._callback = journal, callback
        self._last = summary.last_event(journal.database)
        self._waiting: deque[Event] = deque()

    def announce(self) -> None:
        if self._callback is None:
            return
        while event := self._next():
            try:
                self._callback(event)
            except Exception:
                logger.exception("on_event failed on event %d, which events() still lists.", event.number)

    def _next(self) -> Event | None:
        with self._journal.lock:
            if not self._waiting:
                self._waiting.extend(summary.events(self._journal.database, self._last))
            if not self._waiting:
                return None
            self._last = self._waiting[0].number
            return self._waiting.popleft()
