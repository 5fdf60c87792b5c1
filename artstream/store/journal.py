"""A model kept in step with its state.

The vectors table is the journal. Learning is deterministic, so a snapshot plus the vectors after it is the model.
Whatever else changes the model saves a snapshot in the same transaction.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from artstream.continual.engine import Engine
from artstream.continual.grid import to_grid
from artstream.continual.model import Model
from artstream.continual.settings import Settings
from artstream.errors import ArtstreamError
from artstream.results import Result
from artstream.store import snapshots
from artstream.store.database import Database
from artstream.store.items import Arrival, Items

_LONGEST_TAIL = 32768  # vectors that recovery may have to replay
_FEW, _MANY = 2048, 50_000  # items from which cluster sizes are estimated: in mid-stream, and at other saves


class Journal:
    """`choices` are settings that override the stored ones. Hold `lock` to use the model."""

    def __init__(self, database: Database, choices: dict[str, Any], executor: Executor | None = None) -> None:
        self.database, self.items, self.lock = database, Items(database), threading.RLock()
        self._executor = executor
        self._engine: Engine | None = None
        self._saved = (0, 0)
        self._version = None
        self.settings = Settings(**database.fact("settings") or {})
        self._adjust(choices)

    @staticmethod
    def check(choices: dict[str, Any], *, read_only: bool) -> None:
        """Refuse bad settings before any file is made."""
        if choices and read_only:
            raise ArtstreamError("A read-only pipeline takes its settings from the state.")
        Settings(**choices)

    def _adjust(self, choices: dict[str, Any]) -> None:
        settings = replace(self.settings, **choices)
        if (engine := self.engine) and engine.model.settings != settings:
            with self.changing():
                engine.model.adjust(settings)
                self.save()
        self.settings = settings

    def refine(self, choices: dict[str, Any]) -> bool:
        """Returns whether there was anything new."""
        with self.lock:
            self._adjust(choices)
            with self._guarded():
                changed = self.engine is not None and self.engine.refine()
            if changed or not (self.database.fact("tally") or {"exact": True})["exact"]:
                with self.changing():
                    self.save(counted=None)
            return changed

    def follow(self) -> None:
        """For a reader: take up the writer's newer snapshot, if there is one."""
        with self.lock:
            version = self.database.fact("saves")
            if version != self._version:
                self._engine = None

    @property
    def engine(self) -> Engine | None:
        """None until a first vector has come."""
        self._load()
        return self._engine

    def _load(self) -> None:
        if self._engine is None:
            with self.database.transaction(writing=False):
                model, self._version = snapshots.load(self.database), self.database.fact("saves")
                if model is None:
                    return
                tail = self.database.all("SELECT vector FROM vectors WHERE row >= ? ORDER BY row", model.seen)
            self._saved, engine = (model.seen, model.regroupings), Engine(model, self._executor)
            if tail:
                engine.learn(to_grid(self.items.matrix([blob for (blob,) in tail])))
                model.take_events()  # these were recorded with their vectors
            self._engine = engine

    def count_clusters(self) -> int:
        with self.lock:
            return len(self.engine.model.clusters()) if self.engine else 0

    def started(self) -> Engine:
        if self.engine is None:
            raise ArtstreamError("The state holds no items yet.")
        return self.engine

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """If this fails, the model in memory is dropped, to be loaded again from what was committed."""
        try:
            yield
        except BaseException:
            self._engine = None
            raise

    @contextmanager
    def changing(self) -> Iterator[None]:
        """One transaction over both the tables and the model.

        The model is loaded first: replaying the journal after a row has been deleted would renumber the later rows.
        """
        with self.lock, self._guarded(), self.database.transaction():
            self._load()
            yield

    def learn(self, arrivals: list[Arrival]) -> list[Result]:
        """Learn and record a batch, inside `changing`. New content must have its stored vector."""
        good = [arrival for arrival in arrivals if arrival.error is None]
        rows = self.items.rows_of([arrival.digest for arrival in good])
        new: dict[bytes, Arrival] = {}
        for arrival in good:
            if arrival.digest not in rows and arrival.vector is not None:
                new.setdefault(arrival.digest, arrival)
        for arrival in good:
            if arrival.digest not in rows and arrival.digest not in new:
                arrival.lose()
        good = [arrival for arrival in good if arrival.error is None]
        self.items.record_failures([arrival for arrival in arrivals if arrival.error is not None])
        results = iter(self._learn(good, rows, new) if good else ())
        return [next(results) if a.error is None else Result(a.id, error=a.error, meta=a.meta) for a in arrivals]

    def _learn(self, good: list[Arrival], rows: dict[bytes, int], new: dict[bytes, Arrival]) -> list[Result]:
        vectors = np.array([arrival.vector for arrival in new.values()])
        first = self.engine is None
        if first:
            self._engine = Engine(Model.empty(self.settings, vectors.shape[1]), self._executor)
        engine = self.started()
        model, fresh = engine.model, engine.model.seen
        answers: dict[int, tuple[int, float, float]] = {}
        if new:
            columns = (column.tolist() for column in engine.learn(to_grid(vectors), novelty=True))
            answers.update(enumerate(zip(*columns, strict=True), fresh))
            self.items.add_vectors(fresh, list(new.values()), vectors)
        if old := list(rows.values()):
            reading = model.read(to_grid(self.items.vectors(old)), old)
            answers.update(
                zip(
                    old,
                    zip(reading.cluster.tolist(), reading.confidence.tolist(), [0.0] * len(old), strict=True),
                    strict=True,
                )
            )
        rows.update((digest, row) for row, digest in enumerate(new, fresh))
        placed = [rows[arrival.digest] for arrival in good]
        learned = [new.get(arrival.digest) is arrival for arrival in good]
        novelty = [answers[row][2] if own else 0.0 for row, own in zip(placed, learned, strict=True)]
        outcomes = self.items.record(good, placed, novelty, fresh)

        if added := Counter(str(answers[row][0]) for row, did in zip(placed, outcomes, strict=True) if did.added):
            tally = self.database.fact("tally") or {"items": 0, "sizes": {}}
            sizes = Counter(tally["sizes"]) + added
            self.database.set_fact("tally", {"items": tally["items"] + added.total(), "sizes": sizes, "exact": False})
        if first or model.regroupings != self._saved[1] or model.seen - self._saved[0] >= _LONGEST_TAIL:
            self.save(counted=_FEW)
        else:
            self._record_events()
        names = model.names()
        return [
            Result.of(arrival.id, *answers[row][:2], did.novelty, names, arrival.meta, not own, did.replaced)
            for arrival, row, did, own in zip(good, placed, outcomes, learned, strict=True)
        ]

    def save(self, *, counted: int | None = _MANY) -> None:
        """Write a snapshot, the events since the last, and the sizes among `counted` items; inside `changing`."""
        model = self.started().model
        self._record_events()
        snapshots.save(self.database, model)
        self._saved = model.seen, model.regroupings
        self.database.set_fact("saves", (self.database.fact("saves") or 0) + 1)
        self.database.set_fact("settings", asdict(model.settings))
        overview = {"names": model.names(), "corrections": len(model.corrections), "refinements": model.refinements}
        self.database.set_fact("overview", overview)
        self._count(model, counted)

    def save_if_behind(self) -> None:
        """Spare the next reader a replay."""
        if self._engine is not None and self._engine.model.seen != self._saved[0]:
            with suppress(ArtstreamError), self.changing():  # on a full disk: the journal has it all anyway
                self.save()

    def _record_events(self) -> None:
        rows = [(*event[:4], json.dumps(event.examples)) for event in self.started().model.take_events()]
        self.database.many("INSERT INTO events (kind, cluster, other, seen, examples) VALUES (?, ?, ?, ?, ?)", rows)

    def _count(self, model: Model, counted: int | None) -> None:
        total = (self.database.fact("tally") or {"items": 0})["items"]
        step = 1 if counted is None else -(-total // counted) | 1  # odd, in case kinds alternate
        counts = Counter(dict.fromkeys(model.clusters(), 0))
        for page, vectors in self.items.pages(self.items.last_number(), ", row", step=step):
            counts.update(model.read(to_grid(vectors), [row for _, _, row in page]).cluster.tolist())
        scale = total / max(counts.total(), 1)
        sizes = {str(cluster): round(count * scale) for cluster, count in counts.items() if count or step > 1}
        self.database.set_fact("tally", {"items": total, "sizes": sizes, "exact": step == 1})
