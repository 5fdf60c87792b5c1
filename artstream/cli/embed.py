"""Print each input's unit vector, or write them all to an .npz file.

If the state exists, its backbone is used, and what it already holds is not embedded again.
"""

import os
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, closing

from artstream.cli import options as shared
from artstream.cli.streaming import Stream


def configure(parser: ArgumentParser) -> None:
    shared.add_sources(parser)
    parser.add_argument(
        "--output", "-o", metavar="FILE.npz", help="write the arrays x and id, and print lines without vectors"
    )


def run(options: Namespace) -> int:
    from artstream.exporting import VectorFile
    from artstream.pipeline import Pipeline

    with ExitStack() as stack:
        stream = stack.enter_context(Stream(options))
        state = options.state if os.path.exists(options.state) else None
        pipeline = stack.enter_context(Pipeline(state, read_only=True, **shared.backbone(options)))
        file = stack.enter_context(VectorFile(options.output)) if options.output else None
        for result, vector in stack.enter_context(closing(pipeline.embed(stream.items))):
            if file is not None and vector is not None:
                result.error = file.add(result.id, vector)
            line = {
                key: value for key, value in result.line().items() if key not in ("cluster", "confidence", "novelty")
            }
            if file is None and vector is not None:
                line["vector"] = vector.astype(float).round(7).tolist()
            stream.write([line])
            stream.count([result])
    return stream.finish("embedded", f"Saved in {options.output}." if options.output else "")
