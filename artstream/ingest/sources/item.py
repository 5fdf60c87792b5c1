"""One input, with the user's id."""

from dataclasses import dataclass, field
from typing import Any

from artstream.results import Id

MAX_FILE_BYTES = 256 * 2**20
TOO_LARGE = f"the file is over the limit of {MAX_FILE_BYTES >> 20} MiB"


@dataclass(slots=True)
class Item:
    """`image` is a path, a file's bytes, a PIL image, a picture array or tensor, or a 1-D vector.

    `meta` is passed through to the result. `box` is (left, top, right, bottom) in pixels of the upright picture.
    """

    id: Id | None
    image: Any
    meta: dict[str, Any] | None = None
    box: tuple[float, float, float, float] | None = None
    origin: str | None = field(default=None, kw_only=True)
    """The file that the id was made from. When that is gone, an item with the same content is this one, moved."""


@dataclass(frozen=True)
class Unreadable:
    """In place of an image: why a source could not supply it."""

    reason: str


def failure(id: Id, reason: str | Exception) -> Item:
    if isinstance(reason, Exception):
        reason = getattr(reason, "strerror", None) or str(reason) or type(reason).__name__
    return Item(id, Unreadable(str(reason)))
