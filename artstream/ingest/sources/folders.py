"""Pictures in a folder, now and as they arrive."""

import os
import time
from collections.abc import Callable, Iterator
from threading import Event

from artstream.ingest.sources.item import Item, failure
from artstream.store.files import refuse_open_state

PICTURES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".webp", ".avif", ".avifs", ".heic", ".heif"),
    *(".hif", ".tif", ".tiff", ".bmp", ".jp2", ".j2k", ".ppm", ".pgm", ".pbm", ".pnm", ".ico"),
)
LINKS_MARKER = ".artstream-links"
"""Marks a folder written by `export`, whose links must not come back as new items."""
_SIDECAR_FOLDERS = ("__MACOSX", "@eaDir")
_POLL, _SETTLE, _PATIENCE = 0.4, 2.0, 60.0  # seconds


def is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name in _SIDECAR_FOLDERS


def is_picture(name: str) -> bool:
    """Whether a name, or a member's path in an archive, is that of a picture and not a sidecar."""
    return name.lower().endswith(PICTURES) and not any(map(is_hidden, name.split("/")))


def walk(folder: str, pass_over: Callable[[], None], above: frozenset[str] = frozenset()) -> Iterator[Item]:
    """Depth first, by name. Links are followed, except back to a folder above."""
    real = os.path.realpath(folder)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield failure(folder, error)
        return
    if real in above or (above and any(entry.name == LINKS_MARKER for entry in entries)):
        return pass_over()
    for entry in entries:
        if is_hidden(entry.name):
            pass_over()
        elif os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir():
            yield from walk(entry.path, pass_over, above | {real})
        elif entry.name.lower().endswith(PICTURES):
            yield Item(entry.path, entry.path, origin=entry.path)
        else:
            pass_over()


def watch(folder: str, stop: Event) -> Iterator[Item]:
    """Each picture once it has stopped changing, and again only if it changes later. Ends when `stop` is set."""
    seen: dict[str, tuple[tuple[int, int], float | None]] = {}  # size and time; since when, or None once taken
    while not stop.is_set():
        earlier, seen, started = seen, {}, time.monotonic()
        settled = []
        for item in walk(folder, lambda: None):
            try:
                status = os.stat(item.image)
            except OSError, TypeError:  # gone again, or a folder that cannot be listed yet
                continue
            stamp = status.st_size, status.st_mtime_ns
            was, since = earlier.get(item.image, (None, None))
            since = since if was == stamp else started
            if since is not None and started - since >= _SETTLE:
                still = max(started - since, time.time() - status.st_ctime)
                if still >= _PATIENCE or not _unfinished(item.image):
                    settled.append(item)
                    since = None
            seen[item.image] = stamp, since
        pause = max(_POLL, 4 * (time.monotonic() - started))  # a large folder is listed less often
        yield from settled
        stop.wait(pause)


def _unfinished(path: str) -> bool:
    """Whether a file is empty, or a JPEG or PNG without its closing mark, as when a copy has stalled."""
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb", opener=refuse_open_state) as file:
            head = file.read(4)
            file.seek(max(0, file.seek(0, os.SEEK_END) - 32))
            tail = file.read()
    except OSError:
        return True
    if head.startswith(b"\xff\xd8"):
        return b"\xff\xd9" not in tail
    return b"IEND" not in tail if head == b"\x89PNG" else not head
