"""VaDE, as a scikit-learn estimator."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.mixture import GaussianMixture
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from artstream.estimators.neural.autoencoder import Autoencoder
from artstream.estimators.neural.likelihood import checked_rows
from artstream.estimators.neural.mixture import MixturePrior
from artstream.estimators.neural.training import NeuralClusterer, train
from artstream.grouping.proposal import sample_labels
from artstream.numeric.arrays import compact, means
from artstream.numeric.validation import as_matrix, check_enough, check_range, unfit


class VaDE(NeuralClusterer):
    """Variational deep embedding (Jiang et al., 2017): an autoencoder whose code follows a Gaussian mixture.

    A plain autoencoder is pretrained, a mixture is placed on its codes, and both then train together. The mixture
    starts from `init`: "graph" (this package's neighbour-graph clusters), "gmm" (the paper's diagonal mixture), or one
    label per row. `decoder` is "gaussian", or "bernoulli" for data in [0, 1]. The encoder trains on inputs
    with `noise` times the data's standard deviation added. With `warm_start`, `fit` keeps the
    network, and places the mixture again only if `n_clusters` changed or `init` holds labels.

    >>> X = np.random.default_rng(0).normal(size=(200, 8)) + 6 * (np.arange(200) % 2)[:, None]
    >>> labels = VaDE(2, epochs=2, random_state=0).fit_predict(X)
    >>> bool((labels[::2] != labels[1::2]).all())
    True
    """

    network_: Autoencoder
    n_features_in_: int
    _learns_weights = True

    def __init__(
        self,
        n_clusters: int = 10,
        *,
        latent: int = 16,
        hidden: tuple[int, ...] = (256, 256),
        decoder: str = "gaussian",
        reconstruction_weight: float = 1.0,
        noise: float = 0.6,
        init: Any = "graph",
        pretrain_epochs: float = 10,
        epochs: float = 20,
        batch_size: int = 256,
        learning_rate: float = 2e-3,
        warm_start: bool = False,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.latent = latent
        self.hidden = hidden
        self.decoder = decoder
        self.reconstruction_weight = reconstruction_weight
        self.noise = noise
        self.init = init
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.warm_start = warm_start
        self.device = device
        self.random_state = random_state

    @property
    def n_clusters_(self) -> int:
        return len(self.network_.prior.means)

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        if not self.warm_start:
            unfit(self)
        return self.partial_fit(X)

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Train on these rows, carrying on from any earlier training."""
        return self._train(self._begin(X))

    def continuing(self, other: VaDE) -> Self:
        """Take a copy of another fitted model's network, to carry on from with `warm_start`."""
        check_is_fitted(other, "network_")
        self.network_, self.n_features_in_ = deepcopy(other.network_), other.n_features_in_
        return self

    def _begin(self, X: ArrayLike) -> Tensor:
        """Check the settings and the data."""
        self._prepare(("n_clusters", "latent"), ("pretrain_epochs", "reconstruction_weight", "noise"))
        return self._tensor(checked_rows(as_matrix(self, X, learning=True), self.decoder))

    def _train(
        self,
        X: Tensor,
        reward: Callable[[np.ndarray, Tensor], Tensor] | None = None,
        further_batches: Callable[[], list[np.ndarray]] = list,
        overlap: float = 1.0,
    ) -> Self:
        """`reward` is taken off a batch's loss, given its rows and their cluster probabilities.

        `overlap` widens a newly placed mixture's variances.
        """
        generator = self._generator()
        fresh = not hasattr(self, "network_")
        network = self._pretrain(X, generator) if fresh else self.network_.to(X.device)
        labels = None
        if fresh or self.n_clusters != self.n_clusters_ or not isinstance(self.init, str):
            labels = self._initial_labels(network, X)
            if fresh:
                network.standardise(codes := _encode(network, X), _pooled_covariance(codes, labels) * overlap)
            network.prior = MixturePrior.placed(_encode(network, X), labels, self.n_clusters, overlap)
        if not self._learns_weights:
            network.prior.logits.requires_grad_(False).zero_()
        if labels is not None and reward is None and not (isinstance(self.init, str) and self.init == "gmm"):
            self._align(network, X, labels, generator)

        def loss(rows: np.ndarray) -> Tensor:
            losses, gamma = network(X[rows], self.reconstruction_weight, self.noise, generator)
            return losses.mean() if reward is None else losses.mean() - reward(rows, gamma)

        def epoch() -> list[np.ndarray]:
            batches = self._epoch(len(X)) + further_batches()
            return [batches[i] for i in self.random_.permutation(len(batches))]

        self.loss_ = train(network.parameters(), loss, epoch, self.epochs, self.learning_rate)
        self.network_ = network
        self.labels_ = self._log_posterior(_encode(network, X)).argmax(axis=1)
        return self

    def _pretrain(self, X: Tensor, generator: torch.Generator) -> Autoencoder:
        network = Autoencoder(X, list(self.hidden), self.latent, self.decoder == "bernoulli", generator)

        def loss(rows: np.ndarray) -> Tensor:
            return network.reconstruction(
                X[rows], network.encode(network.data.blur(X[rows], self.noise, generator))[0]
            ).mean()

        train(network.parameters(), loss, lambda: self._epoch(len(X)), self.pretrain_epochs, self.learning_rate)
        return network

    def _align(self, network: Autoencoder, X: Tensor, labels: np.ndarray, generator: torch.Generator) -> None:
        """Starting clusters need not be Gaussian in the code. Train briefly until they are, or VaDE would undo them."""
        chosen, targets = np.flatnonzero(labels >= 0), torch.tensor(labels, device=X.device)

        def loss(batch: np.ndarray) -> Tensor:
            rows = chosen[batch]
            return network(X[rows], self.reconstruction_weight, self.noise, generator, targets[rows])[0].mean()

        epochs = self.pretrain_epochs / 4 * len(X) / len(chosen)
        train(network.parameters(), loss, lambda: self._epoch(len(chosen)), epochs, self.learning_rate)

    def _initial_labels(self, network: Autoencoder, X: Tensor) -> np.ndarray:
        """One label per row, or -1 for a row that takes no part."""
        check_enough(len(X), self.n_clusters)
        if not isinstance(self.init, str):
            if np.shape(self.init) != (len(X),) or len(np.unique(self.init)) != self.n_clusters:
                raise ValueError(f"init needs one label for each of {len(X)} rows, of {self.n_clusters} kinds")
            return compact(np.asarray(self.init))
        if self.init not in ("graph", "gmm"):
            raise ValueError(f"init must be 'graph', 'gmm' or an array of labels, not {self.init!r}")
        codes = _encode(network, X).cpu().numpy()
        if self.init == "graph" or self.n_clusters in (1, len(X)):
            return sample_labels(codes, self.n_clusters, self.random_)
        seed = int(self.random_.integers(2**31))
        return GaussianMixture(self.n_clusters, covariance_type="diag", n_init=3, random_state=seed).fit_predict(codes)

    def _log_posterior(self, codes: Tensor) -> np.ndarray:
        with torch.no_grad():
            return self.network_.prior.log_posterior(codes).cpu().numpy()

    def _codes(self, X: ArrayLike) -> Tensor:
        check_is_fitted(self, "network_")
        return _encode(self.network_, torch.tensor(as_matrix(self, X), device=self.network_.data.centre.device))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The latent code of each row."""
        return self._codes(X).cpu().numpy()

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return np.exp(self._log_posterior(self._codes(X)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._log_posterior(self._codes(X)).argmax(axis=1)

    def inverse_transform(self, Z: ArrayLike) -> np.ndarray:
        """Decode latent codes."""
        check_is_fitted(self, "network_")
        with torch.no_grad():
            return self.network_.decode(torch.tensor(np.asarray(Z)).to(self.network_.data.centre)).cpu().numpy()

    def _component(self, cluster: int) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self, "network_")
        check_range("cluster", cluster, 0, self.n_clusters_ - 1)
        prior = self.network_.prior
        return prior.means[cluster].detach().cpu().numpy(), (
            prior.log_variances[cluster] / 2
        ).exp().detach().cpu().numpy()

    def sample(self, cluster: int, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """New rows from one cluster. Of eight times as many draws, those that it surely owns come first."""
        centre, deviation = self._component(cluster)
        codes = centre + deviation * check_random_state(random_state).standard_normal((8 * n_samples, len(centre)))
        doubt = -np.minimum(
            self._log_posterior(torch.tensor(codes).to(self.network_.data.centre))[:, cluster], np.log(0.999)
        )
        return self.inverse_transform(codes[np.argsort(doubt, kind="stable")[:n_samples]])

    def interpolate(self, start: int, end: int, steps: int = 8) -> np.ndarray:
        """Decoded points on the line from one cluster's centre to another's."""
        return self.inverse_transform(np.linspace(self._component(start)[0], self._component(end)[0], steps))


@torch.no_grad()
def _encode(network: Autoencoder, X: Tensor) -> Tensor:
    return torch.cat([network.encode(part)[0] for part in X.split(4096)])


def _pooled_covariance(codes: Tensor, labels: np.ndarray) -> Tensor:
    values, labels = codes.cpu().numpy()[labels >= 0], compact(labels[labels >= 0])
    residuals = values - means(values, labels)[labels]
    floor = (1e-3 * values.var(axis=0).mean() + 1e-8) * np.eye(values.shape[1])
    return torch.tensor(residuals.T @ residuals / len(values) + floor).to(codes)
