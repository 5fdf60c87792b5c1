"""Correct the clusters. A correction shows at once, and holds from then on.

  name CLUSTER NAME      merge CLUSTER CLUSTER    split CLUSTER
  move ITEM CLUSTER      reject ITEM              forget ITEM
  link ITEM ITEM         separate ITEM ITEM       undo [NUMBER]
  confirm CLUSTER        list

A cluster is given by id or name, and an item by id or path. A file of corrections is CSV or JSON lines with the
columns verb, a and b; it is carried out whole or not at all, and one undo withdraws all of it.
"""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import counted, say, write_lines
from artstream.errors import ArtstreamError
from artstream.verbs import VERBS


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("verb", nargs="?", type=str.lower, choices=(*VERBS, "list"), metavar="VERB")
    parser.add_argument("arguments", nargs="*", metavar="ARGUMENT")
    parser.add_argument("--file", metavar="FILE", help="corrections in bulk; - for standard input")
    shared.add_state(parser)


def run(options: Namespace) -> None:
    from artstream.ingest.sources.corrections import read_corrections
    from artstream.pipeline import Pipeline, request

    if bool(options.verb) == bool(options.file):
        raise ArtstreamError("Give either a verb or --file; see artstream correct --help.")
    if options.verb == "list":
        with Pipeline(options.state, read_only=True) as pipeline:
            return write_lines(pipeline.corrections())
    corrections = read_corrections(options.file) if options.file else [[options.verb, *options.arguments]]
    replies = request(options.state, {"correct": corrections})
    write_lines(replies)
    if followed := sum(reply.get("followed", 0) for reply in replies):
        say(f"{counted(followed, 'other item')} followed.")
