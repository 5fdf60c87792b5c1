"""An ingest loop on a queue, with an alert for each new cluster.

python examples/ingest_loop.py FOLDER
"""

import queue
import sys
import threading
from pathlib import Path

from artstream import Event, Pipeline


def alert(event: Event) -> None:
    if event.kind == "appear":
        print(f"ALERT: new cluster {event.cluster}, such as {event.examples[0]}")


def produce(inbox: queue.Queue[tuple[str, bytes] | None]) -> None:
    """Stands for a camera or a message broker."""
    for path in sorted(Path(sys.argv[1]).rglob("*.*")):
        inbox.put((str(path), path.read_bytes()))
    inbox.put(None)


inbox: queue.Queue[tuple[str, bytes] | None] = queue.Queue(maxsize=64)
threading.Thread(target=produce, args=(inbox,), daemon=True).start()
with Pipeline("ingest.db", on_event=alert) as pipeline:
    for name, data in iter(inbox.get, None):
        result = pipeline.add(data, id=name)  # committed on return, so the message can be acknowledged now
        print(name, result.error or result.cluster)
    pipeline.refine()
