"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from dataclasses import fields
from typing import Any

from artstream.ingest.sources.reader import FORMATS
from artstream.settings import LEARNERS, REFINERS, Settings
from extractors import PRESETS

_BACKBONE = ("preset", "backbone", "size", "layer", "weights", "device", "ray")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_state(parser: ArgumentParser) -> None:
    parser.add_argument("--state", default="artstream.db", metavar="FILE", help="the state (default: artstream.db)")


def add_sources(parser: ArgumentParser) -> None:
    kinds = "a picture, folder, archive, video, path list, manifest or array file; - for standard input"
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=kinds)
    add_state(parser)
    parser.add_argument("--quiet", "-q", action="store_true", help="no progress bar and no summary")
    group = parser.add_argument_group("sources")
    group.add_argument(
        "--format", type=str.lower, choices=FORMATS, help="what - holds (default: paths); overrides extensions"
    )
    group.add_argument("-0", "--null", dest="format", action="store_const", const="paths0", help="NUL-separated paths")
    group.add_argument("--fps", type=float, default=1.0, help="video frames taken per second; 0 for all (default: 1)")
    group.add_argument("--watch", metavar="DIR", help="then take pictures as they appear in DIR, until stopped")
    add_backbone(parser)


def add_backbone(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("backbone (fixed by a state's first picture)")
    group.add_argument("--preset", type=str.lower, choices=PRESETS, help="speed against accuracy (default: balanced)")
    group.add_argument("--backbone", metavar="NAME", help="a timm model (default: DINOv2-small)")
    group.add_argument("--size", type=positive, metavar="PIXELS", help="picture side (default: 154 for DINOv2)")
    group.add_argument("--layer", type=int, metavar="N", help="cut the model after this block or stage")
    group.add_argument("--weights", metavar="FILE", help="a local checkpoint for the model")
    group.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    group.add_argument("--ray", metavar="ADDRESS", help="decode and embed on a Ray cluster: HOST:PORT, auto or local")


def add_settings(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("clustering (kept in the state)")
    group.add_argument("--granularity", type=float, metavar="G", help="2 gives twice as many clusters, 0.5 half")
    group.add_argument(
        "--clusters", dest="n_clusters", type=_count, metavar="K", help="the cluster count if known, or auto"
    )
    group.add_argument("--continuity", action=BooleanOptionalAction, help="neighbours in time are usually alike")
    group.add_argument(
        "--refiner", type=str.lower, choices=(*REFINERS, "none"), metavar="NAME", help=f"{', '.join(REFINERS)} or none"
    )
    group.add_argument("--guard", action=BooleanOptionalAction, help="discard refinements that look worse (default)")
    group.add_argument(
        "--memory", type=positive, metavar="N", help=f"the most categories that are kept (default: {Settings.memory})"
    )
    group.add_argument("--learner", type=str.lower, choices=LEARNERS, help="what makes the categories")
    group.add_argument(
        "--vigilance", type=float, metavar="V", help="a fixed vigilance for a full memory (default: it adapts)"
    )
    group.add_argument("--seed", dest="random_state", type=int, metavar="N")


def _count(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else positive(text)


def backbone(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _BACKBONE}


def settings(options: Namespace) -> dict[str, Any]:
    """Only those that were given."""
    given = {field.name: getattr(options, field.name) for field in fields(Settings)}
    return {name: None if value == "auto" else value for name, value in given.items() if value is not None}
