"""What has been learned from the vectors. It knows nothing of corrections, which `labelling` lays over it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from artstream.errors import ArtstreamError
from artstream.grouping.inertia import Earlier
from artstream.grouping.neighbours import NEIGHBOURS
from artstream.model import births
from artstream.model.births import Waiting
from artstream.model.carry_over import Demands
from artstream.model.categories import GROWN, Categories
from artstream.model.memory import Memory
from artstream.model.readout import Reading, Readout, Whitening
from artstream.model.regroup import Outcome, Task
from artstream.numeric.arrays import NONE, rank_within, uniform_hash
from artstream.numeric.grid import squared_distances
from artstream.refiners.guard import ACCEPTED
from artstream.settings import Settings

ANCHORS = 64
"""The most rows that stand for one cluster."""


@dataclass
class Model:
    """Invariant: `readout` reflects the memory's clusters and pieces as they were when these last changed."""

    settings: Settings
    categories: Categories
    readout: Readout
    pending: np.ndarray
    """The latest grid vectors, which have been answered but wait for their block to fill."""
    waiting: Waiting
    metric: Whitening | None = None
    growing: dict[int, int] = field(default_factory=dict)
    """The pieces of new clusters, each with its size when the read-out last took it in."""
    placements: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.int64))
    """Corrected rows whose effect the read-out already shows, as in a migrated state, until the next regrouping.

    Each is (row, its cluster, the number of the latest correction that named it).
    """
    seen: int = 0
    spacing: float = 0.5
    """The squared distance to the nearest other category that few items exceed."""
    next_piece: int = 0
    regrouped_at: int = 0
    refined_at: int = 0
    changed: bool = False
    """Whether rows or settings have changed since the last call of `refine`."""
    refined_revision: int = 0
    """The revision that the log of corrections had then."""
    settings_changed: bool = False
    """Since the last regrouping, whose result then has no say in the next."""
    refinements: dict[str, Any] = field(default_factory=lambda: {"accepted": 0, "discarded": 0, "last": None})

    @classmethod
    def empty(cls, settings: Settings, width: int) -> Model:
        pending = np.empty((0, width), np.float32)
        return cls(settings, Categories(Memory(width)), Readout.empty(width), pending, Waiting.empty(width))

    @property
    def width(self) -> int:
        return self.pending.shape[1]

    @property
    def memory(self) -> Memory:
        return self.categories.memory

    def clusters(self) -> list[int]:
        """The ids that categories have."""
        return [cluster for cluster in np.unique(self.memory.table["cluster"]).tolist() if cluster != NONE]

    def vector(self, row: int) -> np.ndarray | None:
        """A copy of a stream row's grid vector, if it is pending or an exemplar."""
        if row >= self.seen - len(self.pending):
            return self.pending[row - self.seen].copy()
        place = self.memory.places([row])[0]
        return None if place == NONE else self.memory.exemplars[place].copy()

    def anchors(self) -> list[tuple[int, int]]:
        """An even sample of up to `ANCHORS` exemplars from each cluster, as pairs of a cluster and a row."""
        table = self.memory.table
        rank = rank_within(table["cluster"], uniform_hash(table["row"]) + (table["piece"] == NONE))
        return table[(rank < ANCHORS) & (table["cluster"] != NONE)][["cluster", "row"]].tolist()

    def adjust(self, settings: Settings) -> None:
        """Change settings, for the next regrouping."""
        for name in ("learner", "vigilance"):
            if (was := getattr(self.settings, name)) != (wanted := getattr(settings, name)):
                raise ArtstreamError(f"This model learned with {name} {was or 'auto'}, which cannot become {wanted}.")
        if settings != self.settings:
            self.settings, self.changed, self.settings_changed = settings, True, True

    def receive(self, G: np.ndarray) -> None:
        self.pending = np.concatenate([self.pending, G])
        self.seen, self.changed = self.seen + len(G), True

    def learn_pending(self, reading: Reading) -> bool:
        """Learn the pending vectors, whose `reading` is given. Returns whether any was unexplained."""
        G, self.pending = self.pending, self.pending[:0].copy()
        rows, unexplained = np.arange(self.seen - len(G), self.seen), reading.excess > births.UNEXPLAINED
        self.learn(rows, G, reading)
        if self.growing:
            self._update_new_clusters(rows[~unexplained], self.readout.pieces[reading.best[~unexplained]])
        if unexplained.any():
            contexts = births.contexts(self.readout.clusters_of(reading), unexplained)
            self.waiting = self.waiting.extended(Waiting(rows, G, contexts).at(unexplained))
        return bool(unexplained.any())

    def learn(self, rows: np.ndarray, G: np.ndarray, reading: Reading) -> None:
        """Pass a block of rows to the categories."""
        self.categories.learn(rows, G, self.readout.clusters_of(reading), self.metric, self.settings)

    def _update_new_clusters(self, rows: np.ndarray, pieces: np.ndarray) -> None:
        """Let new clusters learn from the latest rows that fit these pieces well. They are read out as they double."""
        fitting = np.isin(pieces, list(self.growing))
        places, pieces = self.memory.places(rows[fitting]) if fitting.any() else rows[:0], pieces[fitting]
        self.memory.update(places[places != NONE], piece=pieces[places != NONE])
        for piece in np.unique(pieces).tolist():
            size = int((self.memory.table["piece"] == piece).sum())
            if size >= min(2 * self.growing[piece], GROWN):
                self.growing[piece] = size
                self._update_readout(piece)
            if size >= GROWN:
                del self.growing[piece]

    def find_new_kind(self) -> Waiting | None:
        """The unexplained rows that make a new piece. They stop waiting, and so does a group that proves old."""
        limit = self.settings.n_clusters
        if self.readout.is_empty or (limit is not None and len(self.clusters()) >= limit):
            return None
        inside = births.find_dense_group(self.waiting.vectors, self.readout)
        if inside is None:
            return None
        group, self.waiting = self.waiting.at(inside), self.waiting.at(~inside)
        return group if births.is_new_kind(group, self.memory, self.readout, self.seen) else None

    def add_piece(self, cluster: int, group: Waiting) -> None:
        """Make these rows a new piece of a cluster, which may be new too."""
        self.memory.update(self.exemplify(group.rows, group.vectors), cluster=cluster, piece=self.next_piece)
        self.growing[self.next_piece] = len(group.rows)
        self._update_readout(self.next_piece)
        self.next_piece += 1

    def exemplify(self, rows: np.ndarray, G: np.ndarray) -> np.ndarray:
        """The places of the categories that have these rows as exemplars. One is made for each row that has none."""
        places = self.memory.places(rows)
        if (missing := places == NONE).any():
            clusters = self.readout.clusters_of(self.readout.read(G[missing]))
            places[missing] = self.memory.add(rows[missing], G[missing], clusters)
        return places

    def make_room(self) -> None:
        """Merge categories if there are more than the memory may hold."""
        memory, capacity = self.memory, self.settings.memory
        if memory.size > capacity and memory.size - memory.table["pinned"].sum() > capacity:
            metric = self.metric or Whitening.fit(memory.exemplars, np.zeros(memory.size, np.int64))
            self.categories.make_room(metric, capacity, self.seen)

    def pin(self, vectors: dict[int, np.ndarray]) -> None:
        """From now on, keep these rows as exemplars, and no others."""
        rows = np.array(list(vectors), np.int64)
        self.exemplify(rows, np.reshape(list(vectors.values()), (-1, self.width)).astype(np.float32))
        self.memory.update(slice(None), pinned=np.isin(self.memory.table["row"], rows))

    def begin_regrouping(self, demands: Demands, *, refining: bool) -> Task:
        """A copy of what a regrouping reads. The arrays of `demands` run over the places, and its pairs name rows."""
        memory, order = self.memory, np.argsort(self.memory.table["row"])
        rows = memory.table["row"][order]
        refining = refining and self.settings.refiner != "none"
        fullness = min((memory.table["piece"] != NONE).sum() / self.settings.memory, 1)
        earlier = Earlier(memory.table["cluster"][order], 0 if self.settings_changed else float(fullness))
        self.regrouped_at, self.settings_changed = self.seen, False
        if refining:
            self.refined_at = self.seen
        demands = demands.at(order, np.searchsorted(rows, demands.pairs[:, :2]))
        vectors = memory.exemplars[order], memory.centroids[order]
        return Task(self.settings, self.seen, refining, rows, *vectors, earlier, demands)

    def adopt(self, outcome: Outcome, clusters: np.ndarray) -> None:
        """Take over a regrouping's result. `clusters` has an id for each of its rows that is still an exemplar."""
        memory, places = self.memory, self.memory.places(outcome.rows)
        held = places != NONE
        found = {"piece": outcome.pieces[held], "scope": outcome.scopes[held], "support": outcome.support[held]}
        memory.update(slice(None), cluster=NONE, piece=NONE, scope=0)
        memory.update(places[held], cluster=clusters, **found)
        self.metric, self.spacing, self.growing = outcome.metric, outcome.spacing, {}
        self.next_piece, self.placements = int(outcome.pieces.max()) + 1, self.placements[:0]
        self._rebuild_readout()
        late = np.flatnonzero(memory.table["piece"] == NONE)  # these came while it ran in the background
        memory.update(late, cluster=self.readout.clusters_of(self.readout.read(memory.centroids[late])))
        self.waiting = self.waiting.at(self.waiting.rows >= self.regrouped_at)
        self.categories.mark_rare(self.settings.memory, self.seen)
        self.categories.place_again()
        if outcome.verdict is not None:
            self.refinements["accepted" if outcome.verdict == ACCEPTED else "discarded"] += 1
            self.refinements["last"] = outcome.verdict

    def forget(self, vectors: dict[int, np.ndarray]) -> None:
        """Remove these rows, and their share in the categories that they could be read from. None may be pending."""
        memory, places = self.memory, self.memory.places(list(vectors))
        memory.remove(places[places != NONE])
        averaged = np.flatnonzero(memory.table["count"] > 1)
        distances = squared_distances(np.array(list(vectors.values())), memory.centroids[averaged])
        memory.reset(np.unique(averaged[np.argsort(distances, axis=1)[:, :NEIGHBOURS]]))
        self.waiting = self.waiting.at(~np.isin(self.waiting.rows, list(vectors)))
        if self.metric is not None:
            self.metric = self.metric.recentred(memory.exemplars) if memory.size else None
        self.changed = True
        self.categories.place_again()
        self._rebuild_readout()

    def _rebuild_readout(self) -> None:
        memory = self.memory
        placed = (memory.table["piece"] != NONE) & (memory.table["cluster"] != NONE)
        if self.metric is None or not placed.any():
            self.readout = Readout.empty(self.width)
        else:
            self.readout = self._readout_of(placed)

    def _update_readout(self, piece: int) -> None:
        self.readout = self.readout.updated(self._readout_of(self.memory.table["piece"] == piece))

    def _readout_of(self, mask: np.ndarray) -> Readout:
        assert self.metric is not None
        memory = self.memory
        return Readout.of_categories(self.metric, memory.table[mask], memory.exemplars[mask], memory.centroids[mask])
