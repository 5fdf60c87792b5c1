"""Learning a batch of inputs, and recording it."""

import numpy as np

from artstream.model.labelling import Labels
from artstream.numeric.grid import to_grid
from artstream.results import Result
from artstream.state.inputs import Embedded, Failed, Input, embedded, in_order, with_stored_vectors
from artstream.state.results import to_results
from artstream.state.state import State
from artstream.store.items import Stored


def learn(state: State, batch: list[Input]) -> list[Result]:
    """A result for each input. Call inside `state.writing`."""
    batch, rows = with_stored_vectors(batch, state.tables.vectors)
    state.tables.items.record_failures((entry.item.id, entry.error) for entry in batch if isinstance(entry, Failed))
    good = embedded(batch)
    return in_order(batch, _learn(state, good, rows) if good else ())


def _learn(state: State, batch: list[Embedded], known_rows: dict[bytes, int]) -> list[Result]:
    """The first input with each new content is learned, and answered as it arrives. The others are answered after."""
    tables, G = state.tables, to_grid(vectors := np.array([entry.vector for entry in batch]))
    engine, first_new_row = state.started(G.shape[1]), tables.counters.value("rows")
    first_places: dict[bytes, int] = {}
    for place, entry in enumerate(batch):
        if entry.item.digest not in known_rows:
            first_places.setdefault(entry.item.digest, place)
    learned = list(first_places.values())

    labels, novelty = Labels(np.zeros(len(G), np.int64), np.zeros(len(G))), np.zeros(len(G))
    labels.cluster[learned], labels.confidence[learned], novelty[learned] = engine.learn(G[learned], novelty=True)
    new_rows = tables.vectors.append(list(first_places), vectors[learned]) if learned else ()
    row_of = known_rows | dict(zip(first_places, new_rows, strict=True))
    rows = [row_of[entry.item.digest] for entry in batch]
    outcomes = tables.items.record([entry.item for entry in batch], rows, novelty.tolist(), first_new_row)
    tables.items.add_thumbnails([(row, e.thumbnail) for row, e in zip(rows, batch, strict=True) if e.thumbnail])

    # Corrections belong to the item, so they pass to its new content.
    if tables.corrections.naming(outcome.number for outcome in outcomes if outcome.added or outcome.replaced):
        state.reload_log()
    labeller, is_learned = engine.labeller(), set(learned)
    after = [place for place, row in enumerate(rows) if place not in is_learned or row in labeller.placed]
    if after:
        labels.cluster[after], labels.confidence[after] = labeller.label(G[after], [rows[place] for place in after])
    added = [outcome.added for outcome in outcomes]
    if any(added) or any(outcome.replaced for outcome in outcomes):
        state.sizes.add(labels.cluster[added])

    items = [
        Stored(e.item.id, row, o.novelty, e.item.meta, None) for e, row, o in zip(batch, rows, outcomes, strict=True)
    ]
    results = to_results(items, labels, labeller.names)
    for place, (result, outcome) in enumerate(zip(results, outcomes, strict=True)):
        result.known, result.replaced = place not in is_learned, outcome.replaced
    return results
