"""The speed of corrections, of checking a state, and of rebuilding its model."""

import argparse
import sqlite3
import statistics
from contextlib import closing
from functools import partial

import numpy as np
from timing import RANDOM, command, each, labelled, seconds

from artstream import Item, Pipeline

MOVES, REPEATS = 10_000, 9


def corrections(options: argparse.Namespace) -> None:
    """Items are moved to their class's cluster, as by a user, and then to any cluster, so that all change."""
    for count, target in ((20_000, "their class's cluster"), (20_000, "any cluster"), (100_000, "any cluster")):
        path = options.scratch / f"corrections {count} {target}.db"
        X, classes = map(np.concatenate, zip(*labelled(options, count), strict=True))
        with Pipeline(path, refiner="none") as pipeline:
            each(len, pipeline.run_batches(Item(number, vector) for number, vector in enumerate(X)))
            labels = np.array([-1 if result.cluster is None else result.cluster for result in pipeline.export()])
            homes = {kind: np.bincount(labels[(classes == kind) & (labels >= 0)]).argmax() for kind in set(classes)}
            kinds = RANDOM.permutation(classes) if target == "any cluster" else classes
            moves = [("move", item, int(homes[kinds[item]])) for item in RANDOM.permutation(count).tolist()]
            bulk = seconds(partial(pipeline.correct, moves[:MOVES]))
            singles = [seconds(partial(pipeline.correct, [move])) for move in moves[MOVES : MOVES + REPEATS]]
            undo = seconds(pipeline.undo)
        print(
            f"{count:,} items, {MOVES:,} moves to {target}: {bulk:.1f} s; one more: {statistics.median(singles):.2f} s"
            f" (at most {max(singles):.2f}); its undo: {undo:.2f} s",
            flush=True,
        )


def repair(options: argparse.Namespace) -> None:
    count, path = options.items // 10, options.scratch / "repair.db"
    with Pipeline(path, refiner="none") as pipeline:
        each(len, pipeline.run_batches(vector for X, _ in labelled(options, count) for vector in X))
        before = [result.cluster for result in pipeline.export()]
    checking = command("check", "--state", path)[0]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM arrays")
    rebuilding = command("check", "--repair", "--state", path)[0]
    with Pipeline(path, read_only=True) as pipeline:
        kept = np.mean([result.cluster == cluster for result, cluster in zip(pipeline.export(), before, strict=True)])
    print(f"{count:,} items: check {checking:.1f} s; rebuild {rebuilding:.1f} s, and {kept:.1%} keep their cluster")
