"""Lines, and records from CSV and JSON lines, as people save them."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO, Any

from artstream.errors import ArtstreamError

MAX_LINE = 2**20
TOO_LONG = f"the line is over the limit of {MAX_LINE:,} characters"
_DELIMITERS = ",;\t|"
_HEADER_LINES = 50
_MAX_DEPTH = 32

Record = tuple[int, dict[str, Any] | str]
"""A line number, with the line's fields or what is wrong with it."""


def lines(file: IO[bytes]) -> Iterator[str | None]:
    """Each line with its ending; None for one that is too long. Bytes that are not UTF-8 are kept, as in file names."""
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
    while line := text.readline(MAX_LINE + 1):
        if len(line) <= MAX_LINE:
            yield line
            continue
        yield None
        while line and not line.endswith("\n"):
            line = text.readline(MAX_LINE)


def simplify(column: str) -> str:
    """A column's name without its case, spaces or punctuation."""
    return "".join(filter(str.isalnum, column)).lower()


def json_records(file: IO[bytes]) -> Iterator[Record]:
    """One object to a line. A bare string stands for {"path": ...}, and a bare list for {"vector": ...}."""
    for number, line in enumerate(lines(file), 1):
        if line is None:
            yield number, TOO_LONG
        elif line.strip():
            try:
                value = json.loads(line)
                if line.count("[") + line.count("{") > _MAX_DEPTH and _deeper(value, _MAX_DEPTH):
                    raise RecursionError
            except (ValueError, RecursionError) as error:
                yield number, f"not one JSON value on a line of UTF-8: {getattr(error, 'msg', 'too large or too deep')}"
                continue
            value = (
                {"path": value} if isinstance(value, str) else {"vector": value} if isinstance(value, list) else value
            )
            yield number, value if isinstance(value, dict) else "not a JSON object"


def _deeper(value: Any, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth < 0 or any(_deeper(entry, depth - 1) for entry in inner)


def csv_records(file: IO[bytes], name: str, keys: Collection[str]) -> Iterator[Record]:
    """Rows under the first line that has one of `keys` as a column. That line also settles the delimiter."""
    source = lines(file)
    start, delimiter, header = _find_header(source, name, keys)
    too_long = False

    def bounded() -> Iterator[str]:
        nonlocal too_long
        for line in source:
            too_long |= line is None
            yield line or "\n"

    reader = csv.reader(bounded(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = start + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            yield number, f"not valid CSV: {error}"
            continue
        if too_long:
            too_long = False
            yield number, TOO_LONG
        elif any(cells[len(header) :]):
            yield number, f"{len(cells)} cells under {len(header)} columns; quote cells that contain {delimiter!r}"
        elif any(cells) and cells != header:
            yield number, {column: cell for column, cell in zip(header, cells, strict=False) if column}


def _find_header(source: Iterator[str | None], name: str, keys: Collection[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(source, _HEADER_LINES), 1):
        if line is None or len(line) > csv.field_size_limit():
            continue
        if "\0" in line:
            raise ArtstreamError(f"{name} is not UTF-8 text; save it as CSV UTF-8.")
        readings = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in _DELIMITERS}
        fitting = [mark for mark, cells in readings.items() if any(simplify(cell) in keys for cell in cells)]
        if fitting:
            delimiter = max(fitting, key=lambda mark: len(readings[mark]))
            header = [cell.strip() for cell in readings[delimiter]]
            named = [column.casefold() for column in header if column]
            if len(set(named)) < len(named):
                raise ArtstreamError(f"{name} has two columns with the same name on line {number}.")
            return number, delimiter, header
    raise ArtstreamError(f"{name} has no header line with a column called {next(iter(keys))}.")
