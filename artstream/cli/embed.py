"""Print each input's unit vector, or write them all to an .npz file.

If the state exists, its backbone is used, and what it already holds is not embedded again.
"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from artstream.cli import options as shared
from artstream.cli.output import counted, say
from artstream.cli.streaming import Stream
from artstream.metadata import renamed

if TYPE_CHECKING:
    from artstream.curation.vector_export import VectorFile

_NOT_COMPUTED = ("cluster", "confidence", "novelty")


def configure(parser: ArgumentParser) -> None:
    shared.add_sources(parser)
    parser.add_argument(
        "--output", "-o", metavar="FILE.npz", help="write the arrays x and id, and print lines without vectors"
    )


def run(options: Namespace) -> int:
    from artstream.curation.vector_export import VectorFile
    from artstream.pipeline import Pipeline

    with ExitStack() as stack:
        stream = stack.enter_context(Stream(options, writes_file=bool(options.output)))
        state = options.state if os.path.exists(options.state) else None
        pipeline = stack.enter_context(Pipeline(state, read_only=True, **shared.backbone(options)))
        file = None
        if options.output:
            file = stack.enter_context(VectorFile(options.output))
            stack.enter_context(_saving(file, endless=bool(options.watch)))
        for result, vector in stack.enter_context(closing(pipeline.embed(stream.items))):
            if file is not None and vector is not None:
                result.error = file.add(result.id, vector)
            line = {key: value for key, value in result.line().items() if key not in _NOT_COMPUTED}
            if file is None and vector is not None:
                line = renamed(line, {"vector"}) | {"vector": vector.astype(float).round(7).tolist()}
            stream.write([line])
            stream.count([result])
    return stream.finish("embedded", f"Saved in {options.output}." if options.output else "")


@contextmanager
def _saving(file: VectorFile, *, endless: bool) -> Iterator[None]:
    """Only a whole run gets the file's own name. An `endless` one ends by being stopped, but replaces nothing."""
    try:
        yield
    except BaseException as error:
        if len(file):
            ended_normally = endless and not isinstance(error, Exception) and not os.path.lexists(file.path)
            path = file.path if ended_normally else file.partial_path()
            file.save(path)
            say(f"artstream: saved the {counted(len(file), 'vector')} so far in {path}.")
        raise
    if len(file) or not os.path.lexists(file.path):
        file.save(file.path)
