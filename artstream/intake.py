"""From an item to an arrival: its id and content hash, and its vector and thumbnail if that content is new."""

import hashlib
import json
import os
import stat
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from artstream.continual.grid import to_stored, usable
from artstream.metadata import plain
from artstream.results import Id
from artstream.sources.item import MAX_FILE_BYTES, TOO_LARGE, Item, Unreadable
from artstream.store.files import refuse_open_state
from artstream.store.items import Arrival, Items
from extractors import PictureError
from extractors.embedder import Embedded, Embedder

MAX_WIDTH = 8192
Work = Callable[[], Arrival]


class _Picture:
    """New content, shared by all the arrivals that have it until the last of them is dropped."""

    def __init__(self) -> None:
        self.lock, self.taken = threading.Lock(), False
        self.prepared: Any = None
        self.embedded: Future[Embedded] = Future()


class Intake:
    """Content that `known` holds, or that is already on its way there, is neither decoded nor embedded."""

    def __init__(self, embedder: Embedder, known: Items, *, thumbnails: bool) -> None:
        self._embedder, self._known, self._thumbnails = embedder, known, thumbnails
        self._on_the_way: WeakValueDictionary[bytes, _Picture] = WeakValueDictionary()
        self._lock = threading.Lock()

    def begin(self, item: Item) -> Arrival | Work:
        """The quick part, done before the source can reuse its buffer. The rest is returned as work."""
        arrival, image = Arrival("unnamed", origin=item.origin), item.image
        try:
            if (id := _plain_id(item.id)) is not None:
                arrival.id = id
            elif isinstance(image, str | os.PathLike):
                arrival.id = os.path.abspath(os.fsdecode(image))
            arrival.meta, arrival.meta_json = _checked_meta(item.meta)
            box = None if item.box is None else _checked_box(item.box)
            if isinstance(image, Unreadable):
                raise PictureError(image.reason)
            if isinstance(image, str | os.PathLike):
                return self._begin_file(arrival, id, os.path.abspath(os.fsdecode(image)), box)
            content = _own_copy(image)
        except PictureError as error:
            arrival.error = str(error)
            return arrival
        if isinstance(content, np.ndarray) and content.ndim == 1:
            with np.errstate(over="ignore"):
                arrival.digest = _digest(content.astype("<f4" if content.itemsize <= 4 else "<f8").data, "vector")
            arrival.vector, arrival.is_picture = content, False
            arrival.id = _content_id(arrival) if id is None else id
            return arrival
        return partial(self._read, arrival, lambda: content, box, named=id is not None)

    def _begin_file(self, arrival: Arrival, id: Id | None, path: str, box: Any) -> Arrival | Work:
        if id is None:
            arrival.id = path if box is None else f"{path}::{','.join(f'{side:g}' for side in box)}"
            arrival.origin = path
        try:
            status = os.stat(path)
        except (OSError, ValueError) as error:
            raise PictureError(_reason(error)) from None
        if not stat.S_ISREG(status.st_mode):
            raise PictureError(
                "a folder, which must be named as a source" if stat.S_ISDIR(status.st_mode) else "not a file"
            )
        if status.st_size > MAX_FILE_BYTES:
            raise PictureError(TOO_LARGE)
        arrival.file = path if box is None else None
        arrival.stamp = _digest(os.fsencode(path), (status.st_size, status.st_mtime_ns, status.st_ctime_ns, box))[:8]
        if digest := self._known.digest_if_unchanged(arrival.id, arrival.stamp):
            arrival.digest = digest
            return arrival
        return partial(self._read, arrival, partial(_read_file, path), box, named=True)

    def _read(self, arrival: Arrival, fetch: Callable[[], Any], box: Any, *, named: bool) -> Arrival:
        try:
            content = fetch()
            arrival.digest = _picture_digest(content, box)
            arrival.id = arrival.id if named else _content_id(arrival)
            with self._lock:  # before the state is asked, so that a twin committed in between is not missed
                picture = self._on_the_way.setdefault(arrival.digest, _Picture())
            if not self._known.rows_of([arrival.digest]):
                with picture.lock:
                    if picture.prepared is None and not picture.taken:
                        picture.prepared = self._embedder.prepare(content, box)
                arrival.picture = picture
        except PictureError as error:
            arrival.error = str(error)
        return arrival

    def _embed_pictures(self, arrivals: list[Arrival], in_lane: bool) -> None:
        own = {}
        for arrival in arrivals:
            with arrival.picture.lock:
                if not arrival.picture.taken:
                    own[arrival.picture] = arrival.picture.prepared
                    arrival.picture.prepared, arrival.picture.taken = None, True
        try:
            options = {"thumbnails": self._thumbnails, "in_lane": in_lane}
            for picture, embedded in zip(
                own, self._embedder.finish([*own.values()], **options) if own else (), strict=True
            ):
                picture.embedded.set_result(embedded)
        except BaseException as error:
            with self._lock:
                self._on_the_way.clear()  # so that a second try starts afresh
            for picture in own:  # their twins are waiting
                picture.embedded.set_exception(error)
            raise
        for arrival in arrivals:
            arrival.vector, arrival.thumbnail, arrival.error = arrival.picture.embedded.result()

    def embed(self, batch: list[Arrival], *, in_lane: bool = False) -> None:
        """Give each arrival that needs one its vector as stored, or an error."""
        self._embed_pictures([arrival for arrival in batch if arrival.picture is not None], in_lane)
        by_width: dict[int, list[Arrival]] = {}
        for arrival in batch:
            if arrival.vector is not None:
                by_width.setdefault(len(arrival.vector), []).append(arrival)
        for arrivals in by_width.values():
            X = np.array([arrival.vector for arrival in arrivals], np.float64)
            good = usable(X)
            stored = iter(to_stored(X[good]))
            for arrival, fine in zip(arrivals, good.tolist(), strict=True):
                arrival.vector = next(stored) if fine else None
                arrival.error = None if fine else "the vector is all zeros, or holds NaN or infinity"


def _plain_id(id: Any) -> Id | None:
    if id is None or type(id) is str:
        return id
    try:
        text = str(id)  # Python refuses to write a whole number of thousands of digits
    except Exception as error:
        raise PictureError(f"the id cannot be written as text: {error}") from None
    return int(id) if isinstance(id, int | Integral) else text


def _checked_meta(meta: Any) -> tuple[dict[str, Any] | None, str | None]:
    """A copy of the fields, and their JSON. Encoding now makes bad metadata the error of its own item alone."""
    if meta is None:
        return None, None
    try:
        fields = dict(meta)
        return fields, json.dumps(plain(fields)) if fields else None
    except Exception as error:  # the user's objects may raise anything
        raise PictureError(f"the metadata is not a dictionary that can be stored: {error}") from None


def _checked_box(box: Any) -> tuple[float, float, float, float]:
    try:
        left, top, right, bottom = map(float, box)
    except TypeError, ValueError, OverflowError:
        raise PictureError("the box must be four numbers: left, top, right and bottom") from None
    return left, top, right, bottom


def _own_copy(image: Any) -> Any:
    """Bytes, an array with channels last, or a PIL image, which the caller can no longer change."""
    if isinstance(image, bytes | bytearray | memoryview):
        if len(image) > MAX_FILE_BYTES:
            raise PictureError(TOO_LARGE)
        return bytes(image)
    if hasattr(image, "getpixel"):
        from extractors.decode import detach

        return detach(image)
    if hasattr(image, "detach"):
        image = image.detach().cpu()
        image = (image.float() if image.is_floating_point() else image).numpy()
        image = np.moveaxis(image, 0, -1) if image.ndim == 3 else image
    try:
        array = np.array(image, order="C")
    except ValueError, TypeError:
        array = np.array(None)
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2, 3):
        raise PictureError(f"a {type(image).__name__} of shape {array.shape} is neither a picture nor a vector")
    if array.ndim == 1 and not 0 < len(array) <= MAX_WIDTH:
        raise PictureError(f"a vector must have 1 to {MAX_WIDTH:,} numbers, not {len(array):,}")
    return array


def reopen(path: str, digest: bytes) -> bytes | None:
    """A file's bytes, if they are still those that were learned."""
    with suppress(OSError, PictureError):
        if os.path.isfile(path) and os.path.getsize(path) <= MAX_FILE_BYTES:
            content = _read_file(path)
            return content if _picture_digest(content, None) == digest else None
    return None


def _read_file(path: str) -> bytes:
    try:
        with open(path, "rb", opener=refuse_open_state) as file:
            return file.read()
    except OSError as error:
        raise PictureError(_reason(error)) from None


def _reason(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).lower()


def _picture_digest(content: Any, box: Any) -> bytes:
    if isinstance(content, bytes):
        return _digest(content, box)
    if isinstance(content, np.ndarray):
        return _digest(content.tobytes(), (content.shape, content.dtype.str, box))
    return _digest(
        content.tobytes(), (content.size, content.mode, content.getpalette(), content.info.get("transparency"), box)
    )


def _digest(data: Any, context: Any) -> bytes:
    hasher = hashlib.sha256(data)
    hasher.update(repr(context).encode())
    return hasher.digest()[:16]


def _content_id(arrival: Arrival) -> str:
    return f"content:{arrival.digest.hex()}"
