"""An affinity model with a scale per class, after Rosales and Frey (2003)."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans

from artstream.estimators.affinity import scaled_kernels
from artstream.estimators.classical.agglomerative import Agglomerative
from artstream.estimators.classical.pairwise import PairwiseClusterer
from artstream.estimators.classical.spectral import normalised_cut
from artstream.grouping.neighbours import symmetric
from artstream.numeric.arrays import compact
from artstream.numeric.validation import check_count, seeded


class ScaledAffinity(PairwiseClusterer):
    """Each point is linked to a few classmates, at distances that are exponential with the class's own scale.

    So a dense cluster can lie inside a sparse one. With the "connected" `prior`, a class's links are its minimum
    spanning tree; with "neighbours", each point's `n_neighbours` nearest classmates, which lets far groups of one
    density share a class. With `precomputed`, X holds distances. Points change class one at a time, from `init`
    labels or else from several starts. `energies_` never rises, and `scales_` are the classes' mean link lengths.

    >>> model = ScaledAffinity(2, random_state=0).fit([[0], [1], [2], [10], [14], [18]])
    >>> sorted(model.scales_.round(6).tolist()), round(model.energies_[-1], 5)
    ([1.0, 4.0], 6.77259)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        prior: str = "connected",
        n_neighbours: int = 4,
        precomputed: bool = False,
        init: Any = None,
        max_iter: int = 50,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.prior = prior
        self.n_neighbours = n_neighbours
        self.precomputed = precomputed
        self.init = init
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        check_count("n_neighbours", self.n_neighbours)
        check_count("max_iter", self.max_iter)
        if self.prior not in ("connected", "neighbours"):
            raise ValueError(f"prior must be 'connected' or 'neighbours', not {self.prior!r}")
        D, random = self._pairs(X), seeded(self.random_state)
        links = self.n_neighbours if self.prior == "neighbours" else 0
        if len(D) < self.n_clusters * (links + 1):
            raise ValueError(f"n_samples={len(D)} is too few for {self.n_clusters} classes of over {links} points")
        with warnings.catch_warnings(action="ignore"):  # a poor start only loses to the others
            starts = list(self._starts(D, random))
        runs = [self._descend(D, self._filled(D, start, links + 1), links, random) for start in starts]
        self.energies_, self.scales_, self.labels_ = min(runs, key=lambda run: run[0][-1])
        self.n_iter_ = len(self.energies_)
        return self

    def _starts(self, D: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
        count, seed = self.n_clusters, int(random.integers(2**31))
        if self.init is not None:
            if np.shape(self.init) != (len(D),) or len(np.unique(self.init)) > count:
                raise ValueError(f"init needs one label for each of {len(D)} rows, of at most {count} kinds")
            yield compact(np.asarray(self.init))
            return
        for linkage in ("single", "ward"):
            yield Agglomerative(count, linkage=linkage, precomputed=True).fit_predict(D)
        if 1 < count < len(D) // 4:
            nearest = np.argsort(D, axis=1)[:, 1 : min(9, len(D) // count)]
            yield normalised_cut(symmetric(nearest), count, seed)
            density = np.log(np.take_along_axis(D, nearest, axis=1).mean(axis=1, keepdims=True) + _floor(D))
            yield KMeans(count, random_state=seed).fit_predict(density)

    def _filled(self, D: np.ndarray, labels: np.ndarray, least: int) -> np.ndarray:
        """A class that is too small takes the nearest points that others can spare."""
        labels = labels.astype(np.int64)
        while (sizes := np.bincount(labels, minlength=self.n_clusters)).min() < least:
            label, spare = sizes.argmin(), np.flatnonzero(sizes[labels] > least)
            labels[spare[D[labels == label][:, spare].min(axis=0, initial=np.inf).argmin()]] = label
        return labels

    def _descend(
        self, D: np.ndarray, labels: np.ndarray, links: int, random: np.random.Generator
    ) -> tuple[list[float], np.ndarray, np.ndarray]:
        graphs, floor = scaled_kernels.allocate(len(D), self.n_clusters, links), _floor(D)
        for label in range(self.n_clusters):
            scaled_kernels.build(D, labels, label, graphs)
        energies: list[float] = []
        while True:
            edges = graphs.sizes * links if links else graphs.sizes - 1
            overall = graphs.lengths.sum() / max(edges.sum(), 1)
            scales = np.maximum(np.where(edges, graphs.lengths / np.maximum(edges, 1), overall), floor)
            energies.append(float(edges @ np.log(scales) + (graphs.lengths / scales).sum()))
            order = random.permutation(len(D))
            if len(energies) > self.max_iter or not scaled_kernels.sweep(D, labels, graphs, scales, order):
                return energies, scales, labels


def _floor(D: np.ndarray) -> float:
    """For a scale, which repeated points would drive to zero."""
    return 1e-4 * float(D.mean()) + 1e-30
