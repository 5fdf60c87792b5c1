"""From the tables to an engine: the snapshot and the vectors after it, or else a rebuild."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor

import numpy as np
from tqdm import tqdm

from artstream.corrections.log import CorrectionLog, Opened
from artstream.model import snapshot
from artstream.model.engine import Engine
from artstream.model.ids import Ids
from artstream.model.rebuild import Anchors, rebuild
from artstream.numeric.grid import to_grid
from artstream.settings import Settings
from artstream.store.items import LOST
from artstream.store.tables import Tables

logger = logging.getLogger(__name__)


def stored_settings(tables: Tables) -> Settings:
    settings = tables.facts.get("settings")
    if settings is None and tables.counters.value("rows"):
        raise tables.database.damaged("its settings are missing", repairable=True)
    return Settings(**settings or {})


def load_log(tables: Tables) -> CorrectionLog:
    entries, opened = tables.corrections.load()
    named = {row for entry in entries for rows in (entry.rows, *entry.anchors) for row in rows}
    rows = list((named | {row for _, row in opened.values()}) - {LOST})
    vectors, counters = dict(zip(rows, to_grid(tables.vectors.get(rows)), strict=True)), tables.counters.get()
    clusters = {cluster: Opened(*fields) for cluster, fields in opened.items()}
    return CorrectionLog(entries, vectors, clusters, counters["corrections"], counters["revisions"])


def from_snapshot(tables: Tables, executor: Executor | None = None) -> Engine:
    """The engine as of the snapshot. Raises `Damaged` if there is none that the later vectors can be replayed on."""
    entries, rows = tables.snapshots.load(snapshot.MODEL_VERSION), tables.counters.value("rows")
    [later] = tables.database.one("SELECT count(*) FROM vectors WHERE row >= ?", entries["seen"])
    if entries["seen"] + later != rows:
        raise tables.database.damaged("its snapshot does not match its vectors", repairable=True)
    model, next_id = snapshot.from_entries(entries, stored_settings(tables))
    return Engine(model, Ids(next_id, tables.clusters.lasting_aliases()), load_log(tables), executor)


def catch_up(engine: Engine, tables: Tables) -> None:
    """Replay the vectors that the engine has not seen."""
    for _, vectors in tables.vectors.pages(engine.model.seen):
        engine.replay(to_grid(vectors))
    engine.ids.count = max(engine.ids.count, tables.counters.value("clusters"))


def from_facts(tables: Tables, reason: str, executor: Executor | None = None) -> Engine:
    """Rebuild the model, with a progress bar on a terminal. It emits no events."""
    settings, log, counters = stored_settings(tables), load_log(tables), tables.counters.get()
    if (space := tables.facts.get("space")) is None:
        raise tables.database.damaged("the record of its space is missing", repairable=True)
    logger.warning("Rebuilding the model of %s, since %s.", tables.database.path, reason)
    ids, anchored = Ids(counters["clusters"], tables.clusters.lasting_aliases()), tables.clusters.anchors()
    clusters = np.array([ids.resolve(cluster) for cluster in anchored.values()], np.int64)
    anchors = Anchors(np.array(list(anchored), np.int64), clusters, to_grid(tables.vectors.get(list(anchored))))

    with tqdm(desc="Rebuilding", total=counters["rows"], unit=" items", leave=False, disable=None) as progress:

        def pages() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for rows, vectors in tables.vectors.pages():
                yield rows, to_grid(vectors)
                progress.update(len(rows))

        model = rebuild(settings, space["width"], counters["rows"], anchors, pages())
    model.refinements = tables.facts.get("refinements") or model.refinements
    return Engine(model, ids, log, executor)
