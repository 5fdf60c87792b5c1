"""Everything that has been learned, and the answers that follow from it. Nothing here learns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from artstream.batch.arrays import compact, half_norms
from artstream.continual.categories import Categories
from artstream.continual.corrections import Closure, Correction, node_of
from artstream.continual.grid import gaps, least_gap
from artstream.continual.identity import Change, Ids
from artstream.continual.memory import NONE, Memory
from artstream.continual.readout import Lens, Reading, Readout
from artstream.continual.settings import LEARNERS, Settings
from artstream.errors import ArtstreamError

CHUNK = 512
"""Rows read at a time, which bounds the tables of products."""


class Event(NamedTuple):
    """A cluster appeared, merged into `other`, or split from `other`, when `seen` rows had arrived."""

    kind: str
    cluster: int
    other: int | None
    seen: int
    examples: list[int]
    """Stream rows that are typical of it."""


class Pins(NamedTuple):
    """The clusters of the rows that corrections name. Rows with equal vectors, as of equal pixels, may differ."""

    by_row: dict[int, int]
    by_vector: dict[bytes, int]


@dataclass
class Model:
    """Fields whose names begin with an underscore are derived, or in passing, and are not saved."""

    settings: Settings
    categories: Categories
    memory: Memory
    pending: np.ndarray
    """Grid vectors that have been answered, but wait for their block to fill."""
    ids: Ids = field(default_factory=Ids)
    lens: Lens | None = None
    readout: Readout | None = None
    corrections: list[Correction] = field(default_factory=list)
    corrections_made: int = 0
    seen: int = 0
    spacing: float = 0.5
    next_piece: int = 0
    young: dict[int, int] = field(default_factory=dict)
    """The pieces of newborn clusters, each with its size when the read-out last took it in."""
    regroupings: int = 0
    regrouped_at: int = 0
    refined_at: int = 0
    changed: bool = False
    """Whether a refinement now would have anything new to work on."""
    refinements: dict[str, Any] = field(default_factory=lambda: {"accepted": 0, "discarded": 0, "last": None})
    _events: list[Event] = field(default_factory=list, init=False)
    _closure: Closure | None = field(default=None, init=False)
    _pins: Pins | None = field(default=None, init=False)
    _stale: bool = field(default=False, init=False)

    @classmethod
    def empty(cls, settings: Settings, width: int) -> Model:
        categories = resolve_name(LEARNERS[settings.learner]).empty(width, settings.vigilance)
        return cls(settings, categories, Memory.empty(width), np.empty((0, width), np.float32))

    @property
    def width(self) -> int:
        return self.pending.shape[1]

    @property
    def closure(self) -> Closure:
        if self._closure is None:
            self._closure = Closure(self.corrections)
        return self._closure

    def adjust(self, settings: Settings) -> None:
        """Change settings, for the next regrouping."""
        for name in ("learner", "vigilance"):
            if (was := getattr(self.settings, name)) != (wanted := getattr(settings, name)):
                raise ArtstreamError(f"This model learned with {name} {was or 'auto'}, which cannot become {wanted}.")
        self.settings, self.changed = settings, self.changed or settings != self.settings

    def clusters(self) -> list[int]:
        """The ids in use."""
        return [cluster for cluster in np.unique(self.memory.table["cluster"]).tolist() if cluster != NONE]

    def pinned(self) -> list[int]:
        """The rows that corrections name."""
        return [node for group in self.closure.groups.values() for node in group if node >= 0]

    def names(self) -> dict[int, str]:
        """A merged cluster keeps its own name if it had one, and otherwise takes the other's."""
        given = {node_of(c.ends[0]): c.name for c in self.corrections if c.verb == "name"}
        inherited = {self.ids.resolve(cluster): name for cluster, name in given.items() if name}
        return inherited | {cluster: name for cluster, name in given.items() if name and cluster in inherited}

    def confirmed(self) -> tuple[np.ndarray, dict[int, int]]:
        """The cluster that corrections confirmed for each row in memory, or NONE; and when each was last confirmed."""
        result, times = np.full(self.memory.size, NONE), {}
        for correction in self.corrections:
            for cluster, *rows in correction.confirmed:
                places = self.memory.places(rows)
                result[places[places != NONE]] = self.ids.resolve(cluster)
                times[self.ids.resolve(cluster)] = correction.seen
        return result, times

    def touch(self, *, retracted: bool = False) -> None:
        """Note that the memory's clusters or pieces changed; with `retracted`, that corrections were removed."""
        self._stale, self._pins = True, None
        if retracted:
            self._closure = None

    def current_readout(self) -> Readout | None:
        """Call before the memory gains or loses rows, so that when it is rebuilt makes no difference."""
        if self._stale:
            self.readout, self._stale = self._build_readout(), False
        return self.readout

    def _build_readout(self) -> Readout | None:
        table = self.memory.table
        units = compact(table["cluster"], table["piece"])
        # A row that was asked about stands for its piece. Torn from it by an answer, it must not take the piece along.
        asked = [
            row
            for c in self.corrections
            for row, rank in zip(c.ends, c.standings, strict=False)
            if rank and c.ends[1] >= 0
        ]
        torn = np.bincount(units, np.isin(table["row"], asked)) == np.bincount(units)
        placed = (table["piece"] != NONE) & (table["cluster"] != NONE)
        placed &= ~torn[units] | ~np.isin(table["piece"], table["piece"][~torn[units]])
        if self.lens is None or not placed.any():
            return None
        moved, table = np.isin(table["row"], self.pinned())[placed], table[placed]
        return Readout.build(self.lens, self.memory.vectors[placed], table["cluster"], table["piece"], moved)

    def read(self, G: np.ndarray, rows: Sequence[int | None] = ()) -> Reading:
        """The answers for grid vectors. Give the stream `rows` of stored ones, so that each gets its own correction."""
        return self.frozen()(G, rows)

    def frozen(self) -> Callable[[np.ndarray, Sequence[int | None]], Reading]:
        """Reads as the model does now, whatever it learns later."""
        if self._pins is None:
            rows = self.pinned()
            places = self.memory.places(rows)
            clusters = self.memory.table["cluster"][places].tolist()
            vectors = (self.memory.vectors[place].tobytes() for place in places)
            self._pins = Pins(dict(zip(rows, clusters, strict=True)), dict(zip(vectors, clusters, strict=True)))
        return partial(_read, self.current_readout(), self._pins)

    def novelty(self, G: np.ndarray, *, in_turn: bool = False) -> np.ndarray:
        """From 0 to 1, by the distance to the nearest row or category centroid; 0.5 is as far as 1 row in 20 lies.

        With `in_turn`, each vector is also compared with those before it.
        """
        nearest = np.full(len(G), np.inf)
        others = np.vstack([self.categories.centroids()[0], self.pending], dtype=np.float32)
        for known, halves in ((self.memory.vectors, self.memory.halves), (others, half_norms(others))):
            for start in range(0, len(G) if len(known) else 0, CHUNK):
                part = nearest[start : start + CHUNK]
                np.minimum(part, least_gap(G[start : start + CHUNK], known, halves), out=part)
        if in_turn:
            nearest = np.minimum(nearest, np.where(np.tri(len(G), k=-1), gaps(G, G), np.inf).min(axis=1))
        return 1 - 1 / (1 + (np.maximum(nearest, 0) / self.spacing) ** 3)

    def examples(self, cluster: int, count: int = 5) -> list[int]:
        """The stream rows nearest to a cluster's mean."""
        places = np.flatnonzero(self.memory.table["cluster"] == cluster)
        G = self.memory.vectors[places]
        return self.memory.table["row"][places[np.argsort(-G @ G.sum(axis=0), kind="stable")[:count]]].tolist()

    def announce(self, change: Change, examples: list[int] | None = None) -> None:
        self._events.append(Event(*change, self.seen, self.examples(change.cluster) if examples is None else examples))

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events


def _read(readout: Readout | None, pins: Pins, G: np.ndarray, rows: Sequence[int | None]) -> Reading:
    """The read-out, overruled for vectors that a correction has placed."""
    if readout is None or not len(G):
        return Reading(np.full(len(G), NONE), np.zeros(len(G)), np.zeros(len(G)), np.full(len(G), NONE))
    parts = [readout.read(G[start : start + CHUNK]) for start in range(0, len(G), CHUNK)]
    reading = parts[0] if len(parts) == 1 else Reading(*map(np.concatenate, zip(*parts, strict=True)))
    for i, (vector, row) in enumerate(zip_longest(G, rows) if pins.by_row else ()):
        cluster = pins.by_row[row] if row in pins.by_row else pins.by_vector.get(vector.tobytes())
        if cluster is not None:
            reading.cluster[i], reading.confidence[i] = cluster, 1.0
    return reading
