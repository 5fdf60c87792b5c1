"""Correct the clusters. A correction shows at once, and holds from then on.

  name CLUSTER NAME      merge CLUSTER CLUSTER    split CLUSTER
  move ITEM CLUSTER      reject ITEM              forget ITEM
  link ITEM ITEM         separate ITEM ITEM       undo [NUMBER]      list

A cluster is given by id or name, and an item by id or path. A file of corrections is CSV or JSON lines with the
columns verb, a and b; it is carried out whole or not at all.
"""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import write_lines
from artstream.errors import ArtstreamError
from artstream.store.verbs import VERBS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("verb", nargs="?", type=str.lower, choices=(*VERBS, "list"), metavar="VERB")
    parser.add_argument("arguments", nargs="*", metavar="ARGUMENT")
    parser.add_argument("--file", metavar="FILE", help="corrections in bulk; - for standard input")
    shared.add_state(parser)


def run(options: Namespace) -> None:
    from artstream.pipeline import Pipeline, request
    from artstream.sources.corrections import read_corrections

    if bool(options.verb) == bool(options.file):
        raise ArtstreamError("Give either a verb or --file; see artstream correct --help.")
    if options.verb == "list":
        with Pipeline(options.state, read_only=True) as pipeline:
            return write_lines(pipeline.corrections())
    corrections = read_corrections(options.file) if options.file else [[options.verb, *options.arguments]]
    write_lines(request(options.state, {"correct": corrections}))
