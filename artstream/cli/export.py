"""Print every item's cluster as of now: JSON lines, CSV, or a folder of links."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched, chain
from typing import Any, TextIO

from artstream import atomic
from artstream.cli import options as shared
from artstream.cli.output import counted, say, write_lines
from artstream.errors import ArtstreamError

_LINES_PER_WRITE = 4096


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    formats = "jsonl by default, or csv if the output's name ends in .csv"
    parser.add_argument("--format", type=str.lower, choices=("jsonl", "csv", "links"), help=formats)
    parser.add_argument(
        "--output", "-o", metavar="PATH", help="a new file, or a new folder for links (default: stdout)"
    )
    parser.add_argument("--errors", action="store_true", help="also list the items that failed")


def run(options: Namespace) -> None:
    from artstream.curation.csv_export import write_csv
    from artstream.curation.link_export import write_links
    from artstream.pipeline import Pipeline

    with Pipeline(options.state, read_only=True) as pipeline:
        if options.format == "links":
            if not options.output:
                raise ArtstreamError("A folder of links needs --output FOLDER.")
            written, missing = write_links(pipeline.pictures(), options.output)
            return say(
                f"{counted(written, 'picture')} in {options.output}."
                + f" {missing:,} items have no picture." * bool(missing)
            )
        results = chain(pipeline.export(), pipeline.failures() if options.errors else ())
        with _destination(options.output) as file:
            if options.format == "csv" or (not options.format and (options.output or "").lower().endswith(".csv")):
                return write_csv(results, pipeline.meta_keys(), file, errors=options.errors)
            for batch in batched(results, _LINES_PER_WRITE, strict=False):
                write_lines((result.line() for result in batch), file)


@contextmanager
def _destination(path: str | None) -> Iterator[TextIO]:
    """A file name that is not UTF-8 is written as its own bytes."""
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
    if path is None:
        sys.stdout.reconfigure(**text)  # type: ignore[union-attr]
        yield sys.stdout
        return
    if os.path.lexists(path):
        raise ArtstreamError(f"{path} exists, and export replaces nothing; name a new file.")
    with atomic.replacing(path) as draft, open(draft, "w", **text) as file:
        yield file
