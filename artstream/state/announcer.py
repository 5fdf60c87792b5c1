"""Passing committed events to the user's callback."""

import logging
from collections import deque
from collections.abc import Callable

from artstream.state.state import State
from artstream.store import events
from artstream.store.events import Event

logger = logging.getLogger(__name__)


class Announcer:
    """Each event after its making is given to `callback` once. A callback that raises is logged, and stops nothing."""

    def __init__(self, state: State, callback: Callable[[Event], object] | None) -> None:
        self._state, self._callback = state, callback
        self._last = events.last_number(state.database)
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
        with self._state.lock:
            if not self._waiting:
                self._waiting.extend(events.after(self._state.database, self._last))
            if not self._waiting:
                return None
            self._last = self._waiting[0].number
            return self._waiting.popleft()
