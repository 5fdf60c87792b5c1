"""How many items each cluster has, kept as a fact so that `info` need not load the model."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from artstream.model.labelling import Labeller
from artstream.model.readout import Reading
from artstream.numeric.grid import to_grid
from artstream.store.tables import Tables

FEW, MANY = 2048, 50_000
"""The items that sizes are estimated from: in mid-stream, and after a correction or at closing."""


class Sample(NamedTuple):
    """Every `step`th item, with its label. It is kept from one correction to the next, which relabel only a part."""

    labeller: Labeller
    step: int
    numbers: np.ndarray
    rows: np.ndarray
    vectors: np.ndarray
    """Grid vectors, as int16."""
    reading: Reading
    clusters: np.ndarray

    def relabelled(self, labeller: Labeller) -> Sample:
        """`labeller` must be over the same read-out."""
        changed = np.flatnonzero(labeller.pieces_changed_since(self.labeller)[self.reading.best])
        clusters, rows = self.clusters.copy(), self.rows[changed].tolist()
        clusters[changed] = labeller.label(self.vectors[changed], rows, self.reading.at(changed)).cluster
        return self._replace(labeller=labeller, clusters=clusters)


class ClusterSizes:
    """Its methods write, so call them inside a transaction."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._sample: Sample | None = None

    def are_exact(self) -> bool:
        return self._stored()["exact"]

    def add(self, clusters: np.ndarray) -> None:
        """Count new items in the clusters that they were given on arrival."""
        stored, self._sample = self._stored(), None
        sizes = stored["sizes"]
        for cluster in map(str, clusters.tolist()):
            sizes[cluster] = sizes.get(cluster, 0) + 1
        self._tables.facts.set("sizes", {"items": stored["items"] + len(clusters), "sizes": sizes, "exact": False})

    def recount_items(self) -> None:
        """Call after items were removed."""
        self.drop_sample()
        self._tables.facts.set("sizes", {"items": self._tables.items.count(), "sizes": {}, "exact": False})

    def drop_sample(self) -> None:
        self._sample = None

    def recount(self, labeller: Labeller, most: int | None) -> None:
        """Label about `most` items, or all, and scale up."""
        step, counts = self._step(most), Counter[int]()
        for page, vectors in self._tables.items.pages(self._tables.items.numbers()[::step]):
            counts.update(labeller.label(to_grid(vectors), [row for _, row in page]).cluster.tolist())
        self._save(counts, labeller, step)

    def sample(self, labeller: Labeller) -> Sample | None:
        """The labels of about `MANY` items, or of all if they are fewer. None if there are no items."""
        if self._sample is not None and self._sample.labeller.readout is labeller.readout:
            self._sample = self._sample.relabelled(labeller)
            return self._sample
        step, parts = self._step(MANY), []
        for page, vectors in self._tables.items.pages(self._tables.items.numbers()[::step]):
            (numbers, rows), G = np.array(page).T, to_grid(vectors)
            reading = labeller.read(G)
            parts.append(
                (numbers, rows, G.astype(np.int16), labeller.label(G, rows.tolist(), reading).cluster, *reading)
            )
        if not parts:
            return None
        numbers, rows, vectors, clusters, *fields = map(np.concatenate, zip(*parts, strict=True))
        self._sample = Sample(labeller, step, numbers, rows, vectors, Reading(*fields), clusters)
        return self._sample

    def save_from(self, sample: Sample) -> None:
        self._save(Counter(sample.clusters.tolist()), sample.labeller, sample.step)

    def _step(self, most: int | None) -> int:
        return 1 if most is None else -(-self._stored()["items"] // most) | 1  # odd, in case kinds alternate

    def _save(self, counts: Counter[int], labeller: Labeller, step: int) -> None:
        total = self._stored()["items"]
        unsampled = dict.fromkeys(labeller.clusters if step > 1 else (), 0)
        sizes = unsampled | {cluster: round(count * total / counts.total()) for cluster, count in counts.items()}
        self._tables.facts.set("sizes", {"items": total, "sizes": sizes, "exact": step == 1})

    def _stored(self) -> dict:
        return self._tables.facts.get("sizes") or {"items": 0, "sizes": {}, "exact": True}
