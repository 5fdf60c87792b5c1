"""The shapes that real streams have, drawn from a folder of labelled `.npz` sets, and their scoring in parallel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

SHAPES = ("whole", "uneven", "few kinds", "small", "mixed")
_WHOLE_ROWS, _FEW_KINDS_ROWS, _SMALL_ROWS, _ROWS_PER_MIXED_SET = 10_000, 1500, 300, 2500
_UNEVEN_KINDS, _UNEVEN_SIZES, _SMALL_KINDS, _SETS_PER_MIXTURE = 25, (1000, 10), 20, 3


class Case(NamedTuple):
    shape: str
    sets: tuple[str, ...]
    X: np.ndarray
    y: np.ndarray


def draw_cases(folder: Path, seed: int) -> Iterator[Case]:
    """Six cases from each set, and then three mixtures for each width that three sets have."""
    random, wholes = np.random.default_rng(seed), []
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as arrays:
            X, y = arrays["x"].astype(np.float32), arrays["y"].astype(np.int64)
        wholes.append(Case("whole", (path.stem,), X[:_WHOLE_ROWS], y[:_WHOLE_ROWS]))
        yield wholes[-1]
        yield from (Case(shape, (path.stem,), X[rows], y[rows]) for shape, rows in _subsets(y, random))
    for _, alike in groupby(sorted(wholes, key=_width), _width):
        sets = list(alike)
        for _ in range(_SETS_PER_MIXTURE if len(sets) >= _SETS_PER_MIXTURE else 0):
            yield _mixture([sets[index] for index in random.permutation(len(sets))[:_SETS_PER_MIXTURE]])


def _width(case: Case) -> int:
    return case.X.shape[1]


def _subsets(y: np.ndarray, random: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    sizes = np.bincount(y)

    def some_kinds(count: int) -> np.ndarray:
        return random.permutation(len(sizes))[:count]

    kinds = some_kinds(_UNEVEN_KINDS)
    kinds = kinds[np.argsort(-sizes[kinds], kind="stable")]
    quotas = np.geomspace(min(sizes[kinds[0]], _UNEVEN_SIZES[0]), _UNEVEN_SIZES[1], len(kinds))
    yield "uneven", np.hstack([np.flatnonzero(y == k)[: int(quota)] for k, quota in zip(kinds, quotas, strict=True)])
    for count in (1, 2, 3):
        yield "few kinds", np.flatnonzero(np.isin(y, some_kinds(count)))[:_FEW_KINDS_ROWS]
    yield "small", random.permutation(np.flatnonzero(np.isin(y, some_kinds(_SMALL_KINDS))))[:_SMALL_ROWS]


def _mixture(wholes: list[Case]) -> Case:
    first = slice(_ROWS_PER_MIXED_SET)
    labels = [whole.y[first] + 1000 * number for number, whole in enumerate(wholes)]
    names = tuple(whole.sets[0] for whole in wholes)
    return Case("mixed", names, np.vstack([whole.X[first] for whole in wholes]), np.hstack(labels))


def shape_weights(shapes: Sequence[str]) -> np.ndarray:
    """A weight for each case, such that they sum to 1 and every shape counts alike."""
    _, codes, counts = np.unique(shapes, return_inverse=True, return_counts=True)
    return 1 / (counts[codes] * len(counts))


def summary(shapes: Sequence[str], scores: np.ndarray) -> str:
    """The mean of each shape, and their mean."""
    means = [f"{shape} {scores[np.equal(shapes, shape)].mean():.3f}" for shape in SHAPES if shape in shapes]
    return ", ".join([*means, f"score {shape_weights(shapes) @ scores:.3f}"])


def in_parallel(function: Callable[..., Any], inputs: Iterable[Any]) -> Iterator[Any]:
    """A process on each core, each with one thread."""
    return Parallel(n_jobs=-1, return_as="generator", batch_size=1)(map(delayed(function), inputs))
