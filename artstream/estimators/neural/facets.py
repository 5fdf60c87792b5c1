"""The network of MFC-VAE: a ladder of codes, each under its own mixture prior. Facet 0 is the shallowest."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from artstream.estimators.neural.likelihood import Likelihood
from artstream.estimators.neural.mixture import MixturePrior, draw, gaussian
from artstream.estimators.neural.training import dense

_SURE = 5.0  # taken off each log-variance: a code that starts as noise is ignored, and then stays noise


class FacetLadder(nn.Module):
    def __init__(
        self, X: Tensor, hidden: Sequence[int], latent: Sequence[int], bernoulli: bool, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.data = Likelihood(X, bernoulli)
        below = [X.shape[1], *hidden[:-1]]
        self.up = nn.ModuleList(dense([a, b], generator) for a, b in zip(below, hidden, strict=True))
        self.heads = nn.ModuleList(dense([h, 2 * z], generator) for h, z in zip(hidden, latent, strict=True))
        self.branches = nn.ModuleList(dense([z, h], generator) for h, z in zip(hidden, latent, strict=True))
        self.down = nn.ModuleList(dense([h, h, b], generator) for h, b in zip(hidden, below, strict=True))
        self.priors: list[MixturePrior] = nn.ModuleList(  # type: ignore[assignment]
            MixturePrior(X.new_zeros(1, z), X.new_ones(1, z)) for z in latent
        )

    def encode(self, x: Tensor) -> list[tuple[Tensor, Tensor]]:
        h, codes = self.data.scaled(x), []
        for layer, head in zip(self.up, self.heads, strict=True):
            h = layer(h).relu()
            mean, log_variance = gaussian(head(h))
            codes.append((mean, log_variance - _SURE))
        return codes

    def decode(self, codes: Sequence[Tensor], fades: Sequence[float]) -> Tensor:
        """The decoder's raw outputs. A facet whose fade is 0 has no effect on them."""
        h = self.down[-1](self.branches[-1](codes[-1]).relu())
        for facet in reversed(range(len(codes) - 1)):
            h = self.down[facet](h.relu() + fades[facet] * self.branches[facet](codes[facet]).relu())
        return h

    def forward(
        self, x: Tensor, fades: Sequence[float], weight: float, noise: float, generator: torch.Generator
    ) -> Tensor:
        """Each sample's loss."""
        posteriors = self.encode(self.data.blur(x, noise, generator))
        codes = [draw(*posterior, generator) for posterior in posteriors]
        loss = weight * self.data.error(x, self.decode(codes, fades))
        for prior, posterior, z, fade in zip(self.priors, posteriors, codes, fades, strict=True):
            loss = loss + fade * prior.sampled_divergence(*posterior, z)
        return loss
