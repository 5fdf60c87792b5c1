"""The whole method on embeddings, as a scikit-learn estimator."""

import operator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state

from artstream.errors import ArtstreamError
from artstream.model.corrector import Corrector, Subject
from artstream.model.engine import Engine, Event
from artstream.model.model import Model
from artstream.model.strangeness import novelty
from artstream.numeric.arrays import NONE
from artstream.numeric.grid import to_grid, to_stored
from artstream.numeric.validation import as_matrix, check_count, unfit
from artstream.settings import Settings

_CHUNK = 4096


class StreamClusterer(ClusterMixin, BaseEstimator):
    """Clusters a stream of embeddings of any width, compared by cosine, with no labels and no cluster count.

    Cluster ids are never reused, and -1 means that a row resembles nothing confirmed. How the stream is split into
    batches makes no difference. A batch with a zero, NaN or infinite row is refused whole.

    n_clusters: the number of clusters, if it is known.
    continuity: whether neighbours in time are usually alike, as in video, bursts or class after class.
    refiner: what refines the graph's clusters now and then, or "none".
    guard: whether to discard a refinement that looks worse.
    granularity: multiplies the number of clusters found. It may be changed at any time, followed by `refine`.
    memory: the most categories that are kept. They summarise the whole stream, and are what is grouped.
    learner: "fuzzy-art", "dual-vigilance", "hypersphere" or "kmeans", to make the categories.
    vigilance: a fixed vigilance for the time when the memory is full, in place of one that adapts.

    >>> X = np.repeat(np.eye(3, 32), 50, axis=0) + np.random.default_rng(0).normal(0, 0.1, (150, 32))
    >>> StreamClusterer().partial_fit(X).refine().n_clusters_
    3
    """

    compares_directions = True

    def __init__(
        self,
        n_clusters: int | None = None,
        continuity: bool = False,
        refiner: str | None = Settings.refiner,
        guard: bool = True,
        *,
        granularity: float = Settings.granularity,
        memory: int = Settings.memory,
        learner: str = Settings.learner,
        vigilance: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.continuity = continuity
        self.refiner = refiner
        self.guard = guard
        self.granularity = granularity
        self.memory = memory
        self.learner = learner
        self.vigilance = vigilance
        self.random_state = random_state

    @property
    def n_clusters_(self) -> int:
        return len(self.engine_.labeller().clusters)

    @property
    def n_categories_(self) -> int:
        return self.engine_.model.memory.size

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start afresh, learn in one pass and refine. `labels_` are then the final model's."""
        unfit(self)
        self.labels_ = self.partial_fit(X).refine().predict(X)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn a batch. `labels_` and `confidence_` are its answers on arrival, and `events_` what it caused."""
        chunks = self._chunks(X, learning=True)
        if not hasattr(self, "engine_"):
            seed = self.random_state
            seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)
            settings = Settings(**self.get_params(deep=False) | {"random_state": seed})
            self.engine_ = Engine(Model.empty(settings, self.n_features_in_))
            self._paired: dict[bytes, int] = {}  # the first row with each vector that a pair has named
        self._apply_settings()
        predictions = [self.engine_.learn(to_grid(to_stored(chunk))) for chunk in chunks]
        self.labels_, self.confidence_, _ = map(np.concatenate, zip(*predictions, strict=True))
        self.events_: list[Event] = self.engine_.take_events()
        return self

    def refine(self) -> Self:
        """Regroup and refine now, if anything has changed. `events_` are what came of it."""
        if hasattr(self, "engine_"):
            self._apply_settings()
            self.engine_.refine()
            self.events_ = self.engine_.take_events()
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        chunks = self._chunks(X)
        if not hasattr(self, "engine_"):
            return np.full(sum(map(len, chunks)), NONE)
        labeller = self.engine_.labeller()
        return np.concatenate([labeller.label(to_grid(to_stored(chunk))).cluster for chunk in chunks])

    def confidence(self, X: ArrayLike) -> np.ndarray:
        """From 0 to 1: how sure `predict` is of each row's cluster."""
        chunks = self._chunks(X)
        if not hasattr(self, "engine_"):
            return np.zeros(sum(map(len, chunks)))
        labeller = self.engine_.labeller()
        return np.concatenate([labeller.label(to_grid(to_stored(chunk))).confidence for chunk in chunks])

    def novelty(self, X: ArrayLike) -> np.ndarray:
        """From 0, seen before, to 1, unlike anything. About one familiar row in twenty scores over 0.5."""
        chunks = self._chunks(X)
        if not hasattr(self, "engine_"):
            return np.ones(sum(map(len, chunks)))
        return np.concatenate([novelty(self.engine_.model, to_grid(to_stored(chunk))) for chunk in chunks])

    def resolve(self, cluster: int) -> int:
        """The id that a cluster goes by now, following merges."""
        return self.engine_.resolve(int(cluster)) if hasattr(self, "engine_") else int(cluster)

    def link(self, i: int, j: int, vector_i: ArrayLike | None = None, vector_j: ArrayLike | None = None) -> Self:
        """Keep two rows, numbered by arrival, in one cluster. A row that has left the memory needs its vector."""
        return self._pair("link", [(i, vector_i), (j, vector_j)])

    def separate(self, i: int, j: int, vector_i: ArrayLike | None = None, vector_j: ArrayLike | None = None) -> Self:
        """Keep two rows in different clusters; see `link`. Equal rows are refused: `predict` cannot part them."""
        return self._pair("separate", [(i, vector_i), (j, vector_j)])

    def questions(self, n: int) -> list[tuple[int, int]]:
        """The n pairs of rows for which "same or different?" would help most."""
        check_count("n", n, 0)
        return self.engine_.questions(n) if hasattr(self, "engine_") else []

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _apply_settings(self) -> None:
        """Pass on any settings that were changed since the last call. The seed is fixed by the first batch."""
        settings = self.engine_.model.settings
        wanted = {name: getattr(self, name) for name in vars(settings) if name != "random_state"}
        if any(getattr(settings, name) != value for name, value in wanted.items()):
            self.engine_.adjust(replace(settings, **wanted))

    def _pair(self, verb: str, given: list[tuple[int, ArrayLike | None]]) -> Self:
        """Rows with equal vectors count as one, since `predict` knows a row by its vector alone."""
        if not hasattr(self, "engine_"):
            raise ArtstreamError("No rows have arrived yet.")
        subjects, vectors = [], {}
        paired: dict[bytes, int] = {}
        for index, vector in given:
            item = operator.index(index)
            grid = self._grid_vector(item, vector)
            row = paired.setdefault(grid.tobytes(), self._paired.get(grid.tobytes(), item))
            subjects.append(Subject(item, row))
            vectors[row] = grid
        getattr(Corrector(self.engine_, vectors.__getitem__, "row {}".format), verb)(*subjects)
        self._paired |= paired
        return self

    def _grid_vector(self, row: int, given: ArrayLike | None) -> np.ndarray:
        model = self.engine_.model
        if not 0 <= row < model.seen:
            raise ArtstreamError(f"There is no row {row}: {model.seen} have arrived, numbered from 0.")
        if (held := self.engine_.log.vectors.get(row, model.vector(row))) is not None:
            return held
        if given is None:
            raise ArtstreamError(f"Row {row} has left the memory, so pass its vector as vector_i or vector_j.")
        return to_grid(to_stored(self._chunks(np.reshape(np.asarray(given), (1, -1)))[0]))[0]

    def _chunks(self, X: ArrayLike, *, learning: bool = False) -> list[np.ndarray]:
        if not hasattr(self, "engine_"):
            unfit(self)  # a refused first batch must not fix the width
        rows = as_matrix(
            self, X, np.float64 if getattr(X, "dtype", np.float64) == np.float64 else np.float32, learning=learning
        )
        if not rows.any(axis=1).all():
            raise ArtstreamError(f"Row {rows.any(axis=1).argmin()} of this batch is all zeros, so it has no direction.")
        return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
