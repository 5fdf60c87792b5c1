"""Lists of paths, and manifests whose records give a path or a vector, with an optional id, box and metadata."""

import io
import math
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import normalize

import numpy as np

from artstream.ingest.sources.item import Item, failure
from artstream.ingest.sources.text import MAX_LINE, TOO_LONG, Record, lines, simplify
from artstream.metadata import renamed

PATH_KEYS = ("path", "filepath", "imagepath", "file", "filename", "image")
_VECTOR_KEYS = ("vector", "embedding", "x")
_SIDES = ("left", "top", "right", "bottom")


def locate(path: str, folder: str | None) -> str:
    """A listed path, made absolute: from the list's own folder, unless it exists only from the working folder."""
    tidied = os.path.expanduser(path.strip().strip("\"'"))
    for spelling in dict.fromkeys((path, tidied, normalize("NFC", tidied), normalize("NFD", tidied))):
        for candidate in dict.fromkeys((os.path.join(folder or "", spelling), spelling)):
            if os.path.lexists(candidate):
                return os.path.abspath(candidate)
    return os.path.abspath(os.path.join(folder or "", path))


def listed_paths(file: io.BufferedReader, name: str, folder: str | None, nul: bool) -> Iterator[str | Item]:
    """Absolute paths, and a failure for each overlong line. No path holds NUL, so one means it is the separator."""
    start = file.peek()
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        yield failure(name, "the list is UTF-16; save it as UTF-8")
        return
    nul = nul or b"\0" in start
    for number, line in enumerate(_until_nul(file) if nul else lines(file), 1):
        if line is None:
            yield failure(f"{name}::{number}", TOO_LONG)
        elif line.strip():
            yield locate(line if nul else line.removesuffix("\n"), folder)


def _until_nul(file: io.BufferedReader) -> Iterator[str | None]:
    rest, skipping = b"", False
    while chunk := file.read1():
        *whole, rest = (rest + chunk).split(b"\0")
        yield from map(os.fsdecode, whole[skipping:])
        skipping = skipping and not whole
        if len(rest) > MAX_LINE:
            if not skipping:
                yield None
            rest, skipping = b"", True
    if not skipping:
        yield os.fsdecode(rest)


def manifest_items(records: Iterable[Record], path: str | None) -> Iterator[Item]:
    for row, (line, record) in enumerate(records):
        place = f"{path or 'stdin'}::{row}"
        if isinstance(record, str):
            yield failure(place, f"line {line}: {record}")
            continue
        id = _take(record, ("id",))
        if id is not None and (isinstance(id, bool) or not isinstance(id, str | int)):
            yield failure(place, f"line {line}: an id must be a string or a whole number")
            continue
        try:
            yield _item(id, record, path, place)
        except ValueError as error:
            yield failure(place if id is None else id, f"line {line}: {error}")


def _item(id: str | int | None, record: dict[str, Any], path: str | None, place: str) -> Item:
    vector = _take(record, _VECTOR_KEYS, list)
    if vector is not None:
        if not set(map(type, vector)) <= {int, float}:
            raise ValueError("a vector must be a flat list of numbers")
        try:
            values = np.array(vector, np.float64)
        except OverflowError:
            raise ValueError("the vector holds a number that is too large") from None
        return (
            Item(id, values, _meta(record))
            if id is not None or not path
            else Item(place, values, _meta(record), origin=path)
        )
    picture = _take(record, PATH_KEYS, str)
    if picture is None:
        raise ValueError("it has no path")
    if "\n" in picture and not os.path.exists(locate(picture, path and os.path.dirname(path))):
        raise ValueError("the path runs over several lines; is a quotation mark left open?")
    box = _box(record)
    return Item(id, locate(picture, path and os.path.dirname(path)), _meta(record), box)


def _take(record: dict[str, Any], keys: tuple[str, ...], kind: type = object) -> Any:
    """Remove and return the first of these fields that is present, whatever its case. An empty one counts as None."""
    columns = {simplify(column): column for column in reversed(record)}
    for key in keys:
        if key in columns and isinstance(record[columns[key]], kind):
            value = record.pop(columns[key])
            return None if value == "" else value
    return None


def _box(record: dict[str, Any]) -> tuple[float, float, float, float] | None:
    box = _take(record, ("box", "crop", "cropbox"))
    if box is None and set(_SIDES) <= set(map(simplify, record)):
        sides = [_take(record, (side,)) for side in _SIDES]
        box = None if sides == [None] * 4 else sides
    if box is None:
        return None
    try:
        left, top, right, bottom = map(float, re.split(r"[\s,;]+", box.strip("[]() ")) if isinstance(box, str) else box)
        if not (left < right and top < bottom and math.isfinite(left + top + right + bottom)):
            raise ValueError
    except TypeError, ValueError, OverflowError:
        raise ValueError(
            f"the box {box!r} is not left, top, right and bottom in pixels, with a decimal point"
        ) from None
    return left, top, right, bottom


def _meta(record: dict[str, Any]) -> dict[str, Any] | None:
    """What is left of a record, with any nested `meta` object lifted to the top, and renamed where it differs."""
    nested = _take(record, ("meta", "metadata"), dict) or {}
    distinct = {name: value for name, value in nested.items() if name not in record or record[name] != value}
    return (renamed(distinct, record) | record) or None
