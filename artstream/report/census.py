"""A few numbers for every item, from one pass over the state."""

import numpy as np

from artstream.batch.arrays import compact, means, unit
from artstream.continual.grid import SCALE, to_grid
from artstream.continual.memory import NONE
from artstream.store.journal import Journal

_SKETCH = 48
_COLUMNS = np.dtype(
    [
        ("number", "i8"),
        ("row", "i8"),
        ("cluster", "i8"),
        ("piece", "i4"),
        ("confidence", "f4"),
        ("novelty", "f4"),
        ("typical", "f4"),  # the cosine to its cluster's mean
        ("sketch", "f2", _SKETCH),  # a random projection
    ]
)
ORDERS = {"typical": ("typical", -1), "borderline": ("confidence", 1), "newest": ("number", -1)}


class Census:
    """Call `update` first. `items` is in order of arrival; `centres` has a unit mean for each of `clusters`."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self.items = journal, np.zeros(0, _COLUMNS)
        self.clusters, self.centres, self.spacing = np.zeros(0, np.int64), np.zeros((0, 0), np.float32), 0.0
        self.names: dict[int, str] = {}
        self._basis: object = None

    def update(self) -> None:
        """Only new items are read, unless the model has been saved or reloaded since the last call."""
        journal = self.journal
        with journal.lock:
            if journal.engine is None:
                return
            model, last = journal.engine.model, journal.items.last_number()
            if (basis := (journal.engine, model.seen, journal.database.fact("saves"))) != self._basis:
                placed = model.memory.table["cluster"] != NONE
                labels, vectors = model.memory.table["cluster"][placed], model.memory.vectors[placed]
                self.clusters, self.names, self.spacing = np.unique(labels), model.names(), model.spacing
                self.centres = unit(means(vectors, compact(labels))) if placed.any() else vectors
                self._basis, self.items = basis, self.items[:0]
            read = model.frozen()
        projection = np.random.default_rng(0).standard_normal((model.width, _SKETCH), np.float32) / SCALE
        parts, first = [self.items], int(self.items["number"].max(initial=0)) + 1
        for page, vectors in journal.items.pages(last, ", row, novelty", first=first):
            G, part = to_grid(vectors), np.zeros(len(page), _COLUMNS)
            part["number"], _, part["row"], part["novelty"] = zip(*page, strict=True)
            part["cluster"], part["confidence"], _, part["piece"] = read(G, part["row"].tolist())
            known = np.isin(part["cluster"], self.clusters)
            own = self.centres[np.searchsorted(self.clusters, part["cluster"][known])]
            part["typical"][known], part["sketch"] = np.einsum("ij,ij->i", G[known], own) / SCALE, G @ projection
            parts.append(part)
        self.items = np.concatenate(parts)

    def by_cluster(self) -> dict[int, np.ndarray]:
        """The items of each cluster that has any, largest first, and then those in none."""
        items = self.items[np.argsort(self.items["cluster"], kind="stable")]
        clusters, starts = np.unique(items["cluster"], return_index=True)
        groups = zip(clusters.tolist(), np.split(items, starts[1:]), strict=False)
        return dict(sorted(groups, key=lambda group: (group[0] == NONE, -len(group[1]))))

    def vectors(self, items: np.ndarray) -> np.ndarray:
        return self.journal.items.vectors(items["row"].tolist()).astype(np.float32)


def ranked(items: np.ndarray, order: str) -> np.ndarray:
    column, sign = ORDERS[order]
    return items[np.lexsort((items["typical"], sign * items[column]))]


def distinct(items: np.ndarray) -> np.ndarray:
    """The first of each set of copies."""
    return items[np.sort(np.unique(items["row"], return_index=True)[1])]
