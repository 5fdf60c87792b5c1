"""Verify the whole state, or repair it.

Each problem is one JSON line, and the exit code is 1 if any remains. A repair mends what it can. If need be,
it rebuilds the model from the facts, under the same ids, names and corrections.
"""

from argparse import ArgumentParser, Namespace

from artstream.cli import options as shared
from artstream.cli.output import counted, say, write_lines


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    parser.add_argument("--repair", action="store_true", help="mend what is found")


def run(options: Namespace) -> int:
    from artstream.state.checking import check, repair

    problems = (repair if options.repair else check)(options.state)
    write_lines(
        {"part": problem.part, "problem": problem.description} | ({"repair": problem.remedy} if options.repair else {})
        for problem in problems
    )
    found = counted(len(problems), "problem")
    if options.repair:
        say(f"{found} repaired; {options.state} is sound.")
    elif not problems:
        say(f"{options.state} is sound.")
    elif any(problem.part == "file" for problem in problems):
        say(f"artstream: the file {options.state} is damaged beyond repair; restore a copy.")
    else:
        say(f"artstream: {found} in {options.state}; artstream check --repair mends what it can.")
    return int(bool(problems) and not options.repair)
