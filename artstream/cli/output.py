"""Data on stdout, and messages on stderr."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from artstream.metadata import plain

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
        return _ENCODER.encode(plain(line))


def say(message: str) -> None:
    with reader_optional(sys.stderr):
        print(message, file=sys.stderr)


def show(text: str) -> None:
    """Print for a command whose real product is a file."""
    with reader_optional(sys.stdout):
        print(text, flush=True)


@contextmanager
def reader_optional(file: TextIO) -> Iterator[None]:
    """If nobody reads this pipe any more, carry on, and discard whatever is written to it."""
    try:
        yield
    except BrokenPipeError:
        discard(file)


def discard(file: TextIO) -> None:
    """Send a stream nowhere from now on, so that flushing it on exit does not fail again."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), file.fileno())


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Show the library's warnings as the command's own."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("artstream: %(message)s"))
    loggers = [logging.getLogger(package) for package in ("artstream", "extractors")]
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
