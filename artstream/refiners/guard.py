"""Running a refiner on proposed clusters, and judging its result without labels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name

import numpy as np
import scipy

from artstream.grouping.partitions import quality
from artstream.grouping.proposal import Proposal
from artstream.numeric.arrays import compact, crosstab, nearest_row
from artstream.numeric.pairs import Pairs
from artstream.settings import REFINERS

MIN_ROWS = 256
PAIRED_ROWS = 4096  # for the refiners that hold all pairs
ACCEPTED = "accepted"

Refiner = Callable[[Proposal, np.ndarray, Pairs, np.random.Generator], np.ndarray]
"""From the graph, the labels to start from and the user's pairs, to new labels; -1 leaves a row to its nearest."""


def refine(
    name: str, proposal: Proposal, labels: np.ndarray, pairs: Pairs, random: np.random.Generator, *, guard: bool
) -> tuple[np.ndarray, str | None]:
    """The labels to keep, and the verdict: ACCEPTED, the reason for discarding, or None for too few rows."""
    count = int(labels.max()) + 1
    if len(labels) < MIN_ROWS or count < 2:
        return labels, None
    refiner: Refiner = resolve_name(REFINERS[name])
    try:
        # OpenMP workers end with the thread that started them. Left on the caller's, they would hang a forked child.
        with ThreadPoolExecutor(1, "artstream-refine") as thread:
            refined = thread.submit(refiner, proposal, labels, pairs, random).result()
    except FloatingPointError:
        return labels, "not finite"
    placed = refined >= 0
    if not placed.any():
        return labels, "collapsed"
    if not placed.all():
        refined[~placed] = refined[placed][nearest_row(proposal.space[~placed], proposal.space[placed])]
    refined = _renumbered(compact(refined), labels)
    verdict = judge(proposal, labels, refined, pairs) if guard else ACCEPTED
    return refined if verdict == ACCEPTED else labels, verdict


def judge(proposal: Proposal, labels: np.ndarray, refined: np.ndarray, pairs: Pairs) -> str:
    if len(np.unique(refined)) <= labels.max():
        return "collapsed"
    if (gain := pairs.agreement(refined) - pairs.agreement(labels)) < 0:
        return "breaks more corrections"
    before, after = (quality(proposal.centred, proposal.graph, compact(each)) for each in (labels, refined))
    return "scores worse" if after < before and gain < 0.01 else ACCEPTED


def _renumbered(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """New clusters take the numbers of the old ones that they overlap most, so that the two can be mixed."""
    numbers = np.arange(new.max() + 1) + old.max() + 1
    rows, columns = scipy.optimize.linear_sum_assignment(crosstab(new, old), maximize=True)
    numbers[rows] = columns
    return numbers[new]


def on_sample(X: np.ndarray, most: int, random: np.random.Generator, group: Callable[..., np.ndarray]) -> np.ndarray:
    """For a refiner whose cost is quadratic: labels for at most `most` rows, and -1 for the others."""
    labels, chosen = np.full(len(X), -1), np.sort(random.permutation(len(X))[:most])
    labels[chosen] = group(X[chosen])
    return labels
