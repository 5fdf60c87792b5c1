"""Checks on what estimators are given, cheap enough to run for a single sample."""

import sys
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state, validate_data

from extractors.jit import kernel

_LARGEST = sys.float_info.max


@kernel
def count_outside(X: np.ndarray, low: float, high: float) -> int:
    """How many values are NaN or not in [low, high]. For one sample, this is far quicker than NumPy."""
    values, count = X.ravel(), 0
    for i in range(len(values)):
        count += not ((values[i] >= low) & (values[i] <= high))
    return count


def as_matrix(estimator: Any, X: ArrayLike, dtype: type = np.float32, *, learning: bool = False) -> np.ndarray:
    """`X` as a finite, contiguous matrix of the estimator's width. The first matrix learned sets that width."""
    width = getattr(estimator, "n_features_in_", None)
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype.kind == "f"
        and X.shape[1] == width
        and len(X)
        and not hasattr(estimator, "feature_names_in_")
    ):
        matrix: np.ndarray = np.ascontiguousarray(X, dtype)
        if not count_outside(matrix, -_LARGEST, _LARGEST):
            return matrix
    return validate_data(estimator, X, dtype=dtype, order="C", reset=learning and width is None)


def seeded(random_state: Any) -> np.random.Generator:
    """From any `random_state` that scikit-learn takes."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def unfit(estimator: Any) -> None:
    """Drop everything learned."""
    for name in [name for name in vars(estimator) if name.endswith("_") and not name.startswith("_")]:
        delattr(estimator, name)


def check_range(name: str, value: Any, low: float, high: float = np.inf, *, open_low: bool = False) -> None:
    if not isinstance(value, (float, Real)) or not low <= float(value) <= high or (open_low and value == low):
        raise ValueError(f"{name} must be a number in {'(' if open_low else '['}{low}, {high}], not {value!r}")


def check_count(name: str, value: Any, low: int = 1) -> None:
    if not isinstance(value, (int, Integral)) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, not {value!r}")


def check_rule(learner: Any) -> None:
    """The settings that every ART learner has."""
    check_range("vigilance", learner.vigilance, 0, 1)
    check_range("alpha", learner.alpha, 0, open_low=True)
    check_range("beta", learner.beta, 0, 1, open_low=True)


def check_enough(rows: int, n_clusters: Any) -> None:
    check_count("n_clusters", n_clusters)
    if rows < n_clusters:
        raise ValueError(f"n_samples={rows} should be >= n_clusters={n_clusters}")
