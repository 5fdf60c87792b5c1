"""All of a state's tables, over one connection."""

from artstream.store.clusters import Clusters
from artstream.store.corrections import Corrections
from artstream.store.database import Database
from artstream.store.facts import Counters, Facts
from artstream.store.items import Items
from artstream.store.snapshots import Snapshots
from artstream.store.vectors import Vectors


class Tables:
    def __init__(self, database: Database) -> None:
        self.database, self.facts, self.counters = database, Facts(database), Counters(database)
        self.vectors = Vectors(database, self.counters)
        self.items = Items(database, self.counters, self.vectors)
        self.corrections = Corrections(database)
        self.clusters = Clusters(database, self.counters)
        self.snapshots = Snapshots(database, self.facts, self.counters)
