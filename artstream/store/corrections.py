"""The log of corrections, and the anchors that its entries keep."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from artstream.corrections.entry import Correction
from artstream.store.database import Database

type OpenedClusters = dict[int, tuple[int, int]]
"""For each cluster that was opened for a corrected row: that correction's number, and the row."""


class Corrections:
    def __init__(self, database: Database) -> None:
        self._db = database

    def load(self) -> tuple[list[Correction], OpenedClusters]:
        """The entries in order, each with the rows that its items have now."""
        anchors: dict[int, list[tuple[int, int]]] = defaultdict(list)
        query = "SELECT correction, cluster, row FROM anchors WHERE correction IS NOT NULL ORDER BY row"
        for number, cluster, row in self._db.all(query):
            anchors[number].append((cluster, row))
        entries, opened = [], {}
        for record in self._db.all(
            """SELECT c.number, call, verb, seen, name, created, surprising, confirms,
                      item, other_item, a.row, b.row, cluster, other_cluster, scope, other_scope
               FROM corrections c LEFT JOIN items a ON a.number = item LEFT JOIN items b ON b.number = other_item
               ORDER BY c.number"""
        ):
            number, call, verb, seen, name, created, surprising, confirms = record[:8]
            items, rows, clusters, scopes = (_present(record[at : at + 2]) for at in (8, 10, 12, 14))
            if len(rows) != len(items):
                raise self._db.damaged(f"correction {number} names an item that is gone", repairable=True)
            own, sides = anchors.get(number, ()), ((), ())
            if verb == "split":
                sides = tuple(r for c, r in own if c != created), tuple(r for c, r in own if c == created)  # type: ignore[assignment]
            else:
                opened.update({cluster: (number, row) for cluster, row in own})
            details = name, created, sides, scopes, bool(surprising), bool(confirms)
            entries.append(Correction(number, call, verb, seen, items, rows, clusters, *details))
        return entries, opened

    def save(self, entries: dict[int, Correction], replaced: dict[int, int], opened: OpenedClusters) -> None:
        """Make the tables hold exactly these entries, writing only what differs."""
        stored = dict(self._db.all("SELECT number, replaced_by FROM corrections"))
        self._delete(stored.keys() - entries.keys())
        added = [entry for number, entry in entries.items() if number not in stored]
        self._db.many(f"INSERT INTO corrections VALUES ({'?, ' * 14}NULL)", list(map(_columns, added)))
        changed = [(replaced.get(n), n) for n in entries if replaced.get(n) != stored.get(n)]
        self._db.many("UPDATE corrections SET replaced_by = ? WHERE number = ?", changed)

        anchors = [
            (cluster, row, split.number)
            for split in added
            if split.verb == "split"
            for cluster, rows in zip((split.clusters[0], split.created), split.anchors, strict=True)
            for row in rows
        ]
        anchored = {cluster for (cluster,) in self._db.all("SELECT cluster FROM anchors WHERE correction IS NOT NULL")}
        anchors += [(cluster, row, number) for cluster, (number, row) in opened.items() if cluster not in anchored]
        self._db.many("INSERT INTO anchors VALUES (?, ?, ?)", anchors)

    def naming(self, items: Iterable[int]) -> set[int]:
        """The numbers of the entries that name any of these items."""
        if not self._db.one("SELECT 1 FROM corrections"):
            return set()
        items = list(items)
        queries = (f"SELECT number FROM corrections WHERE {column} IN" for column in ("item", "other_item"))
        return {number for query in queries for (number,) in self._db.among(query, items)}

    def delete_about(self, items: Iterable[int]) -> None:
        self._delete(self.naming(items))

    def missing_items(self) -> list[int]:
        """The numbers of items that entries name, but that are not in the state."""
        query = """SELECT item FROM (SELECT item FROM corrections UNION SELECT other_item FROM corrections)
                   WHERE item IS NOT NULL AND item NOT IN (SELECT number FROM items)"""
        return [item for (item,) in self._db.all(query)]

    def _delete(self, numbers: Collection[int]) -> None:
        self._db.among("DELETE FROM corrections WHERE number IN", numbers)
        self._db.among("DELETE FROM anchors WHERE correction IN", numbers)


def _columns(entry: Correction) -> tuple:
    items, clusters, scopes = ((*values, None, None)[:2] for values in (entry.items, entry.clusters, entry.scopes))
    head = entry.number, entry.call, entry.verb, entry.seen
    return *head, *items, *clusters, entry.name, entry.created, *scopes, entry.surprising, entry.confirms


def _present(values: tuple) -> tuple[int, ...]:
    return tuple(value for value in values if value is not None)
