"""Learn from sources, and print one JSON line per input."""

import shlex
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing

from artstream.cli import options as shared
from artstream.cli.output import counted, write_lines
from artstream.cli.streaming import Stream


def configure(parser: ArgumentParser) -> None:
    shared.add_sources(parser)
    shared.add_settings(parser)
    parser.add_argument("--events", metavar="FILE", help="append a JSON line when a cluster appears, merges or splits")


def run(options: Namespace) -> int:
    from artstream.pipeline import Pipeline

    with ExitStack() as stack:
        stream = stack.enter_context(Stream(options))
        log = stack.enter_context(open(options.events, "a")) if options.events else None
        on_event = (lambda event: write_lines([event.line()], log)) if log else None
        choices = shared.backbone(options) | shared.settings(options)
        pipeline = stack.enter_context(Pipeline(options.state, on_event=on_event, **choices))
        for results in stack.enter_context(closing(pipeline.run_batches(stream.items))):
            stream.write(result.line() for result in results)
            stream.count(results, counted(pipeline.n_clusters, "cluster"))
        clusters = counted(pipeline.n_clusters, "cluster")
    state = "" if options.state == "artstream.db" else f" --state {shlex.quote(options.state)}"
    return stream.finish("new", f"{clusters}. For every item's final cluster: artstream export{state}")
