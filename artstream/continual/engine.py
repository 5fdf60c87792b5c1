"""The schedule: when a model learns, gives birth to a cluster, regroups and refines.

Everything happens at fixed item counts, so the same vectors in the same order give the same model, however they are
batched. An item is answered from the model as it stood before its block.
"""

from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from artstream.batch.arrays import unit
from artstream.batch.refinement import ACCEPTED, MIN_ROWS
from artstream.continual import births
from artstream.continual.enforcement import enforce
from artstream.continual.grid import to_grid, to_stored
from artstream.continual.identity import Change
from artstream.continual.memory import NONE
from artstream.continual.model import Model
from artstream.continual.readout import Reading
from artstream.continual.regroup import Outcome, Task, regroup
from artstream.continual.settings import Settings

_GROWTH = 1.35  # regroup when the stream has grown by this factor,
_LONGEST_WAIT = 12  # or after this many memories' worth of items
_FIRST_REFINEMENT, _REFINEMENT_GROWTH = 2048, 3
_GROWN = 80  # a newborn cluster learns from its own items up to this many
_ECHOING = 8  # memories' worth of items; after that, another echo adds too little to pay for its search


class Answers(NamedTuple):
    cluster: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray


class Engine:
    """Drives a model. With an `executor`, scheduled regroupings run there, and take effect when they are done."""

    def __init__(self, model: Model, executor: Executor | None = None) -> None:
        self.model = model
        self.executor = executor
        self._running: tuple[Future[Outcome], list[int]] | None = None

    def learn(self, G: np.ndarray, *, novelty: bool = False) -> Answers:
        """Answer grid vectors and learn from them. Novelty costs a search of the memory, so it is optional."""
        model, start = self.model, 0
        answers = Answers(np.empty(len(G), np.int64), np.empty(len(G)), np.zeros(len(G)))
        while start < len(G):
            block = 8 if model.seen < 64 else 16 if model.seen < 16384 else 64
            part = slice(start, start + block - model.seen % block)
            rows = G[part]
            reading = model.read(rows)
            answers.cluster[part], answers.confidence[part] = reading.cluster, reading.confidence
            if novelty:
                answers.novelty[part] = model.novelty(rows, in_turn=True)
            whole = not len(model.pending)
            model.pending = np.concatenate([model.pending, rows])
            model.seen, model.changed, start = model.seen + len(rows), True, start + len(rows)
            if model.seen % block == 0:
                self.absorb(reading if whole else None)
                self._keep_schedule()
        return answers

    def refine(self) -> bool:
        """Regroup and refine now. Returns whether there was anything new."""
        self.absorb()
        if not self.model.changed or not self.model.memory.size:
            return False
        self._running = None
        self._adopt(regroup(self._task(refining=True)))
        self.model.changed = False
        return True

    def absorb(self, reading: Reading | None = None) -> None:
        """Pass the pending vectors to the categories and the memory. `reading` is theirs, if already known."""
        model, memory, G = self.model, self.model.memory, self.model.pending
        if not len(G):
            return
        reading = reading or model.read(G)
        memory.add(
            np.arange(model.seen - len(G), model.seen), G, reading.cluster, reading.excess, model.categories.learn(G)
        )
        model.pending = G[:0].copy()
        if model.young:
            self._nurse(reading)
        if (reading.excess > births.UNEXPLAINED).any():
            self._give_birth()
        if memory.size > model.settings.memory and memory.size - len(pinned := model.pinned()) > model.settings.memory:
            self._evict(np.array(pinned))

    def _evict(self, pinned: np.ndarray) -> None:
        model, memory, capacity = self.model, self.model.memory, self.model.settings.memory
        model.current_readout()
        favoured = memory.table["row"][births.waiting(memory)[-capacity // 48 :]]
        leaving = memory.surplus(capacity, pinned, favoured, model.confirmed()[0] != NONE)
        if model.lens is not None and model.seen <= _ECHOING * capacity:
            memory.echo(leaving, unit(model.lens.view(memory.vectors)))
        memory.remove(leaving)

    def _nurse(self, reading: Reading) -> None:
        """Let newborn clusters learn from the latest rows, if these fit them well."""
        model, table = self.model, self.model.memory.table
        fitting = (reading.excess <= births.UNEXPLAINED) & np.isin(reading.piece, list(model.young))
        table["piece"][-len(fitting) :][fitting] = reading.piece[fitting]
        for piece in np.unique(reading.piece[fitting]).tolist():
            size = int((table["piece"] == piece).sum())
            if size >= 1.5 * model.young[piece]:
                model.young[piece] = size
                model.touch()
            if size >= _GROWN:
                del model.young[piece]

    def _give_birth(self) -> None:
        model, table, limit = self.model, self.model.memory.table, self.model.settings.n_clusters
        readout = model.current_readout()
        if readout is None or (limit is not None and len(model.clusters()) >= limit):
            return
        founders = births.find_founders(model.memory, readout, model.seen)
        if founders is not None:
            cluster = model.ids.new()
            table["cluster"][founders], table["piece"][founders] = cluster, model.next_piece
            model.young[model.next_piece] = len(founders)
            model.next_piece += 1
            model.touch()
            model.announce(Change("appear", cluster))

    def _keep_schedule(self) -> None:
        model = self.model
        if self._running is not None:
            future, corrections = self._running
            if future.done():
                self._running = None
                if corrections == [model.corrections_made, len(model.corrections)]:  # else it is out of date
                    self._adopt(future.result())
            return
        due = min(model.regrouped_at * _GROWTH, model.regrouped_at + _LONGEST_WAIT * model.settings.memory)
        if model.seen >= max(due, model.regrouped_at + 16 * bool(model.regrouped_at)):
            task = self._task(refining=model.seen >= max(_FIRST_REFINEMENT, _REFINEMENT_GROWTH * model.refined_at))
            if self.executor is None:
                self._adopt(regroup(task))
            else:
                self._running = self.executor.submit(regroup, task), [model.corrections_made, len(model.corrections)]

    def _task(self, *, refining: bool) -> Task:
        model, memory = self.model, self.model.memory
        if model.seen > model.settings.memory:  # or the latest rows, not yet sampled, would count for too much
            self._evict(np.array(model.pinned()))
        order = np.argsort(memory.table["row"])
        rows = memory.table["row"][order]
        # Exact copies share a row, so a link between them says nothing.
        pairs = [c for c in model.corrections if c.verb in ("link", "separate") and c.ends[0] != c.ends[1]]
        answers = np.array([[*c.ends, 1 if c.joins else -1, *c.standings] for c in pairs], np.int64).reshape(-1, 5)
        answers[:, :2] = np.searchsorted(rows, answers[:, :2])
        confirmed, witnessed = model.confirmed()
        refining = refining and model.settings.refiner != "none"
        model.regrouped_at = model.seen
        if refining:
            model.refined_at = model.seen
        vectors, blended = memory.vectors[order], memory.blended(order)
        corrected = answers, confirmed[order], witnessed
        centroids = model.categories.centroids()[0].astype(np.float32)
        return Task(model.settings, model.seen, refining, rows, vectors, blended, *corrected, centroids)

    def _adopt(self, outcome: Outcome) -> None:
        """Give the new clusters their ids, and put the corrections on top."""
        model, table = self.model, self.model.memory.table
        places = model.memory.places(outcome.rows)
        held = places != NONE
        places, labels = places[held], np.unique(outcome.labels[held], return_inverse=True)[1]
        confirmed, witnessed = model.confirmed()
        old = np.where(confirmed == NONE, table["cluster"], confirmed)[places]
        # An id stays with its oldest members, and above all with those that a user confirmed.
        weights = (model.seen - table["row"][places]) * np.where(confirmed[places] == NONE, 1.0, 1e6)
        ids, changes = model.ids.match(old, labels, weights, set(witnessed))
        merged = {change.cluster: model.examples(change.cluster) for change in changes if change.kind == "merge"}

        table["cluster"], table["piece"], table["standing"], table["excess"] = NONE, NONE, 0, 0
        table["cluster"][places], table["standing"][places] = ids[labels], outcome.standings[held]
        table["piece"][places] = outcome.pieces[held]
        table["key"][places[outcome.redundant[held]]] += 1
        model.memory.cherish(model.settings.memory, model.seen)
        model.lens, model.spacing, model.young = outcome.lens, outcome.spacing, {}
        model.next_piece, model.regroupings = int(outcome.pieces.max()) + 1, model.regroupings + 1
        model.touch()
        late = np.flatnonzero(table["piece"] == NONE)
        if len(late) and (readout := model.current_readout()):
            reading = readout.read(model.memory.vectors[late])
            table["cluster"][late], table["excess"][late] = reading.cluster, reading.excess
        for change in changes:
            model.announce(change, merged.get(change.cluster))
        enforce(model)
        if outcome.verdict is not None:
            model.refinements["accepted" if outcome.verdict == ACCEPTED else "discarded"] += 1
            model.refinements["last"] = outcome.verdict


def warm_up(settings: Settings) -> None:
    """Load the kernels and the refiner now. Loading holds the interpreter's lock, even from a background thread."""
    X = np.eye(16)[np.arange(MIN_ROWS) % 4] + np.random.default_rng(0).normal(0, 0.1, (MIN_ROWS, 16))
    engine = Engine(Model.empty(replace(settings, n_clusters=None, memory=2 * MIN_ROWS), 16))
    engine.learn(to_grid(to_stored(X)))
    engine.refine()
