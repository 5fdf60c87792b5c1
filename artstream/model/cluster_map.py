"""From the model's clusters to those that users see: through aliases, users' splits and users' merges."""

from typing import NamedTuple

import numpy as np

from artstream.corrections.entry import Correction
from artstream.corrections.log import CorrectionLog
from artstream.model.ids import Ids
from artstream.model.model import Model
from artstream.model.readout import Readout, Whitening
from artstream.numeric.arrays import NONE


class _Split(NamedTuple):
    parent: int
    part: int
    sides: Readout
    """Built from the split's anchors. Its cluster 1 is the part that leaves."""


class ClusterMap:
    """A vector starts in its piece's cluster, passes each split of that cluster in turn, and then follows merges.

    So a merge keeps its sides apart underneath, and a split leaves its cluster whole, and either can be withdrawn.
    """

    def __init__(self, model: Model, ids: Ids, log: CorrectionLog) -> None:
        self._unmerged = np.array([ids.resolve(cluster) for cluster in model.readout.clusters.tolist()])
        self._merged = np.array([*map(log.constraints.resolve, range(ids.count)), NONE])  # NONE is the last index
        self._splits: list[_Split] = []
        former: dict[int | None, int] = {}  # a part that a merge brought in, and a split took out, keeps its id here
        for split in log.constraints.splits:
            inside = former.get(split.clusters[-1], split.clusters[-1])
            if split.reverses_merge:
                former[split.created] = inside
            elif split.created is not None and all(split.anchors):
                self._splits.append(_Split(inside, split.created, _sides(split, log)))
        self.of_pieces = self._merged[self._unmerged]
        """Each piece's cluster, before any split."""
        self.signature = self._merged.tobytes(), tuple((split.parent, split.part) for split in self._splits)
        """Two maps over one read-out agree if these are equal."""

    def assign(self, G: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clusters of grid vectors in these pieces, and each one's least margin at any split."""
        clusters, margins = self._unmerged[pieces], np.ones(len(pieces))
        for split in self._splits:
            if len(inside := np.flatnonzero(clusters == split.parent)):
                reading = split.sides.read(G[inside].astype(np.float32))
                clusters[inside[split.sides.clusters[reading.best] == 1]] = split.part
                margins[inside] = np.minimum(margins[inside], reading.margin)
        return self._merged[clusters], margins

    def parts_of(self, piece: int) -> list[int]:
        """Every cluster that a vector in this piece may end up in."""
        parts = [int(self._unmerged[piece])]
        for split in self._splits:
            if split.parent in parts:
                parts.append(split.part)
        return self._merged[parts].tolist()


def _sides(split: Correction, log: CorrectionLog) -> Readout:
    """From the anchors alone, so that the border stays where it is whatever becomes of the model."""
    rows = [row for side in split.anchors for row in side]
    G, sides = np.array([log.vectors[row] for row in rows]), np.repeat([0, 1], [len(side) for side in split.anchors])
    return Readout.of_rows(Whitening.fit(G, sides), np.array(rows), G, sides, sides)
