"""Print the cluster of each input, without learning."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from artstream.cli import options as shared
from artstream.cli.streaming import Stream
from artstream.settings import MAX_NOVELTY


def configure(parser: ArgumentParser) -> None:
    shared.add_sources(parser)
    limit = f"an input that is more novel gets null; from 0 to 1 (default: {MAX_NOVELTY})"
    parser.add_argument("--max-novelty", type=float, default=MAX_NOVELTY, metavar="N", help=limit)


def run(options: Namespace) -> int:
    from artstream.pipeline import Pipeline

    with (
        Stream(options) as stream,
        Pipeline(options.state, read_only=True, **shared.backbone(options)) as pipeline,
        closing(pipeline.predict_batches(stream.items, max_novelty=options.max_novelty)) as batches,
    ):
        for results in batches:
            stream.write(result.line() for result in results)
            stream.count(results)
    return stream.finish("answered")
