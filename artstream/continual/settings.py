"""The choices that shape a model. They are stored with it."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from artstream.batch.refiners import REFINERS
from artstream.errors import ArtstreamError

LEARNERS = {
    "fuzzy-art": "artstream.continual.categories:ArtCategories",
    "dual-vigilance": "artstream.continual.categories:DualVigilanceCategories",
    "hypersphere": "artstream.continual.categories:HypersphereCategories",
    "kmeans": "artstream.continual.categories:KMeansCategories",
}
"""Each is `module:class`, as with the refiners, so that `--help` need not load them."""


@dataclass(frozen=True)
class Settings:
    """See `StreamClusterer` for what each means."""

    n_clusters: int | None = None
    continuity: bool = False
    refiner: str = "dcgmm"
    guard: bool = True
    granularity: float = 1.0
    memory: int = 8192
    learner: str = "fuzzy-art"
    vigilance: float | None = None
    random_state: int = 0

    def __post_init__(self) -> None:
        if self.refiner is None:
            object.__setattr__(self, "refiner", "none")
        for name, choices in (("learner", LEARNERS), ("refiner", (*REFINERS, "none"))):
            if getattr(self, name) not in choices:
                raise ArtstreamError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        self._number("memory", int, 64, 100_000)
        self._number("granularity", float, 0.01, 100)
        self._number("random_state", int, 0, math.inf)
        if self.n_clusters is not None:
            self._number("n_clusters", int, 1, self.memory // 2)
        if self.vigilance is not None:
            self._number("vigilance", float, 0, 1)
        for name in ("continuity", "guard"):
            object.__setattr__(self, name, bool(getattr(self, name)))

    def _number(self, name: str, kind: type, low: float, high: float) -> None:
        value = getattr(self, name)
        if not isinstance(value, Integral if kind is int else Real) or not low <= kind(value) <= high:
            noun = "a whole number" if kind is int else "a number"
            raise ArtstreamError(f"{name} must be {noun} from {low} to {high}, not {value!r}.")
        object.__setattr__(self, name, kind(value))
