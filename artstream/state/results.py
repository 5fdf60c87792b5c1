"""From vectors to results, without learning."""

from collections.abc import Iterator, Sequence

import numpy as np

from artstream.model import strangeness
from artstream.model.labelling import Labeller, Labels
from artstream.numeric.arrays import NONE
from artstream.numeric.grid import to_grid
from artstream.results import Result
from artstream.state.inputs import Input, embedded, in_order, with_stored_vectors
from artstream.state.state import State
from artstream.store.items import Stored

_DECIMALS = 4


def to_results(items: Sequence[Stored], labels: Labels, names: dict[int, str]) -> list[Result]:
    """The one place where labels become results."""
    columns = labels.cluster.tolist(), labels.confidence.tolist()
    return [
        Result(
            item.id,
            cluster=None if cluster == NONE else cluster,
            confidence=round(confidence, _DECIMALS),
            novelty=round(item.novelty, _DECIMALS),
            name=names.get(cluster),
            meta=item.meta,
            known=True,
        )
        for item, cluster, confidence in zip(items, *columns, strict=True)
    ]


def label(labeller: Labeller, items: Sequence[Stored], vectors: np.ndarray) -> list[Result]:
    """The results for items with these float16 vectors. The row of content that is not stored is NONE."""
    return to_results(items, labeller.label(to_grid(vectors), [item.row for item in items]), labeller.names)


def predict(state: State, batch: list[Input], max_novelty: float) -> list[Result]:
    """Content that is stored keeps its cluster, however novel it is."""
    with state.reading() as engine:
        batch, rows = with_stored_vectors(batch, state.tables.vectors)
        good = embedded(batch)
        if engine is None or not good:
            return in_order(batch, (Result(e.item.id, None, 0.0, 1.0, meta=e.item.meta) for e in good))
        vectors = np.array([entry.vector for entry in good])
        labeller, novelty = engine.labeller(), strangeness.novelty(engine.model, to_grid(vectors)).tolist()
    items = [
        Stored(entry.item.id, rows.get(entry.item.digest, NONE), score, entry.item.meta, None)
        for entry, score in zip(good, novelty, strict=True)
    ]
    results = label(labeller, items, vectors)
    for result, item in zip(results, items, strict=True):
        result.known = False
        if item.row == NONE and item.novelty > max_novelty:
            result.cluster, result.name, result.confidence = None, None, 0.0
    return in_order(batch, results)


def export(state: State) -> Iterator[tuple[Result, Stored]]:
    """The items and the labels as they stand now, whatever is learned while this is being read."""
    with state.reading() as engine:
        if engine is None:
            return
        labeller, numbers = engine.labeller(), state.tables.items.numbers()
        outliers = strangeness.Outliers(engine.model)
    for items, vectors in state.tables.items.stored(numbers):
        G = to_grid(vectors)
        reading = labeller.read(G)
        results = to_results(items, labeller.label(G, [item.row for item in items], reading), labeller.names)
        for result, item, score in zip(results, items, outliers.score(G, reading).tolist(), strict=True):
            result.outlier = round(score, _DECIMALS)
            yield result, item
