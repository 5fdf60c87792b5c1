"""MFC-VAE, as a scikit-learn estimator."""

from collections.abc import Sequence
from itertools import count
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from artstream.estimators.neural.facets import FacetLadder
from artstream.estimators.neural.likelihood import checked_rows
from artstream.estimators.neural.mixture import MixturePrior
from artstream.estimators.neural.training import NeuralClusterer, train
from artstream.grouping.proposal import sample_labels
from artstream.numeric.validation import as_matrix, check_count, check_enough, check_range, unfit

_MOST_CODES = 20_000  # that a mixture is placed on


class MFCVAE(NeuralClusterer):
    """Multi-facet clustering (Falck et al., 2021): several codes, each with its own mixture, and so its own clusters.

    `latent` and `hidden` hold one width per facet, shallowest first; `n_clusters` is one count for all, or one each.
    The deepest facet trains alone at first, and so takes the strongest property that fits in its code. Each further
    stage fades in the next. Then the mixtures are placed and all trains together, for `epochs`.
    An epoch has at least 100 batches.
    `labels_` and `predict` have one column per facet. The other settings are as in `VaDE`.

    >>> X = np.random.default_rng(0).normal(size=(200, 8)) + 6 * (np.arange(200) % 2)[:, None]
    >>> MFCVAE(2, hidden=(16, 16), stage_epochs=0.1, epochs=0.1, random_state=0).fit_predict(X).shape
    (200, 2)
    """

    _least_batches = 100

    def __init__(
        self,
        n_clusters: int | Sequence[int] = 25,
        *,
        latent: Sequence[int] = (12, 1),
        hidden: Sequence[int] = (256, 256),
        decoder: str = "gaussian",
        reconstruction_weight: float = 1.0,
        noise: float = 0.6,
        stage_epochs: float = 4,
        epochs: float = 8,
        batch_size: int = 256,
        learning_rate: float = 2e-3,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.latent = latent
        self.hidden = hidden
        self.decoder = decoder
        self.reconstruction_weight = reconstruction_weight
        self.noise = noise
        self.stage_epochs = stage_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    @property
    def n_clusters_(self) -> tuple[int, ...]:
        return tuple(len(prior.means) for prior in self.network_.priors)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        unfit(self)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Train on these rows. After a first call, only the last stage is run."""
        self._prepare((), ("stage_epochs", "reconstruction_weight", "noise"))
        counts, generator = self._counts(), self._generator()
        rows = self._tensor(checked_rows(as_matrix(self, X, learning=True), self.decoder))
        network = getattr(self, "network_", None)
        if network is None:
            check_enough(len(rows), max(counts))
            network = FacetLadder(rows, self.hidden, self.latent, self.decoder == "bernoulli", generator)
            for facet in reversed(range(len(counts))):
                self._train(network, rows, facet, self.stage_epochs, generator)
            sample = rows[self.random_.permutation(len(rows))[:_MOST_CODES]]
            for facet, codes in enumerate(_encode(network, sample)):
                network.priors[facet] = self._mixture(codes, counts[facet])
        self.loss_ = self._train(network, rows, -1, self.epochs, generator)
        self.network_: FacetLadder = network
        self.labels_ = self.predict(X)
        return self

    def _counts(self) -> list[int]:
        facets = np.size(self.latent)
        counts: Any = [self.n_clusters] * facets if np.ndim(self.n_clusters) == 0 else self.n_clusters
        if not facets or not np.shape(self.latent) == np.shape(self.hidden) == np.shape(counts):
            raise ValueError("latent and hidden need one entry per facet, and n_clusters as many or a single number")
        for name, values in (("n_clusters", counts), ("latent", self.latent), ("hidden", self.hidden)):
            for value in values:
                check_count(name, value)
        return list(counts)

    def _train(self, network: FacetLadder, X: Tensor, newest: int, epochs: float, generator: torch.Generator) -> float:
        """Facet `newest` fades in over the first half, unless it is the deepest. Shallower ones stay out."""
        steps, half, facets = count(1), epochs * len(self._epoch(len(X))) / 2, len(network.priors)

        def loss(rows: np.ndarray) -> Tensor:
            fade = 1.0 if newest == facets - 1 else min(1.0, next(steps) / half)
            fades = [fade if facet == newest else float(facet > newest) for facet in range(facets)]
            return network(X[rows], fades, self.reconstruction_weight, self.noise, generator).mean()

        return train(network.parameters(), loss, lambda: self._epoch(len(X)), epochs, self.learning_rate)

    def _mixture(self, codes: Tensor, components: int) -> MixturePrior:
        labels = np.zeros(len(codes), np.int64)
        if components > 1 and codes.shape[1] > 3 and len(codes) > 10 * components:  # the graph compares directions
            labels = sample_labels(codes.cpu().numpy(), components, self.random_)
        elif components > 1:
            mixture = GaussianMixture(components, covariance_type="diag", random_state=self.random_.integers(2**31))
            labels = mixture.fit_predict(codes.cpu().double().numpy())
        return MixturePrior.placed(codes, labels, components)

    def _codes(self, X: ArrayLike) -> list[Tensor]:
        check_is_fitted(self, "network_")
        return _encode(self.network_, self._tensor(as_matrix(self, X)))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The facets' codes side by side."""
        return torch.hstack(self._codes(X)).cpu().numpy()

    @torch.no_grad()
    def predict(self, X: ArrayLike) -> np.ndarray:
        facets = zip(self._codes(X), self.network_.priors, strict=True)
        return torch.stack([prior.log_posterior(codes).argmax(1) for codes, prior in facets], 1).cpu().numpy()

    @torch.no_grad()
    def inverse_transform(self, Z: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "network_")
        codes = self._tensor(np.asarray(Z, np.float32)).split(list(self.latent), dim=1)
        return self.network_.data.mean(self.network_.decode(codes, [1.0] * len(codes))).cpu().numpy()

    def swap(self, X: ArrayLike, donors: ArrayLike, facet: int) -> np.ndarray:
        """Each row of X, decoded with one facet's code taken from the same row of `donors`."""
        codes = self._codes(X)
        check_range("facet", facet, 0, len(codes) - 1)
        codes[facet] = self._codes(donors)[facet]
        return self.inverse_transform(torch.hstack(codes).cpu().numpy())


@torch.no_grad()
def _encode(network: FacetLadder, X: Tensor) -> list[Tensor]:
    parts = [[mean for mean, _ in network.encode(part)] for part in X.split(4096)]
    return [torch.cat(facet) for facet in zip(*parts, strict=True)]
