"""Working ahead of the learner, in threads, without ever waiting for a batch to fill."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from extractors.pace import Pace

_QUICK_BATCH = 2048
_SLOW_AHEAD = 1024  # finished early, so that the backbone has work while the learner regroups
_WORKERS = min(16, os.process_cpu_count() or 1)


class _Batch(NamedTuple):
    future: Future[Any]
    size: int
    slow: int


class Prefetch[Job, T]:
    """Jobs become batches of results, in order. If `jobs` raises, what came before is delivered first.

    A callable job is slow, and runs in a pool. Whenever one of `pace().lanes` is free, it takes what has arrived, up
    to `pace().batch` slow jobs, and has `finish` turn that into results.
    """

    def __init__(
        self, jobs: Iterable[Job | Callable[[], Job]], finish: Callable[[list[Job]], list[T]], pace: Callable[[], Pace]
    ) -> None:
        self._jobs, self._finish, self._pace = jobs, finish, pace
        self._arrived: deque[Any] = deque()
        self._batches: deque[_Batch] = deque()
        self._changed = threading.Condition()
        self._slow = 0
        self._asking = self._ended = self._abandoned = False
        self._failure: BaseException | None = None
        self._pool = ThreadPoolExecutor(_WORKERS, "artstream-decode")
        self._lanes = ThreadPoolExecutor(1024, "artstream-embed")  # threads start only as they are needed

    def batches(self) -> Generator[list[T]]:
        threading.Thread(target=self._read, name="artstream-read", daemon=True).start()
        threading.Thread(target=self._dispatch, name="artstream-dispatch", daemon=True).start()
        try:
            while batch := self._take():
                yield batch
            if self._failure is not None:
                raise self._failure
        finally:
            with self._changed:
                self._abandoned = True
                self._changed.notify_all()
            self._pool.shutdown(cancel_futures=True)
            self._lanes.shutdown(wait=False, cancel_futures=True)  # they touch no state, and Ray may be slow to answer

    def _wake(self, _: object = None) -> None:
        with self._changed:
            self._changed.notify_all()

    def _read(self) -> None:
        undone = threading.Semaphore(2 * _WORKERS)
        try:
            for job in self._jobs:
                entry: Any = job
                if callable(job):
                    undone.acquire()  # pictures are large until they are decoded
                    entry = self._pool.submit(job)
                    entry.add_done_callback(lambda _: undone.release())
                with self._changed:
                    self._arrived.append(entry)
                    self._slow += entry is not job
                    if entry is not job or (self._asking and len(self._arrived) == 1):
                        self._changed.notify_all()
                    while not self._abandoned and (
                        len(self._arrived) >= _QUICK_BATCH or (self._slow and self._slow >= 2 * self._pace().batch)
                    ):
                        self._changed.wait()
                    if self._abandoned:
                        return
        except BaseException as error:
            self._failure = error
        finally:
            self._ended = True
            self._wake()

    def _is_due(self) -> bool:
        """Quick jobs gather until the learner asks for them, since each batch costs it a commit."""
        pace, batches = self._pace(), self._batches
        return (
            bool(self._slow or (self._asking and self._arrived and not batches))
            and sum(not batch.future.done() for batch in batches) < pace.lanes
            and sum(batch.size for batch in batches) < _QUICK_BATCH + pace.lanes * pace.batch
            and sum(batch.slow for batch in batches) < _SLOW_AHEAD + pace.lanes * pace.batch
        )

    def _dispatch(self) -> None:
        with self._changed:
            while True:
                self._changed.wait_for(lambda: self._abandoned or self._is_due())
                if self._abandoned:
                    return
                entries: list[Any] = []
                slow, most = 0, self._pace().batch
                while self._arrived and slow < most:
                    entries.append(self._arrived.popleft())
                    slow += isinstance(entries[-1], Future)
                self._slow -= slow
                try:
                    future = self._lanes.submit(self._complete, entries)
                except RuntimeError:  # the interpreter is exiting
                    return
                self._batches.append(_Batch(future, len(entries), slow))
                future.add_done_callback(self._wake)
                self._changed.notify_all()

    def _complete(self, entries: list[Any]) -> list[T]:
        return self._finish([entry.result() if isinstance(entry, Future) else entry for entry in entries])

    def _take(self) -> list[T]:
        """The finished batches as one, or nothing at the end. A batch that failed raises in its turn."""
        batches = self._batches
        with self._changed:
            self._asking = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: batches[0].future.done() if batches else self._ended and not self._arrived)
            self._asking = False
            taken = batches.popleft().future.result() if batches else []
            while batches and batches[0].future.done() and not batches[0].future.exception():
                taken += batches.popleft().future.result()
            self._changed.notify_all()
        return taken
