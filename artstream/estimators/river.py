"""The online learners behind river's interface."""

import warnings
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import sklearn
from river import base
from sklearn.utils import get_tags

from artstream.estimators.kmeans import OnlineKMeans


class RiverClusterer(base.Clusterer):
    """A river clusterer around `model`, which is any of artstream's learners that has `partial_fit`.

    The learners have a fixed width, so the features are those in `features`, or else those of the first sample. A
    feature that is missing or None counts as its mean so far; any other is left out, with a warning. Values are clipped
    to [0, 1] for the learners that need it. A prediction of -1 means unknown.

    >>> model = RiverClusterer(OnlineKMeans(2))
    >>> for x in ({"a": 0, "b": 1}, {"b": 9, "a": 9}):
    ...     model.learn_one(x)
    >>> model.predict_one({"a": 8, "b": 7})
    1
    """

    def __init__(self, model: Any, features: tuple[Hashable, ...] | None = None) -> None:
        self.model = model
        self.features = features
        self._bounded = get_tags(model).input_tags.positive_only
        self._means: dict[Any, float] = dict.fromkeys(features or (), 0.0)
        self._sums: dict[int, np.ndarray] = {}
        self._counts: dict[int, int] = {}
        self._seen = 0

    def _row(self, x: dict[Any, Any], means: dict[Any, float]) -> np.ndarray | None:
        """None for a row of zeros, if the model compares directions; a scaler's first output is one."""
        row = np.array([[mean if (value := x.get(name)) is None else value for name, mean in means.items()]], float)
        return row if row.any() or not getattr(self.model, "compares_directions", False) else None

    def _named(self, x: dict[Any, Any]) -> dict[Any, float]:
        return self._means or dict.fromkeys(sorted(x, key=lambda name: (type(name).__name__, name)), 0.0)

    def learn_one(self, x: dict[Any, Any]) -> None:
        means = self._named(x)
        if self.features is None and not x.keys() <= means.keys():
            warnings.warn("Features that the first sample lacked are left out; name them in `features`.", stacklevel=1)
        if (row := self._row(x, means)) is None:
            return
        if self._bounded and np.isfinite(row).all() and not 0 <= row.min() <= row.max() <= 1:
            warnings.warn("Values outside [0, 1] are clipped; put a MinMaxScaler in front.", stacklevel=1)
            row = row.clip(0, 1)
        label, self._seen = int(self.model.partial_fit(row).labels_[0]), self._seen + 1
        self._means = {
            name: m + (v - m) / self._seen for (name, m), v in zip(means.items(), row[0].tolist(), strict=True)
        }
        self._sums[label], self._counts[label] = self._sums.get(label, 0) + row[0], self._counts.get(label, 0) + 1

    def predict_one(self, x: dict[Any, Any]) -> int:
        if not hasattr(self.model, "n_features_in_") or (row := self._row(x, self._named(x))) is None:
            return -1
        return int(self.model.predict(row.clip(0, 1) if self._bounded else row)[0])

    @property
    def centers(self) -> dict[int, dict[Any, float]]:
        """The mean of the samples that got each label on arrival, for river's `Silhouette`."""
        means = {label: (total / self._counts[label]).tolist() for label, total in self._sums.items()}
        return {label: dict(zip(self._means, mean, strict=True)) for label, mean in means.items()}

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Any:
        """river would copy the model with all that it has learned."""
        fresh = {} if include_attributes else {"model": sklearn.clone(self.model)}
        return super().clone(fresh | (new_params or {}), include_attributes)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"model": OnlineKMeans(3)}
