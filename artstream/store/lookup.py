"""Answers from a journal that change nothing in it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from artstream.continual.grid import SCALE, to_grid
from artstream.errors import ArtstreamError
from artstream.results import Id, Match, Result
from artstream.store.items import Arrival, Stored, decode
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
    good = [arrival for arrival in batch if arrival.error is None]
    vectors = [arrival.vector for arrival in good]
    answers, names = iter([(-1, 0.0, 1.0)] * len(vectors)), {}
    with journal.lock:
        if vectors and journal.engine is not None:
            model, G = journal.engine.model, to_grid(np.array(vectors))
            rows = journal.items.rows_of([arrival.digest for arrival in good]) if model.corrections else {}
            reading, names = model.read(G, [rows.get(arrival.digest) for arrival in good]), model.names()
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
        reading = read(to_grid(vectors), [item.row for item in items])
        for item, cluster, confidence in zip(items, reading.cluster.tolist(), reading.confidence.tolist(), strict=True):
            yield Result.of(item.id, cluster, confidence, item.novelty, names, item.meta), item


def vector_of(journal: Journal, given: Id, folder: str) -> np.ndarray:
    try:
        row = journal.items.find_row(given, folder)
    except ArtstreamError:
        raise ArtstreamError(f"There is no file and no item called {given!r}.") from None
    return journal.items.vectors([row])[0]


def only_vector(journal: Journal, batch: list[Arrival]) -> np.ndarray:
    if len(batch) != 1:
        raise ArtstreamError(f"Give one picture or vector to look for; this holds {'several' if batch else 'none'}.")
    fill_vectors(journal, batch)
    if batch[0].vector is None:
        raise ArtstreamError(f"Cannot use {batch[0].id}: {batch[0].error}.")
    return batch[0].vector


def similar(journal: Journal, vector: np.ndarray, n: int) -> list[Match]:
    """An exact search, a page at a time."""
    if n < 0:
        raise ArtstreamError(f"n must be 0 or more, not {n}.")
    query = to_grid(vector)
    best: list[tuple[Any, ...]] = []  # distance, number, vector, id and row
    for page, vectors in journal.items.pages(journal.items.last_number(), ", id, row"):
        scores = -(to_grid(vectors) @ query) / SCALE**2
        best = sorted(best + [(float(scores[i]), *page[i]) for i in np.argsort(scores, kind="stable")[:n]])[:n]
    if not best:
        return []
    with journal.lock:
        model = journal.started().model
        distances, _, blobs, ids, rows = zip(*best, strict=True)
        clusters, names = model.read(to_grid(journal.items.matrix(list(blobs))), rows).cluster, model.names()
    return [
        Match(decode(id), min(round(-distance, 3), 1.0), None if cluster < 0 else cluster, names.get(cluster))
        for distance, id, cluster in zip(distances, ids, clusters.tolist(), strict=True)
    ]
