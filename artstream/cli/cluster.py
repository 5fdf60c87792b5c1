"""Learn from sources, and print one JSON line per input."""

import shlex
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing, suppress
from typing import TextIO

from artstream.cli import options as shared
from artstream.cli.output import counted, write_lines
from artstream.cli.streaming import Stream
from artstream.errors import ArtstreamError
from artstream.store.events import Event
from artstream.store.files import refuse_open_state


def configure(parser: ArgumentParser) -> None:
    shared.add_sources(parser)
    shared.add_settings(parser)
    parser.add_argument("--events", metavar="FILE", help="append a JSON line when a cluster appears, merges or splits")


def run(options: Namespace) -> int:
    from artstream.pipeline import Pipeline

    with ExitStack() as stack:
        stream = stack.enter_context(Stream(options))
        log = stack.enter_context(closing(_EventLog(options.events))) if options.events else None
        choices = shared.backbone(options) | shared.settings(options)
        pipeline = stack.enter_context(Pipeline(options.state, on_event=log.write if log else None, **choices))
        if log:
            log.open()
        for results in stack.enter_context(closing(pipeline.run_batches(stream.items))):
            stream.write(result.line() for result in results)
            stream.count(results, counted(pipeline.n_clusters, "cluster"))
            if log:
                log.check()
        clusters = counted(pipeline.n_clusters, "cluster")
    state = "" if options.state == "artstream.db" else f" --state {shlex.quote(options.state)}"
    return stream.finish("new", f"{clusters}. For every item's final cluster: artstream export{state}")


class _EventLog:
    """Appends events to a file. A failure is kept for `check`, so that the results it came with are printed first."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file: TextIO | None = None
        self._failure: OSError | None = None

    def open(self) -> TextIO:
        """Call once the state is open, so that it is refused if the path names it."""
        if self._file is None:
            self._file = open(self._path, "a", opener=refuse_open_state)  # noqa: SIM115
        return self._file

    def write(self, event: Event) -> None:
        try:
            write_lines([event.line()], self.open())
        except OSError as error:
            self._failure = error

    def check(self) -> None:
        if isinstance(self._failure, BrokenPipeError):
            raise self._failure
        if self._failure is not None:
            raise ArtstreamError(f"Cannot write to {self._path}: {self._failure.strerror}; `events` lists them all.")

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # every line was flushed, so this only repeats a failure
                self._file.close()
        self.check()
