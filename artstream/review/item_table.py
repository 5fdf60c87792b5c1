"""A few numbers for every item, from one pass over the state."""

import numpy as np

from artstream.model.labelling import Labeller
from artstream.numeric.arrays import NONE, compact, means, unit
from artstream.numeric.grid import SCALE, to_grid
from artstream.state.state import State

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


class ItemTable:
    """Call `update` first. `items` is in order of arrival; `centres` has a unit mean for each of `clusters`."""

    def __init__(self, state: State) -> None:
        self.state, self.items = state, np.zeros(0, _COLUMNS)
        self.clusters, self.centres, self.spacing = np.zeros(0, np.int64), np.zeros((0, 0), np.float32), 0.0
        self.names: dict[int, str] = {}
        self._labeller: Labeller | None = None

    def update(self) -> None:
        """Only new items are read, unless labels may have changed since the last call."""
        with self.state.reading() as engine:
            if engine is None:
                return
            model, labeller, numbers = engine.model, engine.labeller(), self.state.tables.items.numbers()
            if labeller is not self._labeller:
                labels = labeller.label(model.memory.exemplars, model.memory.table["row"].tolist()).cluster
                labels, vectors = labels[labels != NONE], model.memory.exemplars[labels != NONE]
                self.clusters, self.names, self.spacing = np.unique(labels), labeller.names, model.spacing
                self.centres = unit(means(vectors, compact(labels))) if len(labels) else vectors
                self._labeller, self.items = labeller, self.items[:0]
        projection = np.random.default_rng(0).standard_normal((model.width, _SKETCH), np.float32) / SCALE
        parts, unread = [self.items], numbers[int(self.items["number"].max(initial=0)) :]
        for page, vectors in self.state.tables.items.pages(unread, "novelty"):
            G, part = to_grid(vectors), np.zeros(len(page), _COLUMNS)
            part["number"], part["row"], part["novelty"] = zip(*page, strict=True)
            reading = labeller.read(G)
            part["cluster"], part["confidence"] = labeller.label(G, part["row"].tolist(), reading)
            part["piece"], part["sketch"] = labeller.readout.pieces[reading.best], G @ projection
            known = np.isin(part["cluster"], self.clusters)
            own = self.centres[np.searchsorted(self.clusters, part["cluster"][known])]
            part["typical"][known] = np.einsum("ij,ij->i", G[known], own) / SCALE
            parts.append(part)
        self.items = np.concatenate(parts)

    def by_cluster(self) -> dict[int, np.ndarray]:
        """The items of each cluster that has any, largest first, and then those in none."""
        items = self.items[np.argsort(self.items["cluster"], kind="stable")]
        clusters, starts = np.unique(items["cluster"], return_index=True)
        groups = zip(clusters.tolist(), np.split(items, starts[1:]), strict=False)
        return dict(sorted(groups, key=lambda group: (group[0] == NONE, -len(group[1]))))

    def vectors(self, items: np.ndarray) -> np.ndarray:
        return self.state.tables.vectors.get(items["row"].tolist()).astype(np.float32)


def ranked(items: np.ndarray, order: str) -> np.ndarray:
    column, sign = ORDERS[order]
    return items[np.lexsort((items["typical"], sign * items[column]))]


def distinct(items: np.ndarray) -> np.ndarray:
    """The first of each set of copies."""
    return items[np.sort(np.unique(items["row"], return_index=True)[1])]
