"""Print the cluster of each input, without learning."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from artstream.cli import options as shared
from artstream.cli.streaming import Stream


def configure(parser: ArgumentParser) -> None:
    shared.add_sources(parser)


def run(options: Namespace) -> int:
    from artstream.pipeline import Pipeline

    with (
        Stream(options) as stream,
        Pipeline(options.state, read_only=True, **shared.backbone(options)) as pipeline,
        closing(pipeline.predict_batches(stream.items)) as batches,
    ):
        for results in batches:
            stream.write(result.line() for result in results)
            stream.count(results)
    return stream.finish("answered")
