"""Look at the clusters in a browser, live, and correct them there."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from artstream.cli import options as shared
from artstream.cli.output import say


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: any free one)")


def run(options: Namespace) -> None:
    from artstream.pipeline import Pipeline
    from artstream.review.server import ReviewServer

    with Pipeline(options.state, read_only=True) as pipeline, ReviewServer(pipeline, options.port) as server:
        print(server.url, flush=True)
        say("Open that address in a browser. It holds a key, so keep it to yourself. Ctrl-C stops.")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
