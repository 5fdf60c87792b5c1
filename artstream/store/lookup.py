"""Answers from a journal that change nothing in it."""

from collections.abc import Iterator

import numpy as np

from artstream.continual.grid import to_grid
from artstream.results import Result
from artstream.store.items import Arrival, Stored
from artstream.store.journal import Journal


def fill_vectors(journal: Journal, batch: list[Arrival]) -> None:
    """Give known content its stored vector."""
    known = [arrival for arrival in batch if arrival.error is None and arrival.vector is None]
    with journal.lock, journal.database.transaction(writing=False):
        rows = journal.items.rows_of([arrival.digest for arrival in known])
        vectors = dict(zip(rows, journal.items.vectors(list(rows.values())), strict=True)) if rows else {}
    for arrival in known:
        arrival.vector = vectors.get(arrival.digest)
        if arrival.vector is None:
            arrival.lose()


def predict(journal: Journal, batch: list[Arrival]) -> list[Result]:
    fill_vectors(journal, batch)
    vectors = [arrival.vector for arrival in batch if arrival.error is None]
    answers, names = iter([(-1, 0.0, 1.0)] * len(vectors)), {}
    with journal.lock:
        if vectors and journal.engine is not None:
            model, G = journal.engine.model, to_grid(np.array(vectors))
            reading, names = model.read(G), model.names()
            answers = zip(reading.cluster.tolist(), reading.confidence.tolist(), model.novelty(G).tolist(), strict=True)
    return [
        Result.of(a.id, *next(answers), names, a.meta, known=False)
        if a.error is None
        else Result(a.id, error=a.error, meta=a.meta)
        for a in batch
    ]


def export(journal: Journal) -> Iterator[tuple[Result, Stored]]:
    """The items and the model as they stand now, whatever is learned while this is being read."""
    with journal.lock:
        if journal.engine is None:
            return
        names, last = journal.engine.model.names(), journal.items.last_number()
        read = journal.engine.model.frozen()
    for items, vectors in journal.items.stored(last):
        reading = read(to_grid(vectors))
        for item, cluster, confidence in zip(items, reading.cluster.tolist(), reading.confidence.tolist(), strict=True):
            yield Result.of(item.id, cluster, confidence, item.novelty, names, item.meta), item
