"""Fits the weights of the joining rule, `grouping.joining.MEASURES`, to a folder of labelled sets.

The cross-entropy method maximises the suite's score: it tries weights around a centre, and moves the centre to the mean
of the best. To score each set as if left out, that mean is also taken of the weights that do best without it.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from shapes import Case, draw_cases, in_parallel, shape_weights, summary

from artstream.grouping.joining import MEASURES
from artstream.grouping.metric import axes_for
from artstream.grouping.proposal import propose
from artstream.grouping.tree import Tree
from artstream.numeric.arrays import compact, unit
from artstream.replay.metrics import accuracy
from artstream.settings import Settings

GENERATIONS, TRIALS, BEST = 3, 96, 24
SPREAD = 0.1
"""Of the change that a trial makes in a join's score, along each independent direction of the measures."""


class Example(NamedTuple):
    tree: Tree
    measures: np.ndarray
    y: np.ndarray


def prepare(seed_and_case: tuple[int, Case]) -> Example:
    """At most a memory's worth of rows. Each further seed halves a whole set, so that all lengths are seen."""
    seed, case = seed_and_case
    random = np.random.default_rng(seed)
    rows = random.permutation(len(case.y))[: Settings.memory]
    rows = rows[: len(rows) >> seed % 3] if case.shape == "whole" else rows
    X = unit(case.X[rows])
    X -= X.mean(axis=0)
    proposal = propose(X, axes_for(X), random)
    return Example(proposal.tree, proposal.measures, compact(case.y[rows]))


def accuracies(trials: np.ndarray, example: Example) -> list[float]:
    """Most trials give the same clusters, which are scored once."""
    cuts = np.array([example.tree.best_cut(example.measures @ weights) for weights in trials])
    scored = {cut.tobytes(): cut for cut in cuts}
    scores = {key: accuracy(example.y, cut) for key, cut in scored.items()}
    return [scores[cut.tobytes()] for cut in cuts]


def mean_of_best(trials: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return trials[np.argsort(-scores)[:BEST]].mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    jobs = [(seed, case) for seed in range(options.seeds) for case in draw_cases(options.folder, seed)]
    jobs = [(seed, case) for seed, case in jobs if len(case.y) >= 10]
    examples, shapes = list(in_parallel(prepare, jobs)), [case.shape for _, case in jobs]
    importance = shape_weights(shapes)

    measures = np.vstack([example.measures for example in examples])[:, 1:]  # the first weight sets the scale
    stakes = np.hstack([e.tree.sizes[e.tree.children].min(axis=1) / len(e.y) for e in examples])
    covariance = SPREAD**2 * np.linalg.inv((measures.T * stakes) @ measures / stakes.sum())
    random, centre = np.random.default_rng(0), np.array(list(MEASURES.values()))
    trials, table = np.empty((0, len(centre))), np.empty((len(examples), 0))
    for _ in range(GENERATIONS):
        new = np.insert(random.multivariate_normal(centre[1:], covariance, TRIALS), 0, centre[0], axis=1)
        trials = np.vstack([trials, new])
        table = np.hstack([table, list(in_parallel(partial(accuracies, new), examples))])
        centre = mean_of_best(trials, importance @ table)

    fitted, left_out = [], []
    for (_, case), example in zip(jobs, examples, strict=True):
        is_other = np.array([not set(case.sets) & set(other.sets) for _, other in jobs])
        weights = np.stack([centre, mean_of_best(trials, (importance * is_other) @ table)])
        for scores, score in zip((fitted, left_out), accuracies(weights, example), strict=True):
            scores.append(score)
    print(dict(zip(MEASURES, centre.round(2).tolist(), strict=True)))
    print(f"fitted:   {summary(shapes, np.array(fitted))}\nleft out: {summary(shapes, np.array(left_out))}")


if __name__ == "__main__":
    main()
