"""Ways to turn labelled rows into a stream of tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from artstream.errors import ArtstreamError
from artstream.numeric.arrays import rank_within, unit
from artstream.replay.datasets import Dataset
from artstream.replay.names import SCENARIOS

_SHUFFLED_TASKS = 5
_BLUR = 0.3  # the spread of an item's arrival around its task, in tasks
_TAIL = 20  # the largest class over the smallest
_BURST, _JITTER = 10, 0.2  # the mean length of a burst, and its noise beside the data's own spread


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray


class Plan(NamedTuple):
    """Classes are numbered by their place in `order`."""

    tasks: list[Rows]
    test: Rows
    task_of_class: np.ndarray
    order: list[Any]


@dataclass(frozen=True)
class Scenario:
    """See docs/replay.md. With `holdout=0`, the streamed rows themselves are scored."""

    kind: str = "class-incremental"
    base: int | None = None
    increment: int = 1
    order: Sequence[Any] | None = None
    holdout: float = 0.2
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in SCENARIOS:
            raise ArtstreamError(f"The scenario must be one of {', '.join(SCENARIOS)}, not {self.kind!r}.")
        if not 0 <= self.holdout <= 0.9 or min(self.increment, self.base or 1) < 1:
            raise ArtstreamError("The holdout must be from 0 to 0.9, and tasks must have at least one class.")

    def plan(self, data: Dataset, seed: int) -> Plan:
        random = np.random.default_rng(seed)
        rows = random.permutation(len(data.y))[: self.limit]
        order = self._order(np.unique(data.y[rows]).tolist(), random)
        rows = rows[np.isin(data.y[rows], order)]
        places = {label: place for place, label in enumerate(order)}
        X, y = unit(data.X[rows]), np.array([places[label] for label in data.y[rows].tolist()])
        if self.kind == "long-tailed":
            keep = _first(y, np.maximum(3, np.bincount(y) * _TAIL ** -np.linspace(0, 1, len(order))))
            X, y = X[keep], y[keep]
        held = _first(y, np.bincount(y) * self.holdout)
        if self.holdout and not held.any():
            raise ArtstreamError("The classes are too small to hold any items out; use a holdout of 0.")
        test = Rows(X[held], y[held]) if self.holdout else Rows(X, y)
        X, y = X[~held], y[~held]

        if self.kind in ("shuffled", "long-tailed", "bursts"):
            stream = _bursts(X, y, random) if self.kind == "bursts" else Rows(X, y)
            parts = np.array_split(np.arange(len(stream.y)), min(_SHUFFLED_TASKS, len(stream.y)))
            return Plan(
                [Rows(stream.X[part], stream.y[part]) for part in parts], test, np.zeros(len(order), int), order
            )
        task_of_class = np.maximum(0, (np.arange(len(order)) - (self.base or self.increment)) // self.increment + 1)
        count, time = task_of_class[-1] + 1, task_of_class[y] + random.random(len(y))
        if self.kind == "blurred":
            time += random.normal(0, _BLUR, len(y))
        elif self.kind == "returning":
            time, count = time + count * _first(y, np.bincount(y) / 2), 2 * count
        arrival = np.argsort(time)
        parts = np.split(arrival, np.searchsorted(time[arrival], np.arange(1, count)))
        return Plan([Rows(X[part], y[part]) for part in parts], test, task_of_class, order)

    def _order(self, classes: list[Any], random: np.random.Generator) -> list[Any]:
        drawn = [classes[i] for i in random.permutation(len(classes))]
        if self.order is None:
            return drawn
        by_name = {str(label): label for label in classes}
        if unknown := [name for name in self.order if str(name) not in by_name]:
            raise ArtstreamError(
                f"The order names {unknown[0]!r}, but the classes are {', '.join(list(by_name)[:20])}."
            )
        if len(set(map(str, self.order))) < len(self.order):
            raise ArtstreamError("The order names a class twice.")
        return [by_name[str(name)] for name in self.order]


def _first(y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Marks the first `counts[c]` rows of each class c, rounded down."""
    return rank_within(y, np.arange(len(y))) < counts.astype(int)[y]


def _bursts(X: np.ndarray, y: np.ndarray, random: np.random.Generator) -> Rows:
    """As long a stream, in which each of a few rows comes as a run of jittered copies."""
    sources = np.repeat(np.arange(len(y)), random.integers(1, 2 * _BURST, len(y)))[: len(y)]
    noise = random.standard_normal(X.shape, np.float32) * X.std(axis=0) * _JITTER
    return Rows(unit(X[sources] + noise), y[sources])
