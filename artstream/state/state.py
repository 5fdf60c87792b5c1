"""A store together with its model, kept in step.

The tables hold the facts. The model is the snapshot plus a replay of the vectors after it, so whatever a replay could
not reproduce saves a snapshot in the same transaction.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from artstream.errors import ArtstreamError, Damaged
from artstream.model import snapshot
from artstream.model.engine import Engine
from artstream.model.model import Model
from artstream.state import loading, sizes
from artstream.state.sizes import ClusterSizes
from artstream.store import events, migration
from artstream.store.database import Database
from artstream.store.tables import Tables

_LONGEST_REPLAY = 32768  # vectors
_NEVER = -1  # the generation of a model that has not been saved


class _Saved(NamedTuple):
    """How far the engine had come when the tables last took it in."""

    generation: int
    seen: int
    revision: int
    clusters: int


class State:
    """Use the engine only inside `reading` or `writing`. Both hold `lock`, and bring the engine up to date first.

    The engine is None until a first vector has come.
    """

    def __init__(self, database: Database, *, read_only: bool, executor: Executor | None = None) -> None:
        self.database, self.tables, self.lock = database, Tables(database), threading.RLock()
        self.sizes, self.settings = ClusterSizes(self.tables), loading.stored_settings(self.tables)
        self._read_only, self._executor = read_only, executor
        self._engine: Engine | None = None
        self._saved = _Saved(0, 0, 0, 0)
        self._snapshot_seen = self._snapshot_number = 0
        self._log_is_stale = self._is_writing = False

    @contextmanager
    def reading_tables(self) -> Iterator[Tables]:
        """One consistent view of the tables, for what needs no model."""
        with self.lock, self.database.transaction(writing=False):
            if self._read_only:
                migration.follow_migration(self.database)
            yield self.tables

    @contextmanager
    def reading(self) -> Iterator[Engine | None]:
        """One consistent view of the tables and the model. A read-only state first follows its writer."""
        with self.reading_tables():
            with self._dropping_engine_on_error():
                self._bring_up_to_date()
            yield self._engine

    @contextmanager
    def writing(self) -> Iterator[Engine | None]:
        """One transaction over the tables and the model. Whatever happened to the engine in it is saved at its end."""
        with self.lock:
            if self._is_writing:
                yield self._engine
                return
            with self._dropping_engine_on_error(), self.database.transaction():
                self._bring_up_to_date()
                engine, self._is_writing = self._engine, True
                committed = self._saved.generation, self._saved.seen
                try:
                    yield engine
                    self.save()
                except ArtstreamError:
                    self._log_is_stale = engine is not None and (engine.generation, engine.model.seen) == committed
                    raise
                finally:
                    self._is_writing = False

    @contextmanager
    def _dropping_engine_on_error(self) -> Iterator[None]:
        """It is then loaded again from what was committed. A refusal that left the model alone costs only the log."""
        try:
            yield
        except BaseException:
            self.sizes.drop_sample()
            if not self._log_is_stale:
                self._engine = None
            raise

    def _bring_up_to_date(self) -> None:
        engine, log_is_stale, self._log_is_stale = self._engine, self._log_is_stale, False
        if engine is not None and not self._read_only and not log_is_stale:
            return
        counters = self.tables.counters.get()
        if not counters["rows"]:
            return
        generation = 0
        if engine is None or (self._read_only and counters["snapshots"] != self._snapshot_number):
            try:
                engine = loading.from_snapshot(self.tables, self._executor)
            except Damaged as damage:
                engine, generation = loading.from_facts(self.tables, damage.detail, self._executor), _NEVER
            self._snapshot_seen, self._snapshot_number = engine.model.seen, counters["snapshots"]
        else:
            generation = self._saved.generation
            if log_is_stale or counters["revisions"] != self._saved.revision:
                engine.replace_log(loading.load_log(self.tables), self.tables.clusters.lasting_aliases())
                engine.take_events()
        loading.catch_up(engine, self.tables)
        self._engine, self.settings = engine, engine.model.settings
        self._saved = _Saved(generation, engine.model.seen, counters["revisions"], counters["clusters"])

    def started(self, width: int | None = None) -> Engine:
        """The engine, inside `writing`. Given the vectors' `width`, a first one is made if need be."""
        if self._engine is None:
            if width is None:
                raise ArtstreamError("The state holds no items yet.")
            self._engine = Engine(Model.empty(self.settings, width), executor=self._executor)
            self._saved = _Saved(_NEVER, 0, 0, 0)
        return self._engine

    def adjust(self, choices: dict[str, Any]) -> None:
        """Override stored settings. This also saves a model that had to be rebuilt."""
        with self.writing() as engine:
            settings = replace(self.settings, **choices)
            if engine is not None and engine.model.settings != settings:
                engine.adjust(settings)
        self.settings = settings

    def refine(self, choices: dict[str, Any]) -> bool:
        """Returns whether there was anything new. The file is not locked while the refinement runs."""
        with self.lock:
            self.adjust(choices)
            with self._dropping_engine_on_error():
                changed = self._engine is not None and self._engine.refine()
            with self.writing() as engine:
                if engine is not None and (changed or not self.sizes.are_exact()):
                    self.save(snapshot_now=True, counted=None)
            return changed

    def rebuild(self, reason: str) -> None:
        """Make the model again from the facts. The next `writing` saves it."""
        with self.reading_tables() as tables:
            self._engine, counters = loading.from_facts(tables, reason, self._executor), tables.counters.get()
            self._saved = _Saved(_NEVER, counters["rows"], counters["revisions"], counters["clusters"])

    def reload_log(self) -> None:
        """Inside `writing`, after items or corrections were changed in the tables."""
        engine, log = self.started(), loading.load_log(self.tables)
        opened = {cluster: own for cluster, own in engine.log.opened.items() if cluster >= self._saved.clusters}
        log.opened.update(opened)  # these are not in the tables yet
        log.vectors.update({own.row: engine.log.vectors[own.row] for own in opened.values()})
        log.revision = engine.log.revision + 1
        engine.replace_log(log, engine.ids.aliases)

    def save_before_closing(self) -> None:
        """Spare the next reader a replay."""
        if self._engine is not None and self._engine.model.seen != self._snapshot_seen:
            with suppress(ArtstreamError), self.writing():  # on a full disk: the vectors are there anyway
                self.save(snapshot_now=True, counted=sizes.MANY)

    def save(self, *, snapshot_now: bool = False, counted: int | None = sizes.FEW) -> None:
        """Write whatever the engine has that the tables lack, inside `writing`.

        If a snapshot is due, cluster sizes are estimated again from `counted` items: None for all, and 0 to leave them.
        """
        if (engine := self._engine) is None:
            return
        tables, saved, model = self.tables, self._saved, engine.model
        labeller, log, happened = engine.labeller(), engine.log, engine.take_events()
        if happened:
            events.record(self.database, happened)
        if new_ids := range(saved.clusters, engine.ids.count):
            announced = {event.cluster: event.seen for event in reversed(happened)}
            tables.clusters.register({cluster: announced.get(cluster, model.seen) for cluster in new_ids})
        snapshot_now |= engine.generation != saved.generation or model.seen - self._snapshot_seen >= _LONGEST_REPLAY
        if log.revision != saved.revision:
            tables.corrections.save(log.entries, log.constraints.replaced, dict(log.opened))
            tables.clusters.save_names(labeller.names)
            tables.counters.set(corrections=log.made, revisions=log.revision)
        if snapshot_now or log.revision != saved.revision:
            tables.clusters.save_aliases(engine.ids.aliases, log.constraints.merged_into)
        if snapshot_now:
            tables.facts.set("settings", asdict(model.settings))
            tables.facts.set("refinements", model.refinements)
            tables.snapshots.save(snapshot.MODEL_VERSION, snapshot.to_entries(model, engine.ids))
            tables.clusters.replace_anchors(model.anchors())
            if counted != 0:
                self.sizes.recount(labeller, counted)
            self._snapshot_seen = model.seen
        elif new_ids:
            tables.clusters.add_anchors((cluster, row) for cluster, row in model.anchors() if cluster in new_ids)
        self._saved = _Saved(engine.generation, model.seen, log.revision, engine.ids.count)
