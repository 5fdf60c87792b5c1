"""What has been learned from the vectors. It knows nothing of corrections, which `labelling` lays over it."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import numpy as np

from artstream.errors import ArtstreamError
from artstream.model import births
from artstream.model.categories import Categories
from artstream.model.memory import Memory, uniform_hash
from artstream.model.readout import CHUNK, Reading, Readout, Whitening
from artstream.model.regroup import Outcome, Task
from artstream.numeric.arrays import NONE, half_norms, rank_within, unit
from artstream.numeric.grid import least_squared_distance, squared_distances
from artstream.refiners.guard import ACCEPTED
from artstream.settings import LEARNERS, Settings

ANCHORS = 64
"""The most rows that stand for one cluster."""
_GROWN = 80  # a new cluster learns from its own items up to this many,
_GROWTH_STEP = 1.5  # and the read-out takes it in again whenever it has grown by this factor
_BLENDING = 8  # memories' worth of items; after that, blending adds too little to pay for its search
_WAITING_SHARE = 48  # one row in so many of the memory is kept for unexplained rows
_NOVELTY_POWER = 3


@dataclass
class Model:
    """Invariant: `readout` reflects the memory's clusters and pieces as they were when these last changed."""

    settings: Settings
    categories: Categories
    memory: Memory
    readout: Readout
    pending: np.ndarray
    """The latest grid vectors, which have been answered but wait for their block to fill."""
    metric: Whitening | None = None
    growing: dict[int, int] = field(default_factory=dict)
    """The pieces of new clusters, each with its size when the read-out last took it in."""
    placements: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    """Corrected rows whose effect the read-out already shows, as in a migrated state, until the next regrouping.

    Each is (row, its cluster, the number of the latest correction that named it).
    """
    seen: int = 0
    spacing: float = 0.5
    """The squared distance to its nearest neighbour that few rows exceed."""
    next_piece: int = 0
    regrouped_at: int = 0
    refined_at: int = 0
    changed: bool = False
    """Whether rows or settings have changed since the last call of `refine`."""
    refined_revision: int = 0
    """The revision that the log of corrections had then."""
    refinements: dict[str, Any] = field(default_factory=lambda: {"accepted": 0, "discarded": 0, "last": None})

    @classmethod
    def empty(cls, settings: Settings, width: int) -> Model:
        categories = resolve_name(LEARNERS[settings.learner]).empty(width, settings.vigilance)
        return cls(settings, categories, Memory(width), Readout.empty(width), np.empty((0, width), np.float32))

    @property
    def width(self) -> int:
        return self.pending.shape[1]

    def clusters(self) -> list[int]:
        """The ids that rows in the memory have."""
        return [cluster for cluster in np.unique(self.memory.table["cluster"]).tolist() if cluster != NONE]

    def vector(self, row: int) -> np.ndarray | None:
        """A copy of a stream row's grid vector, if it is pending or in the memory."""
        if row >= self.seen - len(self.pending):
            return self.pending[row - self.seen].copy()
        place = self.memory.places([row])[0]
        return None if place == NONE else self.memory.vectors[place].copy()

    def anchors(self) -> list[tuple[int, int]]:
        """An even sample of up to `ANCHORS` rows from each cluster, as pairs of a cluster and a row."""
        table = self.memory.table
        rank = rank_within(table["cluster"], uniform_hash(table["row"]) + (table["piece"] == NONE))
        return table[(rank < ANCHORS) & (table["cluster"] != NONE)][["cluster", "row"]].tolist()

    def novelty(self, G: np.ndarray, *, in_turn: bool = False) -> np.ndarray:
        """From 0 to 1, by the distance to the nearest row or category centroid; 0.5 is as far as 1 row in 20 lies.

        With `in_turn`, each vector is also compared with those before it.
        """
        nearest = np.full(len(G), np.inf)
        others = np.vstack([self.categories.centroids()[0], self.pending], dtype=np.float32)
        for known, halves in ((self.memory.vectors, self.memory.halves), (others, half_norms(others))):
            for start in range(0, len(G) if len(known) else 0, CHUNK):
                part = nearest[start : start + CHUNK]
                np.minimum(part, least_squared_distance(G[start : start + CHUNK], known, halves), out=part)
        if in_turn:
            earlier = np.where(np.tri(len(G), k=-1), squared_distances(G, G), np.inf)
            nearest = np.minimum(nearest, earlier.min(axis=1))
        return 1 - 1 / (1 + (np.maximum(nearest, 0) / self.spacing) ** _NOVELTY_POWER)

    def adjust(self, settings: Settings) -> None:
        """Change settings, for the next regrouping."""
        for name in ("learner", "vigilance"):
            if (was := getattr(self.settings, name)) != (wanted := getattr(settings, name)):
                raise ArtstreamError(f"This model learned with {name} {was or 'auto'}, which cannot become {wanted}.")
        self.settings, self.changed = settings, self.changed or settings != self.settings

    def receive(self, G: np.ndarray) -> None:
        self.pending = np.concatenate([self.pending, G])
        self.seen, self.changed = self.seen + len(G), True

    def learn_pending(self, reading: Reading) -> None:
        """Learn the pending vectors, whose `reading` is given."""
        G, self.pending = self.pending, self.pending[:0].copy()
        self.learn(np.arange(self.seen - len(G), self.seen), G, reading)
        if self.growing:
            self._update_new_clusters(reading)

    def learn(self, rows: np.ndarray, G: np.ndarray, reading: Reading) -> None:
        """Pass a block of rows to the categories and the memory."""
        self.memory.add(rows, G, self.readout.clusters_of(reading), reading.excess, self.categories.learn(G))

    def _update_new_clusters(self, reading: Reading) -> None:
        """Let new clusters learn from the latest rows, if these fit them well."""
        pieces = self.readout.pieces[reading.best]
        fitting = (reading.excess <= births.UNEXPLAINED) & np.isin(pieces, list(self.growing))
        self.memory.update(self.memory.size - len(pieces) + np.flatnonzero(fitting), piece=pieces[fitting])
        grown = False
        for piece in np.unique(pieces[fitting]).tolist():
            size = int((self.memory.table["piece"] == piece).sum())
            if size >= _GROWTH_STEP * self.growing[piece]:
                self.growing[piece], grown = size, True
            if size >= _GROWN:
                del self.growing[piece]
        if grown:
            self._rebuild_readout()

    def find_new_kind(self) -> np.ndarray | None:
        """The places of unexplained rows that make a new cluster. A group that proves to be old stops waiting."""
        limit = self.settings.n_clusters
        if self.readout.is_empty or (limit is not None and len(self.clusters()) >= limit):
            return None
        group = births.find_dense_group(self.memory, self.readout)
        if group is None or births.is_new_kind(group, self.memory, self.readout, self.seen):
            return group
        self.memory.update(group, excess=0)
        return None

    def add_cluster(self, cluster: int, places: np.ndarray) -> None:
        self.memory.update(places, cluster=cluster, piece=self.next_piece)
        self.growing[self.next_piece] = len(places)
        self.next_piece += 1
        self._rebuild_readout()

    def evict_if_full(self) -> None:
        capacity = self.settings.memory
        if self.memory.size > capacity and self.memory.size - self.memory.table["pinned"].sum() > capacity:
            self.evict()

    def evict(self) -> None:
        memory, capacity = self.memory, self.settings.memory
        leaving = memory.surplus(capacity, births.waiting(memory)[-capacity // _WAITING_SHARE :])
        if self.metric is not None and self.seen <= _BLENDING * capacity:
            memory.blend(leaving, unit(self.metric.transform(memory.vectors)))
        memory.remove(leaving)

    def pin(self, vectors: dict[int, np.ndarray]) -> None:
        """From now on, keep these rows in the memory, and no others. Those that have left it come back."""
        rows = np.array(list(vectors), np.int64)
        if len(missing := rows[self.memory.places(rows) == NONE]):
            G, zeros = np.array([vectors[row] for row in missing.tolist()]), np.zeros(len(missing))
            self.memory.add(missing, G, self.readout.clusters_of(self.readout.read(G)), zeros, zeros)
        self.memory.update(slice(None), pinned=np.isin(self.memory.table["row"], rows))

    def begin_regrouping(
        self, pairs: np.ndarray, confirmed: np.ndarray, confirmed_at: dict[int, int], *, refining: bool
    ) -> Task:
        """A copy of what a regrouping reads. `pairs` name stream rows, and `confirmed` has an entry for each place."""
        memory, order = self.memory, np.argsort(self.memory.table["row"])
        rows = memory.table["row"][order]
        pairs = np.hstack([np.searchsorted(rows, pairs[:, :2]), pairs[:, 2:]])
        refining = refining and self.settings.refiner != "none"
        self.regrouped_at = self.seen
        if refining:
            self.refined_at = self.seen
        sample, corrections = (rows, memory.vectors[order], memory.blended(order)), (pairs, confirmed[order])
        centroids = self.categories.centroids()[0].astype(np.float32)
        return Task(self.settings, self.seen, refining, *sample, *corrections, confirmed_at, centroids)

    def adopt(self, outcome: Outcome, clusters: np.ndarray) -> None:
        """Take over a regrouping's result. `clusters` has an id for each of its rows that is still in the memory."""
        memory, places = self.memory, self.memory.places(outcome.rows)
        held = places != NONE
        places = places[held]
        memory.update(slice(None), cluster=NONE, piece=NONE, scope=0, excess=0)
        memory.update(places, cluster=clusters, piece=outcome.pieces[held], scope=outcome.scopes[held])
        redundant = places[outcome.redundant[held]]
        memory.update(redundant, key=memory.table["key"][redundant] + 1)
        memory.protect_rare_rows(self.settings.memory, self.seen)
        self.metric, self.spacing, self.growing = outcome.metric, outcome.spacing, {}
        self.next_piece, self.placements = int(outcome.pieces.max()) + 1, self.placements[:0]
        self._rebuild_readout()
        late = np.flatnonzero(memory.table["piece"] == NONE)  # these came while it ran in the background
        reading = self.readout.read(memory.vectors[late])
        memory.update(late, cluster=self.readout.clusters_of(reading), excess=reading.excess)
        if outcome.verdict is not None:
            self.refinements["accepted" if outcome.verdict == ACCEPTED else "discarded"] += 1
            self.refinements["last"] = outcome.verdict

    def forget(self, vectors: dict[int, np.ndarray]) -> None:
        """Remove every trace of these rows, and whatever was averaged from one of them alone. None may be pending."""
        places = self.memory.places(list(vectors))
        if (places == NONE).any():
            self.memory.clear_blends()
        self.memory.remove(places[places != NONE])
        for vector in vectors.values():
            self.categories.forget(vector)
        if self.metric is not None:
            self.metric = self.metric.recentred(self.memory.vectors) if self.memory.size else None
        self.changed = True
        self._rebuild_readout()

    def _rebuild_readout(self) -> None:
        table = self.memory.table
        placed = (table["piece"] != NONE) & (table["cluster"] != NONE)
        if self.metric is None or not placed.any():
            self.readout = Readout.empty(self.width)
        else:
            rows, *labels = (table[column][placed] for column in ("row", "cluster", "piece", "pinned"))
            self.readout = Readout.build(self.metric, rows, self.memory.vectors[placed], *labels)
