"""Writes the format 1 states in this folder, each with a JSON record of what its release said about it.

Run it with the code of commit 69f3a6c first on the path: PYTHONPATH=CHECKOUT python tests/state/format_1/make.py
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np

from artstream import Item, Pipeline

KINDS, EACH, WIDTH, NOISE = 9, 90, 16, 0.07
LATE_KIND = KINDS - 1  # it arrives last, so that its cluster is born after the last snapshot


def stream():
    random = np.random.default_rng(0)
    kinds = np.append(random.permutation(np.repeat(np.arange(LATE_KIND), EACH)), [LATE_KIND] * 40)
    centres = np.eye(KINDS, WIDTH)
    return (centres[kinds] + random.normal(0, NOISE, (len(kinds), WIDTH))).astype(np.float32), kinds


def write(name, *, refined, **settings):
    vectors, kinds = stream()
    items = [Item(i, vector, {"kind": int(kinds[i])}) for i, vector in enumerate(vectors)]
    of = [np.flatnonzero(kinds == kind).tolist() for kind in range(KINDS)]
    target = Path(__file__).with_name(f"{name}.db")
    target.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder, Pipeline(Path(folder, "s.db"), refiner="none", **settings) as state:
        list(
            state.run([*items[:500], Item("copy", vectors[0]), Item("bad", np.zeros(WIDTH)), Item("gone", -vectors[1])])
        )
        labels = {result.id: result.cluster for result in state.export()}
        ids = [labels[members[0]] for members in of[:LATE_KIND]]
        state.name(ids[0], "zeros")
        state.name(ids[2], "twos")
        state.merge(ids[1], ids[2])
        state.name(state.split(ids[3]), "half")
        state.move(of[4][1], ids[0])
        state.move(of[4][2], ids[5])
        state.undo()
        state.reject(of[5][1])
        state.link(of[6][1], of[7][1])
        state.separate(of[7][2], of[7][3])
        state.move("gone", ids[0])
        state.forget("gone")
        list(state.run(items[500:720], refine=refined))
        state.name(ids[0], "noughts")
        list(state.run(items[720:], refine=False))
        record = {
            "export": [asdict(result) for result in state.export()],
            "events": [asdict(event) for event in state.events()],
            "corrections": state.corrections(),
            "failures": [asdict(result) for result in state.failures()],
            "resolved": [state.resolve(cluster) for cluster in range(40)],
            "settings": state.info()["settings"],
        }
        with closing(sqlite3.connect(Path(folder, "s.db"))) as connection:  # closing the state would save a snapshot
            connection.execute("VACUUM INTO ?", (str(target),))
    target.with_suffix(".json").write_text(json.dumps(record, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    write("corrected", refined=False)
    write("refined", refined=True, memory=256, learner="kmeans")
