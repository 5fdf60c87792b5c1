"""What an input is: its id, its metadata, a private copy of its content, and that content's hash."""

import hashlib
import json
import os
import stat
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from artstream.ingest.sources.item import MAX_FILE_BYTES, TOO_LARGE
from artstream.metadata import plain
from artstream.results import Id
from artstream.store.files import refuse_open_state
from extractors import PictureError

MAX_WIDTH = 8192
_DIGEST_BYTES, _STAMP_BYTES = 16, 8


def plain_id(id: Any) -> Id | None:
    if id is None or type(id) is str:
        return id
    try:
        text = str(id)  # Python refuses to write a whole number of thousands of digits
    except Exception as error:
        raise PictureError(f"the id cannot be written as text: {error}") from None
    return int(id) if isinstance(id, int | Integral) else text


def checked_meta(meta: Any) -> tuple[dict[str, Any] | None, str | None]:
    """A copy of the fields, and their JSON. Encoding now makes bad metadata the error of its own item alone."""
    if meta is None:
        return None, None
    try:
        fields = dict(meta)
        return fields, json.dumps(plain(fields)) if fields else None
    except Exception as error:  # the user's objects may raise anything
        raise PictureError(f"the metadata is not a dictionary that can be stored: {error}") from None


def checked_box(box: Any) -> tuple[float, float, float, float]:
    try:
        left, top, right, bottom = map(float, box)
    except TypeError, ValueError, OverflowError:
        raise PictureError("the box must be four numbers: left, top, right and bottom") from None
    return left, top, right, bottom


def own_copy(image: Any) -> Any:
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
            content = read_file(path)
            return content if picture_digest(content, None) == digest else None
    return None


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb", opener=refuse_open_state) as file:
            return file.read()
    except OSError as error:
        raise PictureError(_reason(error)) from None


def _reason(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).lower()


def picture_digest(content: Any, box: Any) -> bytes:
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
    return hasher.digest()[:_DIGEST_BYTES]


def vector_digest(vector: np.ndarray) -> bytes:
    with np.errstate(over="ignore"):
        return _digest(vector.astype("<f4" if vector.itemsize <= 4 else "<f8").data, "vector")


def file_stamp(path: str, box: Any) -> bytes:
    """A hash of a file's path, size and times. Raises `PictureError` unless it is a file of a size that can be read."""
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
    return _digest(os.fsencode(path), (status.st_size, status.st_mtime_ns, status.st_ctime_ns, box))[:_STAMP_BYTES]


def content_id(digest: bytes) -> str:
    """The id of an item that has no other."""
    return f"content:{digest.hex()}"
