"""Finding the stored items that are nearest to a vector."""

import numpy as np

from artstream.errors import ArtstreamError
from artstream.numeric.grid import SCALE, to_grid
from artstream.results import Id, Match
from artstream.state import results
from artstream.state.inputs import Failed, Input
from artstream.state.state import State

_DECIMALS = 3  # all that float16 holds


def vector_of(state: State, given: Id, folder: str) -> np.ndarray:
    """Of a stored item."""
    try:
        _, row = state.tables.items.find_location(given, folder)
    except ArtstreamError:
        raise ArtstreamError(f"There is no file and no item called {given!r}.") from None
    return state.tables.vectors.get([row])[0]


def only_vector(batch: list[Input]) -> np.ndarray:
    if len(batch) != 1:
        raise ArtstreamError(f"Give one picture or vector to look for; this holds {'several' if batch else 'none'}.")
    if isinstance(entry := batch[0], Failed):
        raise ArtstreamError(f"Cannot use {entry.item.id}: {entry.error}.")
    assert entry.vector is not None
    return entry.vector


def similar(state: State, vector: np.ndarray, n: int) -> list[Match]:
    """An exact search by cosine, a page at a time."""
    if n < 0:
        raise ArtstreamError(f"n must be 0 or more, not {n}.")
    items, query = state.tables.items, to_grid(vector)
    best: list[tuple[float, int]] = []  # minus the cosine, and the item's number
    for page, vectors in items.pages(items.numbers()):
        scores = -(to_grid(vectors) @ query) / SCALE**2
        best = sorted(best + [(float(scores[i]), page[i][0]) for i in np.argsort(scores, kind="stable")[:n]])[:n]
    matches = []
    with state.reading() as engine:
        for score, number in best:
            for found, vectors in items.stored([number]):  # nothing, if it has just been forgotten
                assert engine is not None
                [result] = results.label(engine.labeller(), found, vectors)
                matches.append(Match(result.id, min(round(-score, _DECIMALS), 1.0), result.cluster, result.name))
    return matches
