"""The network of VaDE and DC-GMM: a variational autoencoder under a mixture prior."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from artstream.estimators.neural.likelihood import Likelihood
from artstream.estimators.neural.mixture import MixturePrior, draw, gaussian
from artstream.estimators.neural.training import dense

_INSISTENCE = 30.0


class Autoencoder(nn.Module):
    prior: MixturePrior

    def __init__(self, X: Tensor, hidden: list[int], latent: int, bernoulli: bool, generator: torch.Generator) -> None:
        super().__init__()
        self.data = Likelihood(X, bernoulli)
        self.encoder = dense([X.shape[1], *hidden, 2 * latent], generator)
        self.decoder = dense([latent, *reversed(hidden), X.shape[1]], generator)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return gaussian(self.encoder(self.data.scaled(x)))

    def decode(self, z: Tensor) -> Tensor:
        return self.data.mean(self.decoder(z))

    def reconstruction(self, x: Tensor, z: Tensor) -> Tensor:
        return self.data.error(x, self.decoder(z))

    def forward(
        self, x: Tensor, weight: float, noise: float, generator: torch.Generator, labels: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each sample's loss, and its cluster probabilities. With `labels`, it is also pulled into that component."""
        mean, log_variance = self.encode(self.data.blur(x, noise, generator))
        z = draw(mean, log_variance, generator)
        divergence, gamma = self.prior(mean, log_variance, z)
        if labels is not None:
            divergence = divergence + _INSISTENCE * functional.nll_loss(
                self.prior.log_posterior(z), labels, reduction="none"
            )
        return weight * self.reconstruction(x, z) + divergence, gamma

    @torch.no_grad()
    def standardise(self, codes: Tensor, within: Tensor) -> None:
        """After pretraining, turn and scale the code so that clusters, of covariance `within`, are round.

        The prior then starts where Adam's steps are the right size, and the untrained variance head at a tenth of it.
        """
        last, first, latent = self.encoder[-1], self.decoder[0], codes.shape[1]
        assert isinstance(last, nn.Linear) and isinstance(first, nn.Linear)
        variances, axes = (part.to(codes) for part in torch.linalg.eigh(within.cpu().double()))
        centre, deviations = codes.mean(0), variances.sqrt()
        first.bias.add_(first.weight @ centre)
        first.weight.copy_(first.weight @ (axes * deviations))
        last.weight[:latent] = (axes / deviations).T @ last.weight[:latent]
        last.bias[:latent] = (last.bias[:latent] - centre) @ (axes / deviations)
        last.weight[latent:], last.bias[latent:] = 0, -2.3
