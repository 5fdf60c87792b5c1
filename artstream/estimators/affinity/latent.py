"""Spectral clustering as a generative model, after Rosales and Frey (2003)."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special
from sklearn.cluster import KMeans

from artstream.estimators.classical.pairwise import PairwiseClusterer
from artstream.numeric.arrays import compact, unit
from artstream.numeric.validation import check_count, check_range, seeded

MOST_CLUSTERS = 256  # the covariances grow with the cube of the count
_FLOOR = 0.01  # of the features' variance, for a component's in any direction; without one the objective has no bottom


class Mixture(NamedTuple):
    log_weights: np.ndarray
    """Each with its component's normalising constant."""
    means: np.ndarray
    whiteners: np.ndarray

    @classmethod
    def fitted(cls, U: np.ndarray, shares: np.ndarray, floor: float) -> Mixture:
        totals = shares.sum(axis=0) + 1e-300
        means = shares.T @ U / totals[:, None]
        scatters = [(U - mean).T * share @ (U - mean) for mean, share in zip(means, (shares / totals).T, strict=True)]
        variances, axes = np.linalg.eigh(scatters)
        variances = np.maximum(variances, floor)
        log_weights = np.log(totals / len(U)) - np.log(2 * np.pi * variances).sum(axis=1) / 2
        return cls(log_weights, means, axes / np.sqrt(variances)[:, None])

    def log_joint(self, U: np.ndarray) -> np.ndarray:
        squares = [(((U - mean) @ whitener) ** 2).sum(axis=1) for mean, whitener in zip(*self[1:], strict=True)]
        return self.log_weights - np.transpose(squares) / 2


def objective(L: np.ndarray, U: np.ndarray, noise: float, mixture: Mixture) -> tuple[float, np.ndarray]:
    """The negative log-likelihood of affinities and features, and each row's shares of the components."""
    joint = mixture.log_joint(U)
    total = special.logsumexp(joint, axis=1, keepdims=True)
    return float(((L - U @ U.T) ** 2).sum() / (4 * noise) - total.sum()), np.exp(joint - total)


def gradient(L: np.ndarray, U: np.ndarray, noise: float, mixture: Mixture, shares: np.ndarray) -> np.ndarray:
    pulls = (share[:, None] * (U - mean) @ W @ W.T for share, mean, W in zip(shares.T, *mixture[1:], strict=True))
    return (U @ (U.T @ U) - L @ U) / noise + sum(pulls)


class LatentAffinity(PairwiseClusterer):
    """Normalised affinities are noisy inner products of hidden features, which follow a Gaussian mixture.

    Spectral clustering fits the features and then the mixture. This starts there, and improves both together by EM.
    Affinities are Gaussian with width `bandwidth`: by default, the median distance to a row's tenth neighbour. With
    `precomputed`, X holds the affinities. `objectives_` never rises, and `embedding_` holds the features.

    >>> X = np.random.default_rng(0).normal(size=(60, 2)) + 9 * (np.arange(60) % 2)[:, None]
    >>> labels = LatentAffinity(2, random_state=0).fit_predict(X)
    >>> bool((labels[::2] != labels[1::2]).all())
    True
    """

    _larger_is_nearer = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        bandwidth: float | None = None,
        precomputed: bool = False,
        max_iter: int = 20,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.bandwidth = bandwidth
        self.precomputed = precomputed
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        check_range("n_clusters", self.n_clusters, 1, MOST_CLUSTERS)
        check_count("max_iter", self.max_iter, 0)
        check_range("bandwidth", 1 if self.bandwidth is None else self.bandwidth, 0, open_low=True)
        L = self._normalised(self._pairs(X))
        values, vectors = linalg.eigh(L, subset_by_index=(len(L) - self.n_clusters, len(L) - 1))
        U = vectors * np.sqrt(np.maximum(values, 0))
        kmeans = KMeans(self.n_clusters, n_init=4, random_state=seeded(self.random_state).integers(2**31))
        shares = np.eye(self.n_clusters)[kmeans.fit_predict(unit(U))]
        noise, floor = max(((L - U @ U.T) ** 2).mean(), 1e-6 / L.size), _FLOOR * (U**2).mean() + 1e-30
        self.objectives_: list[float] = []
        step = min(noise, floor)
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            mixture = Mixture.fitted(U, shares, floor)
            value, shares = objective(L, U, noise, mixture)
            slope = gradient(L, U, noise, mixture, shares)
            for _ in range(30):
                if (trial := objective(L, U - step * slope, noise, mixture))[0] <= value:
                    U, (value, shares), step = U - step * slope, trial, 1.5 * step
                    break
                step /= 3
            self.objectives_.append(value)
            if self.n_iter_ > 1 and self.objectives_[-2] - value < 1e-3 * len(U):
                break
        self.embedding_, self.labels_ = U, compact(shares.argmax(axis=1))
        return self

    def _normalised(self, pairs: np.ndarray) -> np.ndarray:
        if not self.precomputed:
            rank = min(10, len(pairs) // self.n_clusters // 2)
            width = self.bandwidth or np.median(np.partition(pairs, rank, axis=1)[:, rank]) or pairs.mean() / 10 or 1
            pairs = np.exp(-((pairs / width) ** 2) / 2)
        roots = np.sqrt(np.maximum(pairs.sum(axis=1), 1e-300))
        return pairs / roots / roots[:, None]
