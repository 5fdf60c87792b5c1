"""How unlike the rest of the stream a vector is: its novelty, and its outlier score."""

import numpy as np

from artstream.grouping.neighbours import close_count
from artstream.model.model import Model
from artstream.model.readout import CHUNK, Reading
from artstream.numeric.arrays import half_norms
from artstream.numeric.grid import least_squared_distance, squared_distances


def novelty(model: Model, G: np.ndarray, *, in_turn: bool = False) -> np.ndarray:
    """From 0 to 1, by the distance to the nearest category; 0.5 is as far as 1 familiar item in 20 lies.

    With `in_turn`, each vector is also compared with those before it.
    """
    nearest = np.full(len(G), np.inf)
    for known, halves in ((model.memory.centroids, model.memory.halves), (model.pending, half_norms(model.pending))):
        for start in range(0, len(G) if len(known) else 0, CHUNK):
            part = nearest[start : start + CHUNK]
            np.minimum(part, least_squared_distance(G[start : start + CHUNK], known, halves), out=part)
    if in_turn:
        earlier = np.where(np.tri(len(G), k=-1), squared_distances(G, G), np.inf)
        nearest = np.minimum(nearest, earlier.min(axis=1))
    return _score(nearest, model.spacing)


class Outliers:
    """Scores vectors by the categories as they are now. It holds copies, so later learning changes nothing."""

    def __init__(self, model: Model) -> None:
        self._readout, self._spacing = model.readout, model.spacing
        self._centroids = np.vstack([model.memory.centroids, model.pending])
        self._clusters = self._readout.clusters[self._readout.read(self._centroids).best]
        self._rank = close_count(len(self._centroids))

    def score(self, G: np.ndarray, reading: Reading) -> np.ndarray:
        """From 0 to 1, on novelty's scale, by the distance to the last of a vector's close neighbours.

        The nearest category does not count, since it may be the vector's own. For speed, only the vector's own
        cluster is searched, unless that is too small.
        """
        distances, clusters = np.full(len(G), np.inf), self._readout.clusters[reading.best]
        for cluster in np.unique(clusters).tolist() if len(self._centroids) > self._rank else ():
            places, own = np.flatnonzero(clusters == cluster), self._centroids[self._clusters == cluster]
            others = own if len(own) > self._rank else self._centroids
            for part in np.split(places, range(CHUNK, len(places), CHUNK)):
                distances[part] = np.partition(squared_distances(G[part], others), self._rank, axis=1)[:, self._rank]
        return _score(distances, self._spacing)


def _score(distances: np.ndarray, spacing: float) -> np.ndarray:
    """Squared distances on a scale from 0 to 1, where `spacing` is 0.5. The cube spreads the usual ones out."""
    return 1 - 1 / (1 + (np.maximum(distances, 0) / spacing) ** 3)
