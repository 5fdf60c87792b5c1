"""The clusters that users see: the model's, with the corrections on top.

A `Labeller` is a function of the model's read-out and the log alone, and changes neither. So withdrawing a correction
gives back exactly the labels from before it, and a restart gives the same labels. In order, it applies:

1. users' splits and merges (`ClusterMap`);
2. a piece or cluster whose members were all sent elsewhere goes with them;
3. a vector that is nearer to a corrected row of its cluster than to any piece's centroid goes with that row;
4. a corrected row gets the cluster that `placement` chose for it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from artstream.corrections.log import CorrectionLog
from artstream.corrections.placement import Group, linked_groups, place
from artstream.model.cluster_map import ClusterMap
from artstream.model.ids import Ids
from artstream.model.model import Model
from artstream.model.readout import CHUNK, Reading, Readout
from artstream.numeric.arrays import NONE, compact, half_norms
from artstream.numeric.grid import SCALE, squared_distances

_ENOUGH_MOVED = 3  # rows whose moves can take along members that arrived after them
_PAIR_REACH = 3  # times the spread about a centroid; two members of a piece lie twice that spread apart


class Labels(NamedTuple):
    cluster: np.ndarray
    """NONE where a vector resembles nothing confirmed."""
    confidence: np.ndarray


class _Exemplars(NamedTuple):
    """The corrected rows that the model puts in one cluster, with the clusters that they were given."""

    rows: np.ndarray
    clusters: np.ndarray
    vectors: np.ndarray
    halves: np.ndarray


class Labeller:
    """It holds copies, so it goes on labelling alike whatever is learned or corrected later.

    `placed` gives corrected rows their clusters. `pieces` has the best piece of those that lookalikes may follow.
    """

    def __init__(
        self, readout: Readout, clusters: ClusterMap, log: CorrectionLog, placed: dict[int, int], pieces: dict[int, int]
    ) -> None:
        self.readout, self.map, self.placed, self.names = readout, clusters, placed, log.constraints.names()
        self._redirects = _redirects(readout, clusters, log, placed)
        self._exemplars: dict[int, _Exemplars] = {}
        followed = [(row, cluster, pieces[row]) for row, cluster in placed.items() if row in pieces]
        rows, given, best_pieces = np.array(followed, np.int64).reshape(-1, 3).T
        origins = readout.clusters[best_pieces]
        for origin in np.unique(origins).tolist():
            own = origins == origin
            vectors = np.array([log.vectors[row] for row in rows[own].tolist()])
            self._exemplars[origin] = _Exemplars(rows[own], given[own], vectors, half_norms(vectors))
        staying = np.flatnonzero(self._redirects == NONE)
        first_pieces = staying[np.unique(readout.clusters[staying], return_index=True)[1]]
        in_use = {part for piece in first_pieces.tolist() for part in clusters.parts_of(piece)}
        self.clusters = sorted((in_use | set(placed.values())) - {NONE})
        """The ids in use."""

    def read(self, G: np.ndarray) -> Reading:
        return self.readout.read(G, self.map.of_pieces)

    def label(self, G: np.ndarray, rows: Sequence[int | None] = (), reading: Reading | None = None) -> Labels:
        """Label grid vectors. Give the stream `rows` of stored ones, since equal vectors may have been moved apart."""
        reading = reading or self.read(G)
        clusters, split_margins = self.map.assign(G, reading.best)
        redirects = self._redirects[reading.best]
        clusters = np.where(reading.known, np.where(redirects == NONE, clusters, redirects), NONE)
        # Clear of the next cluster, in a piece that the graph holds firmly in its own.
        confidence = reading.known * np.minimum(reading.margin, split_margins) * self.readout.support[reading.best]
        labels = Labels(clusters, confidence)
        if self.placed:
            given = np.array([self.placed.get(row, NONE) for row in rows] or [NONE] * len(G), np.int64)  # type: ignore[arg-type]
            self._follow_exemplars(G, reading, np.flatnonzero(given == NONE), labels)
            clusters[given != NONE], confidence[given != NONE] = given[given != NONE], 1
        return labels

    def _follow_exemplars(self, G: np.ndarray, reading: Reading, free: np.ndarray, labels: Labels) -> None:
        """Overwrite the labels of those at the places `free` that resemble a corrected row."""
        origins = self.readout.clusters[reading.best[free]]
        for origin in self._exemplars.keys() & set(origins.tolist()):
            exemplars, places = self._exemplars[origin], free[origins == origin]
            for part in np.split(places, range(CHUNK, len(places), CHUNK)):
                vectors = G[part].astype(np.float32)
                closeness = vectors @ exemplars.vectors.T
                closeness -= exemplars.halves
                nearest = closeness.argmax(axis=1)
                distance = (half_norms(vectors) - closeness[np.arange(len(part)), nearest]) * (2 / SCALE**2)
                follows = (distance < reading.distance[part]) | (distance <= 0)
                ratio = np.maximum(distance, 0) / np.maximum(reading.distance[part], 1e-12)
                labels.cluster[part[follows]] = exemplars.clusters[nearest[follows]]
                labels.confidence[part[follows]] = 1 / (1 + ratio[follows])

    def pieces_changed_since(self, earlier: Labeller) -> np.ndarray:
        """Marks the pieces whose vectors another labeller, over the same read-out, may label differently."""
        if self.map.signature != earlier.map.signature:
            return np.ones(len(self._redirects), bool)

        def summary(labeller: Labeller, origin: int) -> tuple[bytes, bytes] | None:
            exemplars = labeller._exemplars.get(origin)
            return exemplars and (exemplars.rows.tobytes(), exemplars.clusters.tobytes())

        origins = [
            o for o in self._exemplars.keys() | earlier._exemplars.keys() if summary(self, o) != summary(earlier, o)
        ]
        return np.isin(self.readout.clusters, origins) | (self._redirects != earlier._redirects)

    def candidates(self, G: np.ndarray) -> Iterator[int]:
        """The clusters within reach of any of these vectors, best for them all first."""
        ranked = self.readout.ranking(G)
        for piece in ranked[np.sort(np.unique(self.readout.clusters[ranked], return_index=True)[1])].tolist():
            if self._redirects[piece] != NONE:
                yield int(self._redirects[piece])
            else:
                yield int(self.map.assign(G[:1], np.array([piece]))[0][0])
                yield from self.map.parts_of(piece)


def build_labeller(
    model: Model, ids: Ids, log: CorrectionLog, pieces: dict[int, int], open_cluster: Callable[[Group], int]
) -> Labeller:
    """`pieces` caches corrected rows' best pieces in this read-out. `open_cluster` must add to `ids` and `log`."""
    fixed, free = linked_groups(log)
    free_rows = [row for group in free for row in group.rows]

    def vectors(rows: Sequence[int]) -> np.ndarray:
        return np.array([log.vectors[row] for row in rows])

    for rows in batched((row for row in (*fixed, *free_rows) if row not in pieces), CHUNK, strict=False):
        pieces.update(zip(rows, model.readout.read(vectors(rows)).best.tolist(), strict=True))
    if settled := _settled_rows(model, ids, log):
        pieces = {row: piece for row, piece in pieces.items() if row not in settled}
    after_moves = Labeller(model.readout, ClusterMap(model, ids, log), log, fixed, pieces)
    if not free:
        return after_moves

    def alternatives(group: Group) -> Iterator[int]:
        G = vectors(group.rows)
        yield from after_moves.candidates(G)
        if log.opened:
            reach = 0 if model.metric is None else max(model.metric.reach, _PAIR_REACH * model.metric.spread)
            opened = sorted(log.opened)
            distances = squared_distances(G, vectors([log.opened[cluster].row for cluster in opened])).min(axis=0)
            yield from (log.constraints.resolve(opened[near]) for near in np.flatnonzero(distances <= reach))

    present, confidence = (
        dict(zip(free_rows, column.tolist(), strict=True)) for column in after_moves.label(vectors(free_rows))
    )
    placed = place(log, fixed, free, present | settled, confidence, alternatives, open_cluster)
    return Labeller(model.readout, after_moves.map, log, placed, pieces)


def _settled_rows(model: Model, ids: Ids, log: CorrectionLog) -> dict[int, int]:
    """The cluster of each row in `model.placements` that no correction or undo has touched since."""
    if not len(model.placements):
        return {}
    latest, resolve = log.latest_by_row(), log.constraints.resolve
    placements = model.placements.tolist()
    return {row: resolve(ids.resolve(cluster)) for row, cluster, number in placements if latest.get(row) == number}


def _redirects(readout: Readout, clusters: ClusterMap, log: CorrectionLog, placed: dict[int, int]) -> np.ndarray:
    """For each piece, the cluster that its members were sent to, or NONE unless they all were.

    Members that arrived after the moves do not count against them. A piece also follows the rest of its cluster.
    """
    redirects = np.full(len(readout.clusters), NONE)
    corrected = np.flatnonzero(np.isin(readout.member_rows, list(placed))) if placed else ()
    if not len(corrected):
        return redirects
    rows = readout.member_rows[corrected].tolist()
    own = clusters.assign(np.array([log.vectors[row] for row in rows]), readout.member_pieces[corrected])[0]
    targets, horizons = np.full(len(readout.member_rows), NONE), np.zeros(len(readout.member_rows))
    given, moves = np.array([placed[row] for row in rows]), log.constraints.moves
    targets[corrected] = np.where(given == own, NONE, given)
    horizons[corrected] = [moves[row].seen if row in moves else np.inf for row in rows]
    sent = targets != NONE
    for part_of_piece in (compact(readout.clusters), np.arange(len(redirects))):  # the finer part has the last word
        parts, horizon = part_of_piece[readout.member_pieces], np.zeros(len(redirects))
        np.maximum.at(horizon, parts[sent], horizons[sent])
        stayed = np.bincount(parts, ~sent & (readout.member_rows < horizon[parts]))
        enough = np.bincount(parts, sent) >= np.clip(np.bincount(parts), 1, _ENOUGH_MOVED)
        for part in np.flatnonzero(enough & (stayed == 0)):
            redirects[part_of_piece == part] = Counter(targets[sent & (parts == part)].tolist()).most_common(1)[0][0]
    return redirects
