"""Kill `artstream cluster` at random moments, and check that the finished state equals that of an unbroken run.

python scripts/crashes.py [KILLS]

Each kill comes a random while after the run enters one of its phases, so that kills land inside refinements and saves.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

VICTIM = """
import os, signal, sys, threading
from pkgutil import resolve_name
from artstream.cli import main

owner, name, calls, delay = resolve_name(sys.argv[1]), sys.argv[2], int(sys.argv[3]), float(sys.argv[4])
original = getattr(owner, name)

def doomed(*arguments, **options):
    global calls
    calls -= 1
    if calls == 0:
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL)).start()
    return original(*arguments, **options)

setattr(owner, name, doomed)
main(sys.argv[5:])
"""
# Each phase: where it begins, the latest call to strike in, and the longest delay in seconds.
PHASES = {
    "learning": ("artstream.model.engine:Engine", "_learn_pending", 150, 0.01),
    "regrouping": ("artstream.model.engine", "regroup", 3, 0.05),
    "refining": ("artstream.model.regroup", "refine", 1, 0.3),
    "saving": ("artstream.store.snapshots:Snapshots", "save", 2, 0.02),
    "committing": ("artstream.state.sizes:ClusterSizes", "recount", 2, 0.03),
}


def artstream(*arguments: str) -> bytes:
    return subprocess.run([sys.executable, "-m", "artstream", *arguments], capture_output=True, check=True).stdout


def main() -> None:
    wanted, random, kills, states = int(sys.argv[1]) if sys.argv[1:] else 50, np.random.default_rng(0), Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        source, whole = str(Path(scratch, "x.npy")), f"--state={scratch}/whole.db"
        np.save(source, np.eye(32)[random.integers(0, 8, 9000)] + random.normal(0, 0.2, (9000, 32)))
        command = ["cluster", source, "--quiet", "--memory=512"]
        artstream(*command, whole)
        while kills.total() < wanted:
            state = f"--state={scratch}/{states}.db"
            for _ in range(min(17, wanted - kills.total())):
                phase = str(random.choice(list(PHASES)))
                owner, name, calls, delay = PHASES[phase]
                plan = owner, name, str(random.integers(calls) + 1), str(random.random() * delay)
                if (
                    subprocess.run(
                        [sys.executable, "-c", VICTIM, *plan, *command, state], stdout=subprocess.DEVNULL
                    ).returncode
                    != -9
                ):
                    break
                kills[phase] += 1
            artstream(*command, state)
            if any(artstream(view, state) != artstream(view, whole) for view in ("export", "events")):
                sys.exit(f"different after {dict(kills)}")
            states += 1
    print(f"{kills.total()} kills over {states} states, all identical to the unbroken run: {dict(kills)}")


if __name__ == "__main__":
    main()
