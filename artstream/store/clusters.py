"""Cluster ids, with their aliases, names and anchors."""

from collections.abc import Iterable

from artstream.store.database import Database
from artstream.store.facts import Counters


class Clusters:
    def __init__(self, database: Database, counters: Counters) -> None:
        self._db, self._counters = database, counters

    def register(self, born: dict[int, int]) -> None:
        """Record new ids, each with how many rows had arrived when it was made."""
        self._db.many("INSERT INTO clusters VALUES (?, ?)", list(born.items()))
        self._counters.set(clusters=max(born, default=-1) + 1)

    def lasting_aliases(self) -> dict[int, int]:
        """Those that no undo can withdraw. The others follow from the log of corrections."""
        return dict(self._db.all("SELECT cluster, target FROM aliases WHERE NOT by_user"))

    def save_aliases(self, lasting: dict[int, int], by_user: dict[int, int]) -> None:
        rows = [(*alias, False) for alias in lasting.items()] + [(*alias, True) for alias in by_user.items()]
        self._db.all("DELETE FROM aliases")
        self._db.many("INSERT INTO aliases VALUES (?, ?, ?)", rows)

    def save_names(self, names: dict[int, str]) -> None:
        self._db.all("DELETE FROM names")
        self._db.many("INSERT INTO names VALUES (?, ?)", list(names.items()))

    def anchors(self) -> dict[int, int]:
        """The cluster of each row that anchors one of the model's clusters, in order of arrival."""
        query = (
            "SELECT row, cluster FROM anchors JOIN vectors USING (row) WHERE correction IS NULL ORDER BY row, cluster"
        )
        return dict(self._db.all(query))

    def add_anchors(self, anchors: Iterable[tuple[int, int]]) -> None:
        """Pairs of a cluster and a row."""
        self._db.many("INSERT INTO anchors VALUES (?, ?, NULL)", list(anchors))

    def replace_anchors(self, anchors: Iterable[tuple[int, int]]) -> None:
        self._db.all("DELETE FROM anchors WHERE correction IS NULL")
        self.add_anchors(anchors)
