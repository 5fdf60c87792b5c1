"""Print what appeared, merged, split or moved, with example items."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from artstream.cli import options as shared
from artstream.cli.output import write_lines


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    parser.add_argument("--after", type=int, default=0, metavar="NUMBER", help="only events after this one")


def run(options: Namespace) -> None:
    from artstream.store import events
    from artstream.store.database import Database

    with closing(Database(options.state, writer=False)) as database:
        write_lines(event.line() for event in events.after(database, options.after))
