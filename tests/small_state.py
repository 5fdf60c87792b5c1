"""A state of generated vectors, for the tests of corrections and of repairs."""

import sqlite3
from contextlib import closing

import numpy as np
from making import blobs, commonest

from artstream import Item, Pipeline

X, Y = blobs(4, 300)
FIRST = [np.flatnonzero(kind == Y).tolist() for kind in range(4)]
"""The rows of each kind."""


class SmallState:
    """It holds the first 403 rows, each under its number as id. `ids` are the clusters of the four kinds."""

    def __init__(self, path, **settings):
        self.path, self.pipeline = path, Pipeline(path, **{"refiner": "none", "memory": 300} | settings)
        self.add(range(403))
        self.ids = [commonest(self.labels()[Y[:403] == kind]) for kind in range(4)]

    def add(self, rows, *, refine=True):
        list(self.pipeline.run((Item(row, X[row]) for row in rows), refine=refine))

    def reopen(self):
        self.pipeline.close()
        self.pipeline = Pipeline(self.path)

    def labels(self):
        return np.array([-1 if result.cluster is None else result.cluster for result in self.pipeline.export()])

    def moments(self):
        """The labels now; after a refinement; and after a restart, more items and more refinements."""
        yield self.labels()
        self.pipeline.refine()
        yield self.labels()
        self.reopen()
        self.add(range(len(X)))
        yield self.labels()


def run_sql(path, statements):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statements)
