"""Print the pairs of items for which "same or different?" would help most.

Answer with `correct link A B` or `correct separate A B`, or fill in each line's verb and use `correct --file`.
"""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import write_lines


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    parser.add_argument("-n", "--count", type=shared.positive, default=10, help="how many pairs (default: 10)")


def run(options: Namespace) -> None:
    from artstream.pipeline import Pipeline

    with Pipeline(options.state, read_only=True) as pipeline:
        write_lines({"verb": None, "a": a, "b": b} for a, b in pipeline.questions(options.count))
