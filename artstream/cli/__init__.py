"""The command line: parsing and printing. Each command loads what it needs only when it runs."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from artstream.cli.output import discard, logging_to_stderr, say
from artstream.errors import ArtstreamError
from extractors import BackboneError

_COMMANDS = "cluster predict embed similar export info events refine correct ask check report review replay demo"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="artstream",
        description="Cluster an endless stream of images, with no labels and no cluster count.",
        epilog="Start with: artstream cluster FOLDER, then artstream export.",
    )
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS.split():
        module = import_module(f"artstream.cli.{name}")
        description = module.__doc__ or ""
        formatter = argparse.RawDescriptionHelpFormatter
        command = commands.add_parser(
            name, help=description.split("\n")[0], description=description, formatter_class=formatter
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    return top


def _terminate(number: int, _: FrameType | None) -> None:
    raise SystemExit(128 + number)


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit codes: 0 done, or the reader left; 1 failed; 2 wrong usage; 130 interrupted; 143 terminated."""
    options = parser().parse_args(arguments)
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        with logging_to_stderr(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # what matters about a picture is on its own line
            status = options.run(options) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        discard(sys.stdout)
        return 0
    except KeyboardInterrupt:
        say("artstream: interrupted; everything printed is saved.")
        return 130
    except Exception as error:
        if os.environ.get("ARTSTREAM_DEBUG"):
            raise
        say(f"artstream: {_explain(error)}")
        if isinstance(error, OSError) and error.filename is None:
            discard(sys.stdout)
        return 1
    finally:
        signal.signal(signal.SIGTERM, previous)


def _explain(error: Exception) -> str:
    if isinstance(error, ArtstreamError | BackboneError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'Cannot write the output'}: {error.strerror or error}."
    return f"unexpected {type(error).__name__}: {error} (set ARTSTREAM_DEBUG=1 for details)."
