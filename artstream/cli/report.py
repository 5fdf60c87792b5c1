"""Write one HTML file that shows the clusters, and works offline."""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import say


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    default = "artstream-report.html"
    parser.add_argument("--output", "-o", default=default, metavar="FILE", help=f"(default: {default})")


def run(options: Namespace) -> None:
    from artstream.pipeline import Pipeline
    from artstream.review.report import write_report

    with Pipeline(options.state, read_only=True) as pipeline:
        write_report(pipeline, options.output)
    say(f"Wrote {options.output}.")
