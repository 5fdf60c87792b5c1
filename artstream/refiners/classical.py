"""Classical methods as refiners. They work in the learned metric, and take their cluster count from the graph."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn import cluster
from sklearn.metrics import euclidean_distances
from sklearn.mixture import GaussianMixture

from artstream.estimators.classical.agglomerative import Agglomerative
from artstream.estimators.classical.medians import KMedians, KMedoids
from artstream.estimators.classical.spectral import normalised_cut
from artstream.grouping.proposal import Proposal
from artstream.numeric.arrays import means
from artstream.numeric.pairs import Pairs
from artstream.refiners.guard import PAIRED_ROWS, Refiner, on_sample


def _refiner(method: Callable[[Proposal, np.ndarray, int], np.ndarray]) -> Refiner:
    """`method` gets the graph's centres and a seed."""

    def refiner(proposal: Proposal, labels: np.ndarray, _: Pairs, random: np.random.Generator) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # the guard, and not the user, judges a run that did not settle
            return method(proposal, means(proposal.space, labels), int(random.integers(2**31)))

    return refiner


@_refiner
def kmeans(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    return cluster.KMeans(len(centres), init=centres, random_state=seed).fit_predict(proposal.space)


@_refiner
def kmedians(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    return KMedians(len(centres), init=centres, max_iter=15).fit_predict(proposal.space)


@_refiner
def kmedoids(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    return KMedoids(len(centres), init=centres).fit_predict(proposal.space)


@_refiner
def gmm(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    rows = proposal.space.astype(np.float64)
    spread = rows.var(axis=0).mean()
    start = {
        "weights_init": np.full(len(centres), 1 / len(centres)),
        "precisions_init": np.full(centres.shape, 1 / spread),
    }
    options = {"covariance_type": "diag", "reg_covar": 0.1 * spread, "random_state": seed}
    return GaussianMixture(len(centres), means_init=centres, **start, **options).fit_predict(rows)


@_refiner
def spectral(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    return normalised_cut(proposal.graph, len(centres), seed)


@_refiner
def divisive(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    return cluster.BisectingKMeans(len(centres), n_init=3, random_state=seed).fit_predict(proposal.space)


def _nearest_count(
    proposal: Proposal, count: int, seed: int, candidates: Callable[[np.ndarray], list[np.ndarray]]
) -> np.ndarray:
    """Density methods find their own count, so of several settings the one that comes nearest is kept."""

    def group(rows: np.ndarray) -> np.ndarray:
        runs = candidates(euclidean_distances(rows))
        return min(runs, key=lambda labels: (abs(labels.max() + 1 - count), np.sum(labels < 0)))

    return on_sample(proposal.space, PAIRED_ROWS, np.random.default_rng(seed), group)


@_refiner
def dbscan(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    def candidates(distances: np.ndarray) -> list[np.ndarray]:
        core = int(np.clip(len(distances) / len(centres) / 10, 3, 20))
        radii = np.quantile(np.partition(distances, core, axis=1)[:, core], [0.1, 0.2, 0.35, 0.5, 0.7, 0.9]) + 1e-6
        return [cluster.dbscan(distances, float(r), min_samples=core + 1, metric="precomputed")[1] for r in radii]

    return _nearest_count(proposal, len(centres), seed, candidates)


@_refiner
def hdbscan(proposal: Proposal, centres: np.ndarray, seed: int) -> np.ndarray:
    def candidates(distances: np.ndarray) -> list[np.ndarray]:
        sizes = {max(3, len(distances) // len(centres) // part) for part in (3, 6, 12)}
        models = (cluster.HDBSCAN(size, min(size, 5), metric="precomputed", copy=True) for size in sorted(sizes))
        return [model.fit_predict(distances) for model in models]

    return _nearest_count(proposal, len(centres), seed, candidates)


def _agglomerate(
    linkage: str, proposal: Proposal, labels: np.ndarray, _: Pairs, random: np.random.Generator
) -> np.ndarray:
    count = int(labels.max()) + 1
    return on_sample(proposal.space, max(PAIRED_ROWS, count), random, Agglomerative(count, linkage=linkage).fit_predict)


single, complete, average, centroid, ward = (
    partial(_agglomerate, linkage) for linkage in ("single", "complete", "average", "centroid", "ward")
)
