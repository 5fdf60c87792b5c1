"""The memory: a bounded sample of the stream, from which clusters are found.

It is a reservoir sample by priority: each row has a random key, and those with the largest keys leave first.
"""

import numpy as np

from artstream.numeric.arrays import NONE, half_norms, rank_within

_FLOOR = 40  # rows that every cluster keeps, however rare it has become
_FLOORS_SHARE = 6  # all floors together take at most this fraction, one in six, of the memory
_HEADROOM = 16  # an eviction frees one part in so many of the memory
_RARE = 5  # a cluster is rare if it is this many times smaller than the average
_RARE_LIFETIME = 16  # its rows then stay until the stream has grown by this factor
_EVICTED_WEIGHT = np.float32(0.3)  # of an evicted row, beside the row that it was blended into

_COLUMNS = np.dtype(
    [
        ("row", "i8"),  # the item's place in the stream
        ("key", "f4"),
        ("cluster", "i8"),
        ("piece", "i8"),  # a small, nearly pure group within a cluster; NONE until a regrouping has seen the row
        ("excess", "f4"),  # on arrival, its distance from the nearest piece over that piece's usual distance
        ("scope", "i1"),  # see questions.Scope
        ("blended", "i4"),  # how many evicted rows were blended into this one
        ("labelled_after", "i8"),  # how many corrections had been made when a regrouping last changed its cluster
        ("pinned", "?"),  # never evicted, and not counted against the capacity
        ("confirmed", "?"),  # first in line for its cluster's floor
    ]
)


class Memory:
    """`table`, `vectors` and `halves` are parallel, read-only views of the rows held, in no order.

    A *place* is an index into them, and a *row* is an item's number in the stream.
    """

    def __init__(self, width: int) -> None:
        self.size = 0
        self._table, self._halves = np.zeros(0, _COLUMNS), np.zeros(0, np.float32)
        self._vectors, self._evicted_sums = np.zeros((0, width), np.float32), np.zeros((0, width), np.float32)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Memory:
        memory = cls(arrays["vectors"].shape[1])
        memory.size, memory._vectors, memory._evicted_sums = len(arrays["row"]), arrays["vectors"], arrays["evicted"]
        memory._table, memory._halves = np.zeros(memory.size, _COLUMNS), half_norms(memory._vectors)
        for name in _COLUMNS.fields or ():
            memory._table[name] = arrays[name]
        return memory

    def to_arrays(self) -> dict[str, np.ndarray]:
        columns = {name: self.table[name] for name in _COLUMNS.fields or ()}
        return columns | {"vectors": self.vectors, "evicted": self._evicted_sums[: self.size]}

    @property
    def table(self) -> np.ndarray:
        return _read_only(self._table[: self.size])

    @property
    def vectors(self) -> np.ndarray:
        """(size, width) grid vectors."""
        return _read_only(self._vectors[: self.size])

    @property
    def halves(self) -> np.ndarray:
        """Half of each vector's squared norm."""
        return _read_only(self._halves[: self.size])

    def blended(self, places: np.ndarray) -> np.ndarray:
        """Weighted means of rows and those blended into them, so that a small memory reflects what it has dropped."""
        weights = 1 + _EVICTED_WEIGHT * self._table["blended"][places, None].astype(np.float32)
        return (self._vectors[places] + _EVICTED_WEIGHT * self._evicted_sums[places]) / weights

    def places(self, rows: np.ndarray | list[int]) -> np.ndarray:
        """Where each of these stream rows is held, or NONE."""
        held = self.table["row"]
        if not self.size:
            return np.full(np.shape(rows), NONE)
        if np.size(rows) <= 4:  # quicker than sorting
            found = (held == np.asarray(rows)[..., None]).argmax(axis=-1)
        else:
            order = np.argsort(held)
            found = order[np.minimum(np.searchsorted(held[order], rows), self.size - 1)]
        return np.where(held[found] == rows, found, NONE)

    def add(
        self, rows: np.ndarray, G: np.ndarray, clusters: np.ndarray, excess: np.ndarray, crowding: np.ndarray
    ) -> None:
        """Rows are sampled evenly, except that one with a `crowding` over 1 is that much less likely to stay."""
        start, self.size = self.size, self.size + len(G)
        if self.size > len(self._table):
            self._table, self._halves, self._vectors, self._evicted_sums = (
                np.concatenate([store[:start], np.zeros((start // 4 + len(G), *store.shape[1:]), store.dtype)])
                for store in self._stores()
            )
        new = self._table[start : self.size]
        new["row"], new["key"] = rows, uniform_hash(rows) * np.maximum(crowding, 1)
        new["cluster"], new["piece"], new["excess"] = clusters, NONE, excess
        self._vectors[start : self.size], self._halves[start : self.size] = G, half_norms(G)

    def update(self, places: np.ndarray | slice, **columns: np.ndarray | float) -> None:
        """Set columns of the table at these places."""
        for name, values in columns.items():
            self._table[: self.size][name][places] = values

    def surplus(self, capacity: int, favoured: np.ndarray) -> np.ndarray:
        """The places to evict so as to fall a little under `capacity`. Those `favoured` leave last."""
        table = self.table
        keys, free = table["key"].copy(), ~table["pinned"]
        count = int(free.sum()) - capacity + capacity // _HEADROOM
        floor = _floor(capacity, len(np.unique(table["cluster"])))
        # A floor takes confirmed rows first, then those that a regrouping has placed, then those merely read out.
        tier = np.where(table["confirmed"], 0, np.where(table["piece"] == NONE, 2, 1))
        rank = rank_within(table["cluster"], tier + keys / (1.0 + keys))
        keys[(rank < floor) & (table["cluster"] != NONE)] = 0
        keys[favoured] = 0
        keys[~free] = -1
        return np.argsort(-keys, kind="stable")[: max(count, 0)]

    def protect_rare_rows(self, capacity: int, seen: int) -> None:
        """Lower the keys in rare clusters. The floor alone would lose them once a regrouping mixed them with others."""
        table = self.table
        clusters, sizes = np.unique(table["cluster"], return_inverse=True, return_counts=True)[1:]
        is_rare = sizes <= min(2 * _floor(capacity, len(sizes)), sizes.mean() / _RARE)
        rare = is_rare[clusters] & (table["piece"] != NONE)
        lowered = uniform_hash(table["row"]) * min(1, capacity / seen) / _RARE_LIFETIME
        self.update(rare, key=np.minimum(table["key"], lowered)[rare])

    def blend(self, leaving: np.ndarray, space: np.ndarray) -> None:
        """Add each of the rows about to leave to the nearest that stays, by cosine among the unit rows of `space`."""
        cosines = space[leaving] @ space.T
        cosines[:, leaving] = -np.inf
        nearest = cosines.argmax(axis=1)
        for staying, place in zip(nearest, leaving, strict=True):
            self._evicted_sums[staying] += self._vectors[place]
        np.add.at(self._table["blended"], nearest, 1)

    def clear_blends(self) -> None:
        self._evicted_sums[:], self._table["blended"] = 0, 0

    def remove(self, places: np.ndarray) -> None:
        """Fill the holes from the end, and wipe what is left behind."""
        size = self.size - len(places)
        holes, movers = np.sort(places[places < size]), np.setdiff1d(np.arange(size, self.size), places)
        for store in self._stores():
            store[holes] = store[movers]
            store[size : self.size] = 0
        self.size = size

    def _stores(self) -> tuple[np.ndarray, ...]:
        return self._table, self._halves, self._vectors, self._evicted_sums


def uniform_hash(rows: np.ndarray) -> np.ndarray:
    """A number in [0, 1) that looks random but depends on the row alone (the SplitMix64 mixer)."""
    bits = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits / 2.0**64


def _floor(capacity: int, clusters: int) -> int:
    return min(_FLOOR, capacity // (_FLOORS_SHARE * clusters))


def _read_only(view: np.ndarray) -> np.ndarray:
    view.flags.writeable = False
    return view
