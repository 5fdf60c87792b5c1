"""The read-out: which cluster a vector belongs to, by shrunken linear discriminants over the clusters' pieces."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from artstream.batch.arrays import compact, half_norms, means
from artstream.batch.metric import whitening
from artstream.continual.grid import SCALE
from artstream.continual.memory import NONE

_MIN_SPREAD = 0.005  # squared distance; closer than this is the same picture to any backbone
_UNKNOWN = 1.25  # times the distance within which nearly all of the memory lies from its piece


class Reading(NamedTuple):
    cluster: np.ndarray
    """NONE where the vector resembles nothing confirmed."""
    confidence: np.ndarray
    excess: np.ndarray
    """Squared distance to the nearest piece, over the usual one of that piece's members."""
    piece: np.ndarray


@dataclass
class Lens:
    """What a regrouping learns about the spread within pieces. Pieces can be added under it without refitting."""

    origin: np.ndarray
    basis: np.ndarray
    """Maps centred grid vectors to a space in which pieces are round."""
    noise: float
    """The mean squared distance from a piece's centre in that space."""
    spread: float
    """The same, between unit vectors."""
    reach: float
    """The squared distance from every piece beyond which a vector is unknown."""

    @classmethod
    def fit(cls, G: np.ndarray, units: np.ndarray, axes: np.ndarray) -> Lens:
        sizes = np.bincount(units)[units]
        # A row is nearer to a mean that includes it than a newcomer would be.
        residuals = (G - means(G, units)[units]) * np.sqrt((sizes + 1) / np.maximum(sizes - 1, 1), dtype="f4")[:, None]
        residuals = residuals[sizes > 1] if (sizes > 1).any() else residuals
        distances = 2 * half_norms(residuals) / SCALE**2
        reduced = residuals @ axes / SCALE
        scatter = reduced.T @ reduced / len(reduced) + 1e-7 * np.eye(axes.shape[1])
        rounding = whitening(scatter, 0.1 + axes.shape[1] / len(G))
        spread = max(float(distances.mean()), _MIN_SPREAD)
        reach = _UNKNOWN * max(float(np.quantile(distances, 0.99)), spread * (1 + 8 / len(reduced)), 4 * _MIN_SPREAD)
        noise = float(np.trace(rounding.T @ scatter @ rounding))
        return cls(G.mean(axis=0), axes @ rounding / SCALE, noise, spread, reach)

    def recentred(self, G: np.ndarray) -> Lens:
        return replace(self, origin=G.mean(axis=0))

    def view(self, G: np.ndarray) -> np.ndarray:
        return (G - self.origin) @ self.basis


@dataclass
class Readout:
    """One entry per piece, sorted by cluster."""

    clusters: np.ndarray
    pieces: np.ndarray
    columns: np.ndarray
    """Discriminants, then centroids, as whole numbers; see `grid`."""
    step: float
    offsets: np.ndarray
    halves: np.ndarray
    usual: np.ndarray
    reach: np.ndarray
    softness: float

    @classmethod
    def build(cls, lens: Lens, G: np.ndarray, clusters: np.ndarray, pieces: np.ndarray, moved: np.ndarray) -> Readout:
        """From grid rows. `moved` marks rows that a correction placed: they also draw in the items most like them."""
        units = compact(clusters, pieces)
        first, sizes = np.unique(units, return_index=True, return_counts=True)[1:]
        centroids = means(G, units)
        centres = lens.view(centroids).astype(np.float64)
        directions = centres @ lens.basis.T
        step = max(float(np.linalg.norm(directions, axis=1).max()), 1e-30) / SCALE
        directions = np.rint(directions / step)
        offsets = np.log(sizes) - (centres**2).sum(axis=1) / 2 - step * directions @ lens.origin
        offsets += (np.bincount(units, moved) == sizes) * lens.noise / (4 * sizes)
        halves = half_norms(np.rint(centroids))
        scatter = np.maximum(np.bincount(units, half_norms(G)) - sizes * halves, 0) * 2 / SCALE**2
        usual = np.maximum((scatter + lens.spread) / sizes * (1 + 1 / sizes), _MIN_SPREAD)
        columns = np.vstack([directions, np.rint(centroids)]).astype(np.float32)
        reach = np.maximum(lens.reach, 1.5 * usual)
        return cls(clusters[first], pieces[first], columns, step, offsets, halves, usual, reach, 1 + lens.noise / 24)

    def _measure(self, G: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each vector's score for each piece, and its squared distance from it."""
        products, count = G @ self.columns.T, len(self.clusters)
        distances = (half_norms(G)[:, None] + self.halves - products[:, count:]) * (2 / SCALE**2)
        return products[:, :count].astype(np.float64) * self.step + self.offsets, distances

    def read(self, G: np.ndarray) -> Reading:
        scores, distances = self._measure(G)
        rows, best, near = np.arange(len(G)), scores.argmax(axis=1), distances.argmin(axis=1)
        cluster = self.clusters[best]
        rival = np.where(self.clusters == cluster[:, None], -np.inf, scores).max(axis=1)
        excess = distances[rows, near] / self.usual[near]
        known = (distances <= self.reach).any(axis=1)
        # Clear of the next cluster, and no farther from its own than members usually are.
        confidence = known / (1 + np.exp((rival - scores[rows, best]) / self.softness)) / np.maximum(excess, 1)
        return Reading(np.where(known, cluster, NONE), confidence, excess, self.pieces[best])

    def nearest_gap(self, G: np.ndarray) -> np.ndarray:
        return self._measure(G)[1].min(axis=1)

    def preferences(self, G: np.ndarray) -> list[int]:
        """The clusters that these vectors could join together, best first."""
        scores, distances = self._measure(G)
        plausible = np.max(distances <= self.reach, axis=0)
        return list(dict.fromkeys(int(self.clusters[j]) for j in np.argsort(-scores.sum(axis=0)) if plausible[j]))
