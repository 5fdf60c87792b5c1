"""What `cluster`, `predict` and `embed` share: their input, progress bar, summary and exit code."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import Any

from artstream.cli.output import counted, reader_optional, say, write_lines
from artstream.errors import ArtstreamError
from artstream.ingest.sources.item import Item
from artstream.ingest.sources.reader import Reader
from artstream.results import Result

_IDS_SHOWN = 3


class Stream:
    """With `writes_file`, the lines are a by-product, so the run carries on if their reader leaves."""

    def __init__(self, options: Namespace, *, writes_file: bool = False) -> None:
        if not options.sources and not options.watch:
            raise ArtstreamError("Name a source, such as a folder of pictures, or - for standard input.")
        self._reader, self._quiet, self._start = Reader(options.format, options.fps), options.quiet, time.monotonic()
        watched = self._reader.watch(options.watch) if options.watch else ()
        self.items: Iterator[Item] = chain(self._reader.read(options.sources), watched)
        self._new = self._known = self._replaced = self._failed = 0
        self._replaced_ids: list[str] = []
        self._writes_file = writes_file
        self._bar: Any = None

    def __enter__(self) -> Stream:
        """Only results reach stdout from here on: Ray prints its own messages there, whatever it is told."""
        self._out, sys.stdout = sys.stdout, sys.stderr
        if sys.stderr.isatty() and not self._quiet:
            from tqdm import tqdm

            self._bar = tqdm(unit=" items", leave=False, dynamic_ncols=True)
        return self

    def __exit__(self, *_: object) -> None:
        sys.stdout = self._out
        self._reader.stop.set()
        if self._bar is not None:
            self._bar.close()

    def write(self, lines: Iterable[dict[str, Any]]) -> None:
        if self._bar is not None and self._out.isatty():
            self._bar.clear()
        with reader_optional(self._out) if self._writes_file else nullcontext():
            write_lines(lines, self._out)

    def count(self, results: list[Result], note: str = "") -> None:
        for result in results:
            if result.error is not None:
                self._failed += 1
            elif result.replaced:
                self._replaced += 1
                if len(self._replaced_ids) < _IDS_SHOWN:
                    self._replaced_ids.append(repr(result.id))
            elif result.known:
                self._known += 1
            else:
                self._new += 1
        if self._bar is not None:
            self._bar.update(len(results))
            self._bar.set_postfix_str(note)

    def finish(self, done: str, advice: str = "") -> int:
        """Print the summary, and return the exit code."""
        counts = {
            done: self._new,
            "already known": self._known,
            "replaced": self._replaced,
            "failed": self._failed,
            "passed over": self._reader.passed_over,
        }
        good = self._new + self._known + self._replaced
        total = good + self._failed
        details = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count or what == done)
        if self._replaced and not self._quiet:
            say(
                f"{counted(self._replaced, 'item')} took the place of an earlier one with the same id and other "
                f"content, such as {', '.join(self._replaced_ids)}. To keep both, give them different ids."
            )
        if total and not good:
            say(f"artstream: every item failed ({details}); each one's line says why.")
        elif not self._quiet:
            elapsed = time.monotonic() - self._start
            say(f"{counted(total, 'item')} in {elapsed:.1f} s: {details}. {advice * bool(good)}".strip())
        return int(bool(total) and not good)
