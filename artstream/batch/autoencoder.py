"""The network of VaDE and DC-GMM: a variational autoencoder under a mixture prior."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from artstream.batch.mixture import MixturePrior
from artstream.batch.training import dense

_INSISTENCE = 30.0


class Autoencoder(nn.Module):
    """With a Gaussian decoder, inputs are centred and scaled by the statistics of `X`, which then stay fixed."""

    prior: MixturePrior
    centre: Tensor
    scale: Tensor
    spread: Tensor

    def __init__(self, X: Tensor, hidden: list[int], latent: int, bernoulli: bool, generator: torch.Generator) -> None:
        super().__init__()
        self.bernoulli = bernoulli
        self.encoder = dense([X.shape[1], *hidden, 2 * latent], generator)
        self.decoder = dense([latent, *reversed(hidden), X.shape[1]], generator)
        spread = X.var(0, correction=0).mean().sqrt().clamp(min=1e-12)
        self.register_buffer("centre", X.mean(0))
        self.register_buffer("spread", spread)
        self.register_buffer("scale", torch.ones_like(spread) if bernoulli else spread)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.encoder((x - self.centre) / self.scale).chunk(2, dim=1)
        return mean, log_variance.clamp(-12, 8)

    def blur(self, x: Tensor, noise: float, generator: torch.Generator) -> Tensor:
        """Add uniform noise, which is quicker to draw than normal noise, of `noise` standard deviations."""
        reach = noise * 3**0.5
        return x + torch.empty_like(x).uniform_(-reach, reach, generator=generator) * self.spread if noise else x

    def decode(self, z: Tensor) -> Tensor:
        return self.decoder(z).sigmoid() if self.bernoulli else self.decoder(z) * self.scale + self.centre

    def reconstruction(self, x: Tensor, z: Tensor) -> Tensor:
        """Each sample's error, summed over its features."""
        if self.bernoulli:
            return functional.binary_cross_entropy_with_logits(self.decoder(z), x, reduction="none").sum(1)
        return (self.decoder(z) - (x - self.centre) / self.scale).square().sum(1)

    def forward(
        self, x: Tensor, weight: float, noise: float, generator: torch.Generator, labels: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Each sample's loss, and its cluster probabilities. With `labels`, it is also pulled into that component."""
        mean, log_variance = self.encode(self.blur(x, noise, generator))
        z = mean + (log_variance / 2).exp() * torch.randn(mean.shape, generator=generator, device=mean.device)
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
