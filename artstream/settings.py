"""The choices that shape a model. They are stored with it."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from artstream.errors import ArtstreamError

LEARNERS = {
    "fuzzy-art": "artstream.model.learners:FuzzyArt",
    "dual-vigilance": "artstream.model.learners:DualVigilanceArt",
    "hypersphere": "artstream.model.learners:HypersphereArt",
    "kmeans": "artstream.model.learners:OnlineKMeans",
}
"""The learners that make categories. Each is `module:class`, so that `--help` need not load them."""

REFINERS = {
    "dcgmm": "artstream.refiners.neural:vade_then_dcgmm",
    "vade": "artstream.refiners.neural:vade",
    "kmeans": "artstream.refiners.classical:kmeans",
    "kmedians": "artstream.refiners.classical:kmedians",
    "kmedoids": "artstream.refiners.classical:kmedoids",
    "gmm": "artstream.refiners.classical:gmm",
    "spectral": "artstream.refiners.classical:spectral",
    "single": "artstream.refiners.classical:single",
    "complete": "artstream.refiners.classical:complete",
    "average": "artstream.refiners.classical:average",
    "centroid": "artstream.refiners.classical:centroid",
    "ward": "artstream.refiners.classical:ward",
    "divisive": "artstream.refiners.classical:divisive",
    "dbscan": "artstream.refiners.classical:dbscan",
    "hdbscan": "artstream.refiners.classical:hdbscan",
    "latent-affinity": "artstream.refiners.affinity:latent",
    "scaled-affinity": "artstream.refiners.affinity:scaled",
}
"""Each is `module:function`, loaded on first use. `refiners.guard.Refiner` gives the signature."""

MAX_NOVELTY = 0.52
"""Above this, `Pipeline.predict` gives no cluster. About 1 item of a known kind in 25 is as novel."""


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
