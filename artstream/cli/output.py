"""Data on stdout, and messages on stderr."""

import json
import sys
from collections.abc import Iterable
from typing import Any, TextIO

_ENCODER = json.JSONEncoder(allow_nan=False)


def write_lines(lines: Iterable[dict[str, Any]], file: TextIO | None = None) -> None:
    """ASCII JSON, which carries any file name, written at once."""
    file = file or sys.stdout
    file.write("".join(f"{_encode(line)}\n" for line in lines))
    file.flush()


def _encode(line: dict[str, Any]) -> str:
    try:
        return _ENCODER.encode(line)
    except ValueError:  # NaN in an input's metadata
        from artstream.store.items import plain

        return _ENCODER.encode(plain(line))


def say(message: str) -> None:
    print(message, file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
