"""The loop that the ART estimators share. Their kernels cannot allocate, so they stop when the categories are full."""

from collections.abc import Callable
from typing import Protocol

INITIAL_CAPACITY = 64


class Growing(Protocol):
    n_categories_: int

    def _double_capacity(self) -> None: ...


def learn_all(learner: Growing, rows: int, kernel: Callable[[int], tuple[int, int]]) -> None:
    """`kernel(start)` learns from that row on, and returns how many rows it learned and the new category count."""
    done, learner.n_categories_ = kernel(0)
    while done < rows:
        learner._double_capacity()
        learned, learner.n_categories_ = kernel(done)
        done += learned
