"""Print the stored items that are nearest to a picture, nearest first."""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import write_lines


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("image", metavar="IMAGE", help="a picture, an .npy file of one vector, or a stored item's id")
    parser.add_argument("-n", "--count", type=shared.positive, default=10, help="how many items (default: 10)")
    shared.add_state(parser)
    shared.add_backbone(parser)


def run(options: Namespace) -> None:
    from artstream.pipeline import Pipeline

    with Pipeline(options.state, read_only=True, **shared.backbone(options)) as pipeline:
        write_lines(match._asdict() for match in pipeline.similar(options.image, options.count))
