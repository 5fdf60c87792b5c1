"""The memory: a table of categories, each the summary of some of the stream's items.

A category has a centroid and a count, and an *exemplar*: the earliest of its items, which stands for it wherever a
real item is needed.
"""

import numpy as np

from artstream.numeric.arrays import NONE, half_norms, members

_COLUMNS = np.dtype(
    [
        ("row", "i8"),  # the exemplar's number in the stream
        ("count", "i8"),
        ("extent", "f8"),  # how far the learner has widened it since the categories were last placed
        ("cluster", "i8"),
        ("piece", "i8"),  # a nearly pure group within a cluster; NONE until a regrouping has seen the category
        ("support", "f4"),  # the share of its edges that the last regrouping left inside its cluster
        ("scope", "i1"),  # see questions.Scope
        ("labelled_after", "i8"),  # how many corrections had been made when a regrouping last changed its cluster
        ("rare_at", "i8"),  # how many rows had arrived when it was last in a rare cluster
        ("pinned", "?"),  # its exemplar stays, and it is not counted against the capacity
    ]
)


class Memory:
    """`table`, `exemplars`, `centroids` and `halves` are parallel, read-only views of the categories, in no order.

    A *place* is an index into them, and a *row* is an item's number in the stream.
    """

    def __init__(self, width: int) -> None:
        self.size = 0
        self._table, self._halves = np.zeros(0, _COLUMNS), np.zeros(0, np.float32)
        self._exemplars, self._centroids = np.zeros((0, width), np.float32), np.zeros((0, width), np.float32)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Memory:
        memory = cls(arrays["exemplars"].shape[1])
        memory.size, memory._exemplars, memory._centroids = len(arrays["row"]), arrays["exemplars"], arrays["centroids"]
        memory._table, memory._halves = np.zeros(memory.size, _COLUMNS), half_norms(memory._centroids)
        for name in _COLUMNS.fields or ():
            memory._table[name] = arrays[name]
        return memory

    def to_arrays(self) -> dict[str, np.ndarray]:
        columns = {name: self.table[name] for name in _COLUMNS.fields or ()}
        return columns | {"exemplars": self.exemplars, "centroids": self.centroids}

    @property
    def table(self) -> np.ndarray:
        return _read_only(self._table[: self.size])

    @property
    def exemplars(self) -> np.ndarray:
        """(size, width) grid vectors."""
        return _read_only(self._exemplars[: self.size])

    @property
    def centroids(self) -> np.ndarray:
        """(size, width) running means, rounded to the grid."""
        return _read_only(self._centroids[: self.size])

    @property
    def halves(self) -> np.ndarray:
        """Half of each centroid's squared norm."""
        return _read_only(self._halves[: self.size])

    def places(self, rows: np.ndarray | list[int]) -> np.ndarray:
        """The category that each of these stream rows is the exemplar of, or NONE."""
        held = self.table["row"]
        if not self.size:
            return np.full(np.shape(rows), NONE)
        if np.size(rows) <= 4:  # quicker than sorting
            found = (held == np.asarray(rows)[..., None]).argmax(axis=-1)
        else:
            order = np.argsort(held)
            found = order[np.minimum(np.searchsorted(held[order], rows), self.size - 1)]
        return np.where(held[found] == rows, found, NONE)

    def add(self, rows: np.ndarray, G: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """A new category for each row. Returns their places."""
        start, self.size = self.size, self.size + len(G)
        if self.size > len(self._table):
            self._table, self._halves, self._exemplars, self._centroids = (
                np.concatenate([store[:start], np.zeros((start // 4 + len(G), *store.shape[1:]), store.dtype)])
                for store in self._stores()
            )
        places = np.arange(start, self.size)
        self.update(places, row=rows, count=1, cluster=clusters, piece=NONE, support=1)
        self._exemplars[places] = G
        self._move(places, G)
        return places

    def absorb(self, places: np.ndarray, G: np.ndarray, counts: np.ndarray | int = 1) -> None:
        """Average each vector, as if it were `counts` items, into the category at its place: the k-means step."""
        if len(places):
            touched, codes = np.unique(places, return_inverse=True)
            weights, held = np.broadcast_to(counts, len(G)), self._table["count"][touched]
            totals = held + np.bincount(codes, weights).astype(np.int64)
            sums = self._centroids[touched] * held[:, None] + members(codes) @ (G * weights[:, None])
            self._table["count"][touched] = totals
            self._move(touched, np.rint(sums / totals[:, None]).astype(np.float32))

    def merge(self, keep: np.ndarray, drop: np.ndarray) -> None:
        """Average the categories at the places `drop` into those at `keep`, which keep their exemplars."""
        self.absorb(keep, self._centroids[drop], self._table["count"][drop])
        self.remove(drop)

    def reset(self, places: np.ndarray) -> None:
        """Put these centroids back on their exemplars, so that no other item can be read from them."""
        self._move(places, self._exemplars[places])

    def update(self, places: np.ndarray | slice, **columns: np.ndarray | float) -> None:
        """Set columns of the table at these places."""
        for name, values in columns.items():
            self._table[: self.size][name][places] = values

    def remove(self, places: np.ndarray) -> None:
        """Fill the holes from the end, and wipe what is left behind."""
        size = self.size - len(places)
        holes, movers = np.sort(places[places < size]), np.setdiff1d(np.arange(size, self.size), places)
        for store in self._stores():
            store[holes] = store[movers]
            store[size : self.size] = 0
        self.size = size

    def _move(self, places: np.ndarray, centroids: np.ndarray) -> None:
        self._centroids[places], self._halves[places] = centroids, half_norms(centroids)

    def _stores(self) -> tuple[np.ndarray, ...]:
        return self._table, self._halves, self._exemplars, self._centroids


def _read_only(view: np.ndarray) -> np.ndarray:
    view.flags.writeable = False
    return view
