"""Running a refiner on proposed clusters, and judging its result without labels."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name

import numpy as np

from artstream.batch.arrays import compact
from artstream.batch.grouping import quality
from artstream.batch.pairs import Pairs
from artstream.batch.proposal import Proposal
from artstream.batch.refiners import REFINERS

MIN_ROWS = 256
ACCEPTED = "accepted"

Refiner = Callable[[Proposal, np.ndarray, Pairs, np.random.Generator], np.ndarray]
"""From the graph, the labels to start from and the user's pairs, to new labels with the same numbering."""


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
    if guard:
        if len(np.unique(refined)) < count:
            return labels, "collapsed"
        if pairs.agreement(refined) < pairs.agreement(labels):
            return labels, "breaks more corrections"
        worse = quality(proposal.centred, proposal.graph, compact(refined)) < quality(
            proposal.centred, proposal.graph, labels
        )
        if worse and pairs.agreement(refined) < pairs.agreement(labels) + 0.01:
            return labels, "scores worse"
    return refined, ACCEPTED
