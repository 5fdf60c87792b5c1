"""Regroup and refine now, optionally with other settings. Nothing is embedded again."""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import counted, say


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    shared.add_settings(parser)


def run(options: Namespace) -> None:
    from artstream.pipeline import request

    outcome = request(options.state, {"refine": shared.settings(options)})
    say(f"{counted(outcome['clusters'], 'cluster')}{'' if outcome['changed'] else '; nothing had changed'}.")
