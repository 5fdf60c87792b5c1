"""Reading ahead of the model, in threads, without ever waiting for a batch to fill."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
_QUICK_BATCH = 2048
_WORKERS = min(16, os.cpu_count() or 1)


def batches(jobs: Iterable[T | Callable[[], T]], size: Callable[[], int]) -> Iterator[list[T]]:
    """Results in order. A callable job is slow, and runs in a pool; `size()` of those make a full batch.

    A batch is whatever has arrived when it is asked for, and about two are held ahead. If `jobs` raises, what came
    before is delivered first.
    """
    queue: deque[Any] = deque()
    changed, undone = threading.Condition(), threading.Semaphore(2 * _WORKERS)
    slow, ended, abandoned = 0, False, False
    failure: BaseException | None = None
    pool = ThreadPoolExecutor(_WORKERS, "artstream-decode")

    def read() -> None:
        nonlocal slow, ended, failure
        try:
            for job in jobs:
                entry: Any = job
                if callable(job):
                    undone.acquire()  # pictures are large until they are decoded
                    entry = pool.submit(job)
                    entry.add_done_callback(lambda _: undone.release())
                with changed:
                    queue.append(entry)
                    slow += entry is not job
                    changed.notify()
                    while not abandoned and (len(queue) >= 2 * _QUICK_BATCH or slow >= 2 * size()):
                        changed.wait()
                    if abandoned:
                        return
        except BaseException as error:
            failure = error
        finally:
            with changed:
                ended = True
                changed.notify()

    threading.Thread(target=read, name="artstream-read", daemon=True).start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: queue or ended)
                first = queue[0] if queue else None
            if first is None:
                break
            if isinstance(first, Future):
                first.result()  # more arrive meanwhile
            with changed:
                batch: list[Any] = []
                limit = slow - size()
                while queue and len(batch) < _QUICK_BATCH and slow > limit:
                    batch.append(queue.popleft())
                    slow -= isinstance(batch[-1], Future)
                changed.notify()
            yield [entry.result() if isinstance(entry, Future) else entry for entry in batch]
        if failure is not None:
            raise failure
    finally:
        with changed:
            abandoned = True
            changed.notify()
        pool.shutdown(cancel_futures=True)
