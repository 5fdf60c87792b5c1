"""The memory: a bounded sample of the stream, from which clusters are found."""

from dataclasses import dataclass, field

import numpy as np

from artstream.batch.arrays import half_norms, rank_within

NONE = -1
_FLOOR = 40  # rows that every cluster keeps, however rare it has become
_ECHO = 0.3  # the weight of a row that has left, beside the one that it left behind

_COLUMNS = np.dtype(
    [
        ("row", "i8"),  # the item's place in the stream
        ("key", "f4"),  # rows with the largest keys leave first
        ("cluster", "i8"),
        ("piece", "i8"),  # a small, nearly pure group within a cluster; NONE until a regrouping has seen the row
        ("excess", "f4"),  # on arrival, its distance from the nearest piece over that piece's usual distance
        ("standing", "i1"),  # see questions.Standing
        ("echoes", "i4"),  # how many departed rows were nearest to this one
    ]
)


@dataclass
class Memory:
    """`table` and `vectors` are parallel views of the rows held, in no order."""

    table_store: np.ndarray
    vector_store: np.ndarray
    echo_store: np.ndarray
    """For each row, the sum of the departed rows that were nearest to it."""
    size: int = 0
    _halves: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32), init=False)

    @classmethod
    def empty(cls, width: int) -> Memory:
        return cls(np.zeros(0, _COLUMNS), np.zeros((0, width), np.float32), np.zeros((0, width), np.float32))

    @property
    def table(self) -> np.ndarray:
        return self.table_store[: self.size]

    @property
    def vectors(self) -> np.ndarray:
        return self.vector_store[: self.size]

    @property
    def halves(self) -> np.ndarray:
        """The vectors' half norms, kept until a row is removed."""
        self._halves = np.concatenate([self._halves, half_norms(self.vectors[len(self._halves) :])])
        return self._halves

    def blended(self, places: np.ndarray) -> np.ndarray:
        """Rows drawn towards their echoes, so that a small memory still reflects what it has dropped."""
        weights = 1 + np.float32(_ECHO) * self.table["echoes"][places, None].astype(np.float32)
        return (self.vectors[places] + np.float32(_ECHO) * self.echo_store[places]) / weights

    def echo(self, leaving: np.ndarray, space: np.ndarray) -> None:
        """Add each of the rows about to leave to the nearest that stays, by cosine among the unit rows of `space`."""
        cosines = space[leaving] @ space.T
        cosines[:, leaving] = -np.inf
        hosts = cosines.argmax(axis=1)
        for host, place in zip(hosts, leaving, strict=True):
            self.echo_store[host] += self.vectors[place]
        np.add.at(self.table["echoes"], hosts, 1)

    def silence(self) -> None:
        self.echo_store[:], self.table["echoes"] = 0, 0

    def places(self, rows: np.ndarray | list[int]) -> np.ndarray:
        """Where each of these stream rows is held, or NONE."""
        held = self.table["row"]
        if not self.size:
            return np.full(np.shape(rows), NONE)
        if np.size(rows) <= 4:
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
        if self.size > len(self.table_store):
            self.table_store, self.vector_store, self.echo_store = (
                np.concatenate([store[:start], np.zeros((start // 4 + len(G), *store.shape[1:]), store.dtype)])
                for store in self._stores()
            )
        new = self.table[start:]
        new["row"], new["key"] = rows, _uniform(rows) * np.maximum(crowding, 1)
        new["cluster"], new["piece"], new["excess"] = clusters, NONE, excess
        self.vectors[start:] = G

    def surplus(self, capacity: int, pinned: np.ndarray, favoured: np.ndarray, confirmed: np.ndarray) -> np.ndarray:
        """The places to remove so as to fall a little under `capacity`, not counting the `pinned` stream rows.

        `favoured` stream rows leave last. A cluster's floor is filled first from the rows marked as `confirmed`.
        """
        table = self.table
        keys, free = table["key"].copy(), ~np.isin(table["row"], pinned)
        surplus = int(free.sum()) - capacity + capacity // 16
        floor = _floor(capacity, len(np.unique(table["cluster"])))
        # Rows that a regrouping has placed come before those that were merely read out.
        standing = np.where(confirmed, 0, np.where(table["piece"] == NONE, 2, 1))
        places = rank_within(table["cluster"], standing + keys / (1.0 + keys))
        keys[((places < floor) & (table["cluster"] != NONE)) | np.isin(table["row"], favoured)] = 0
        keys[~free] = -1
        return np.argsort(-keys, kind="stable")[: max(surplus, 0)]

    def cherish(self, capacity: int, seen: int) -> None:
        """Let the rows of rare clusters stay until the stream has grown 16-fold.

        The floor alone would lose them as soon as one regrouping mixed them with others.
        """
        table = self.table
        clusters, sizes = np.unique(table["cluster"], return_inverse=True, return_counts=True)[1:]
        rare = (sizes <= min(2 * _floor(capacity, len(sizes)), sizes.mean() / 5))[clusters] & (table["piece"] != NONE)
        table["key"][rare] = np.minimum(table["key"], _uniform(table["row"]) * min(1, capacity / seen) / 16)[rare]

    def _stores(self) -> tuple[np.ndarray, ...]:
        return self.table_store, self.vector_store, self.echo_store

    def remove(self, places: np.ndarray) -> None:
        """Fill the holes from the end, and wipe what is left behind."""
        size = self.size - len(places)
        holes, movers = np.sort(places[places < size]), np.setdiff1d(np.arange(size, self.size), places)
        for store in self._stores():
            store[holes] = store[movers]
            store[size : self.size] = 0
        self.size, self._halves = size, self._halves[:0]


def _floor(capacity: int, clusters: int) -> int:
    return min(_FLOOR, capacity // (6 * clusters))


def _uniform(rows: np.ndarray) -> np.ndarray:
    """A number in [0, 1) that looks random but depends on the row alone (the SplitMix64 mixer)."""
    bits = (rows.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits / 2.0**64
