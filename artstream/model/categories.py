"""How the stream is summarised in a bounded number of categories.

Until the memory is full, vigilance is 1, so every item founds a category. From then on it stays 1 for an even sample
of the items, as in reservoir sampling, so that the categories follow the stream's density in whatever order it comes.
For the other items it is lowered until nearly all of them join a category. Whenever the memory overflows, the closest
categories merge, which lowers the vigilance again.
"""

from pkgutil import resolve_name

import numpy as np
from scipy.special import ndtr

from artstream.grouping.neighbours import NEIGHBOURS, nearest
from artstream.model.learners import Learner
from artstream.model.memory import Memory
from artstream.model.readout import Whitening
from artstream.numeric.arrays import NONE, compact, evenly, half_norms, uniform_hash, unit
from artstream.settings import LEARNERS, Settings

_UNFAMILIAR = 0.02
"""The share of familiar items that fail the lowered vigilance. More would fill the memory with outliers."""
GROWN = 3 * NEIGHBOURS
"""A cluster with fewer categories than this is rare or new. Its items found categories, and these merge last."""
_SPARE = 8
"""Merging frees one part in so many of the memory, and the rare clusters together have a claim on as much."""
_RARE_LIFETIME = 8
"""A category counts as rare until the stream has grown by this factor, in case a regrouping mixes it with others."""
_CODE_LEVELS = 255  # codes are rounded, so that they do not depend on the batch that they were computed in


class Categories:
    """The memory with its learner. `vigilance` is None until it is needed, and again whenever it is out of date."""

    def __init__(self, memory: Memory, vigilance: float | None = None) -> None:
        self.memory, self.vigilance = memory, vigilance
        self._learner: Learner | None = None
        self._placed = 0  # how many categories it has been given

    def learn(
        self, rows: np.ndarray, G: np.ndarray, clusters: np.ndarray, metric: Whitening | None, settings: Settings
    ) -> None:
        """Learn a block of rows, which the read-out has put in these clusters."""
        memory = self.memory
        founding = (uniform_hash(rows) * rows < settings.memory) | (metric is None)
        if not founding.all():
            founding |= self._is_rare(clusters, settings.memory)
        memory.add(rows[founding], G[founding], clusters[founding])
        if metric is not None and not founding.all():
            self._present(rows[~founding], G[~founding], clusters[~founding], metric, settings)

    def place_again(self) -> None:
        """Call when the metric has changed, or categories have gone. All shrink to their centroids."""
        self.memory.update(slice(None), extent=0)
        self.vigilance, self._learner = None, None

    def mark_rare(self, capacity: int, seen: int) -> None:
        self.memory.update(self._is_rare(self.memory.table["cluster"], capacity), rare_at=seen)

    def make_room(self, metric: Whitening, capacity: int, seen: int) -> None:
        """Merge the pairs within a cluster that add least squared error (Ward's criterion), rare categories last."""
        memory = self.memory
        self.mark_rare(capacity, seen)
        while (surplus := int((~memory.table["pinned"]).sum()) - capacity + capacity // _SPARE) > 0:
            is_rare = memory.table["rare_at"] * _RARE_LIFETIME > seen
            memory.merge(*_cheapest_merges(memory, metric, is_rare, surplus))
        self.place_again()

    def _is_rare(self, clusters: np.ndarray, capacity: int) -> np.ndarray:
        """Whether each of these clusters has fewer categories than it has a claim on."""
        sizes = np.bincount(self.memory.table["cluster"] - NONE, minlength=clusters.max(initial=0) - NONE + 1)
        claim = min(GROWN, capacity // (_SPARE * max(int(np.count_nonzero(sizes)), 1)))
        return (sizes[clusters - NONE] < claim) & (clusters != NONE)

    def _present(
        self, rows: np.ndarray, G: np.ndarray, clusters: np.ndarray, metric: Whitening, settings: Settings
    ) -> None:
        memory, count = self.memory, self.memory.size
        learner = self._current_learner(metric, settings, count + len(G))
        if self.vigilance is None:
            self.vigilance = _adapted_vigilance(learner, memory, metric)
        vigilance = self.vigilance if settings.vigilance is None else settings.vigilance
        places = learner.present(_codes(G, metric), count, vigilance)

        touched, firsts = np.unique(places, return_index=True)
        founders = firsts[touched >= count]
        memory.add(rows[founders], G[founders], clusters[founders])
        memory.absorb(np.delete(places, founders), np.delete(G, founders, axis=0))
        memory.update(touched, extent=learner.extents(touched))
        self._place(learner, touched, metric)
        self._placed = memory.size

    def _current_learner(self, metric: Whitening, settings: Settings, needed: int) -> Learner:
        """The learner with every category placed, and room for `needed`."""
        if self._learner is None or self._learner.capacity < needed:
            kind = resolve_name(LEARNERS[settings.learner])
            self._learner, self._placed = kind(needed + needed // 4, metric.basis.shape[1]), 0
        self._place(self._learner, np.arange(self._placed, self.memory.size), metric)
        return self._learner

    def _place(self, learner: Learner, places: np.ndarray, metric: Whitening) -> None:
        learner.place(places, _codes(self.memory.centroids[places], metric), self.memory.table["extent"][places])


def _codes(G: np.ndarray, metric: Whitening) -> np.ndarray:
    """Directions in the learned metric, each coordinate through the normal distribution function into [0, 1]."""
    directions = unit(metric.transform(G.astype(np.float64)))
    return np.rint(ndtr(directions * np.sqrt(directions.shape[1])) * _CODE_LEVELS) / _CODE_LEVELS


def _adapted_vigilance(learner: Learner, memory: Memory, metric: Whitening) -> float:
    """The match with the nearest other category that all but an `_UNFAMILIAR` share of exemplars reach."""
    sample, centroids = evenly(memory.size), memory.centroids
    cosines = unit(metric.transform(memory.exemplars[sample])) @ unit(metric.transform(centroids)).T
    cosines[np.arange(len(sample)), sample] = -np.inf
    matches = learner.match(_codes(memory.exemplars[sample], metric), _codes(centroids[cosines.argmax(axis=1)], metric))
    return float(np.quantile(matches, _UNFAMILIAR))


def _cheapest_merges(
    memory: Memory, metric: Whitening, is_rare: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` pairs of places, to keep and to drop. The older exemplar stays. None is both kept and dropped.

    Partners are found in the learned metric, but the cost is measured outside it, since a kind that came after the
    metric was learned looks like a single point in it.
    """
    table, space = memory.table, unit(metric.transform(memory.centroids))
    free = np.flatnonzero(~table["pinned"])
    groups = compact(table["cluster"][free])
    if groups.max() + 1 == len(free):  # every cluster is down to one category
        groups[:] = 0
    pairs = []
    for group in np.flatnonzero(np.bincount(groups) > 1):
        own = free[groups == group]
        pairs.append(np.column_stack([own, own[nearest(space[own], 1)[0][:, 0]]]))
    ends = np.vstack(pairs)
    ends = np.take_along_axis(ends, np.argsort(table["row"][ends], axis=1), axis=1)
    costs = half_norms(memory.centroids[ends[:, 0]] - memory.centroids[ends[:, 1]]) / (1 / table["count"][ends]).sum(
        axis=1
    )

    merges: dict[int, int] = {}
    kept: set[int] = set()
    for keep, drop in ends[np.lexsort((costs, is_rare[ends].any(axis=1)))].tolist():
        if len(merges) < most and keep not in merges and drop not in merges and drop not in kept:
            merges[drop] = keep
            kept.add(keep)
    return np.array(list(merges.values())), np.array(list(merges))
