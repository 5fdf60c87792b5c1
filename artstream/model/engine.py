"""The schedule: when a model learns, opens a cluster, regroups and refines.

Everything happens at fixed item counts, so the same vectors in the same order give the same model, however they are
batched. An item is answered from the model as it stood before its block. The model reads the log of corrections only
when it regroups, so between regroupings it can be reproduced from the vectors alone.
"""

from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from artstream.corrections.log import CorrectionLog, Opened
from artstream.corrections.placement import Group
from artstream.corrections.questions import Sample, questions
from artstream.model import births, matching, strangeness
from artstream.model.ids import Change, Ids
from artstream.model.labelling import Labeller, build_labeller
from artstream.model.model import Model
from artstream.model.readout import Reading
from artstream.model.regroup import Outcome, Task, regroup
from artstream.numeric.arrays import NONE, unit
from artstream.numeric.grid import to_grid, to_stored
from artstream.refiners.guard import MIN_ROWS
from artstream.settings import Settings

EXAMPLES = 5
"""Rows that an event shows."""
_BLOCKS = ((64, 8), (16384, 16), (np.inf, 64))  # until so many rows have arrived, a block has so many
_GROWTH = 1.35  # regroup when the stream has grown by this factor,
_LONGEST_WAIT = 12  # or after this many memories' worth of items,
_SHORTEST_WAIT = 16  # but not after fewer items than this
_FIRST_REFINEMENT, _REFINEMENT_GROWTH = 2048, 3


class Event(NamedTuple):
    """A cluster appeared, merged into `other`, or split from `other`, when `seen` rows had arrived."""

    kind: str
    cluster: int
    other: int | None
    seen: int
    examples: list[int]
    """Stream rows that are typical of it."""


class Predictions(NamedTuple):
    cluster: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray


class Engine:
    """A model with its ids and corrections. With an `executor`, scheduled regroupings run there, and apply when done.

    `generation` rises with every change that `replay` could not reproduce, and so calls for a snapshot.
    """

    def __init__(
        self, model: Model, ids: Ids | None = None, log: CorrectionLog | None = None, executor: Executor | None = None
    ) -> None:
        self.model, self.ids, self.log, self.generation = model, ids or Ids(), log or CorrectionLog(), 0
        self._executor = executor
        self._running: tuple[Future[Outcome], int] | None = None  # with the revision of the log that it read
        self._events: list[Event] = []
        self._labeller: Labeller | None = None
        self._labelled_revision = 0
        self._best_pieces: dict[int, int] = {}

    def learn(self, G: np.ndarray, *, novelty: bool = False) -> Predictions:
        """Answer grid vectors and learn from them. Novelty costs a search of the memory, so it is optional."""
        predictions = Predictions(np.empty(len(G), np.int64), np.empty(len(G)), np.zeros(len(G)))
        for part, ends_block in self._blocks(len(G)):
            labeller = self.labeller()
            reading = labeller.read(G[part])
            predictions.cluster[part], predictions.confidence[part] = labeller.label(G[part], reading=reading)
            if novelty:
                predictions.novelty[part] = strangeness.novelty(self.model, G[part], in_turn=True)
            is_whole_block = not len(self.model.pending)
            self.model.receive(G[part])
            if ends_block:
                self._learn_pending(reading if is_whole_block else None)
                self._keep_schedule()
        return predictions

    def replay(self, G: np.ndarray) -> None:
        """Learn vectors again that came after a snapshot of this generation. Their events have been recorded."""
        for part, ends_block in self._blocks(len(G)):
            self.model.receive(G[part])
            if ends_block:
                self._learn_pending()
        self._events.clear()

    def refine(self) -> bool:
        """Regroup and refine now. Returns whether there was anything new."""
        model = self.model
        self.flush()
        if not model.memory.size or not (model.changed or model.refined_revision != self.log.revision):
            return False
        self._running = None
        self._adopt(regroup(self._begin_regrouping(refining=True)))
        self.labeller()
        model.changed, model.refined_revision = False, self.log.revision
        return True

    def flush(self) -> None:
        """Learn the pending vectors without waiting for their block to fill."""
        if len(self.model.pending):
            self.generation += 1
            self._learn_pending()

    def adjust(self, settings: Settings) -> None:
        self.model.adjust(settings)
        self.generation += 1

    def forget(self, vectors: dict[int, np.ndarray]) -> None:
        """Remove these rows, given with their grid vectors, from the model."""
        self.flush()
        self.generation, self._running = self.generation + 1, None
        self.model.forget(vectors)

    def replace_log(self, log: CorrectionLog, aliases: dict[int, int]) -> None:
        self.log, self.ids.aliases, self._labeller = log, aliases, None

    def labeller(self) -> Labeller:
        """The labels as of now. Making them opens a cluster if a correction leaves some row no other."""
        if self._labeller is not None and self._labeller.readout is not self.model.readout:
            self._labeller = None
        if self._labeller is None:
            self._best_pieces = {}
        if self._labeller is None or self._labelled_revision != self.log.revision:
            self._labeller = build_labeller(self.model, self.ids, self.log, self._best_pieces, self._open_cluster)
            self._labelled_revision = self.log.revision
        return self._labeller

    def resolve(self, cluster: int) -> int:
        """The id that a cluster goes by now, following merges."""
        return self.log.constraints.resolve(self.ids.resolve(cluster))

    def questions(self, n: int) -> list[tuple[int, int]]:
        model, table = self.model, self.model.memory.table
        placed = (table["piece"] != NONE) & (table["cluster"] != NONE)
        if model.metric is None or not placed.any():
            return []
        table, space = table[placed], unit(model.metric.transform(model.memory.exemplars[placed]))
        clusters = matching.resolved(table["cluster"], self.resolve)
        return questions(Sample(table["row"], space, clusters, table["piece"], table["scope"]), self.log, n)

    def new_id(self) -> int:
        """An id for a cluster that a correction makes. A replay would give it to the next new kind instead."""
        self.generation += 1
        return self.ids.new()

    def announce(self, change: Change, examples: list[int] | None = None) -> None:
        examples = self.examples(change.cluster) if examples is None else examples[:EXAMPLES]
        self._events.append(Event(*change, self.model.seen, examples))

    def take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def examples(self, cluster: int) -> list[int]:
        """The exemplars that are nearest to a cluster's mean."""
        memory = self.model.memory
        places = np.flatnonzero(matching.resolved(memory.table["cluster"], self.resolve) == cluster)
        return most_typical(memory.table["row"][places], memory.exemplars[places])

    def _blocks(self, count: int) -> Iterator[tuple[slice, bool]]:
        """Cut the next `count` rows at the ends of blocks, and say which parts reach one."""
        start, seen = 0, self.model.seen
        while start < count:
            size = next(size for until, size in _BLOCKS if seen + start < until)
            stop = start + size - (seen + start) % size
            yield slice(start, stop), stop <= count
            start = stop

    def _learn_pending(self, reading: Reading | None = None) -> None:
        model = self.model
        any_unexplained = model.learn_pending(reading or model.readout.read(model.pending))
        if any_unexplained and (group := model.find_new_kind()) is not None:
            if (cluster := births.arriving_cluster(group, model.memory, model.readout, model.seen)) is not None:
                model.add_piece(cluster, group)
            else:
                model.add_piece(cluster := self.ids.new(), group)
                self.announce(Change("appear", cluster))
        model.make_room()

    def _open_cluster(self, group: Group) -> int:
        cluster = self.new_id()
        self.log.open_cluster(cluster, Opened(group.number, group.rows[0]))
        self.announce(Change("appear", cluster), group.rows)
        return cluster

    def _keep_schedule(self) -> None:
        model = self.model
        if self._running is not None:
            future, revision = self._running
            if future.done():
                self._running = None
                if revision == self.log.revision:  # else it is out of date
                    self._adopt(future.result())
            return
        due = min(model.regrouped_at * _GROWTH, model.regrouped_at + _LONGEST_WAIT * model.settings.memory)
        if model.seen >= max(due, model.regrouped_at + _SHORTEST_WAIT * bool(model.regrouped_at)):
            refining = model.seen >= max(_FIRST_REFINEMENT, _REFINEMENT_GROWTH * model.refined_at)
            task = self._begin_regrouping(refining=refining)
            if self._executor is None:
                self._adopt(regroup(task))
            else:
                self._running = self._executor.submit(regroup, task), self.log.revision

    def _begin_regrouping(self, *, refining: bool) -> Task:
        self.generation += 1
        self.model.pin({row: self.log.vectors[row] for pair in self.log.pairs() for row in pair.rows})
        return self.model.begin_regrouping(matching.demands_of(self.model, self.log, self.resolve), refining=refining)

    def _adopt(self, outcome: Outcome) -> None:
        """Give the new clusters their ids, and announce what changed."""
        self.generation += 1
        memory = self.model.memory
        was = matching.resolved(memory.table["cluster"], self.resolve)
        clusters, changes = matching.carry_ids(self.model, self.ids, self.log, outcome)
        self.model.adopt(outcome, clusters)
        relabelled = matching.resolved(memory.table["cluster"], self.resolve) != was
        memory.update(relabelled, labelled_after=self.log.made)
        for change in changes:
            former = was == change.cluster
            examples = (
                most_typical(memory.table["row"][former], memory.exemplars[former]) if change.kind == "merge" else None
            )
            self.announce(change, examples)


def most_typical(rows: np.ndarray, G: np.ndarray) -> list[int]:
    """The rows whose vectors are nearest to the mean."""
    return rows[np.argsort(-G @ G.sum(axis=0), kind="stable")[:EXAMPLES]].tolist()


def warm_up(settings: Settings) -> None:
    """Load the kernels and the refiner now. Loading holds the interpreter's lock, even from a background thread."""
    X = np.eye(16)[np.arange(MIN_ROWS) % 4] + np.random.default_rng(0).normal(0, 0.1, (MIN_ROWS, 16))
    engine = Engine(Model.empty(replace(settings, n_clusters=None, memory=2 * MIN_ROWS), 16))
    engine.learn(to_grid(to_stored(X)))
    engine.refine()
