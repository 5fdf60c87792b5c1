"""The Gaussian mixture prior over a latent code."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from artstream.numeric.arrays import compact, means


def gaussian(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """An encoder's outputs as a code's mean and log-variance."""
    mean, log_variance = outputs.chunk(2, dim=1)
    return mean, log_variance.clamp(-12, 8)


def draw(mean: Tensor, log_variance: Tensor, generator: torch.Generator) -> Tensor:
    return mean + (log_variance / 2).exp() * torch.randn(mean.shape, generator=generator, device=mean.device)


class MixturePrior(nn.Module):
    """Diagonal components. Logits and log-variances keep it valid, and logarithms keep it exact far from a centre."""

    def __init__(self, means: Tensor, variances: Tensor) -> None:
        super().__init__()
        self.means = nn.Parameter(means)
        self.log_variances = nn.Parameter(variances.log())
        self.logits = nn.Parameter(torch.zeros(len(means), device=means.device))

    @classmethod
    def placed(cls, codes: Tensor, labels: np.ndarray, count: int, overlap: float = 1.0) -> MixturePrior:
        """On the codes of each label, -1 aside, with variances times `overlap`. A small cluster leans on the pool."""
        values, labels = codes.cpu().numpy()[labels >= 0], compact(labels[labels >= 0])
        centres, sizes = means(values, labels), np.bincount(labels)[:, None]
        squares = (values - centres[labels]) ** 2
        pooled = squares.mean(axis=0) + 1e-3 * values.var(axis=0).mean() + 1e-8
        variances = (sizes * means(squares, labels) + 10 * pooled) / (sizes + 10)
        every = np.arange(count) % len(centres)  # identical rows can leave components without any
        return cls(torch.tensor(centres[every]).to(codes), torch.tensor(variances[every] * overlap).to(codes))

    def _cross_entropy(self, mean: Tensor, variance: Tensor | float) -> Tensor:
        """-E[log N(z; m_k, s_k)] for z with this mean and variance: one column per component."""
        log_variances = self.log_variances.clamp(-12, 12)
        precisions = (-log_variances).exp()
        constant = (self.means**2 * precisions + log_variances + math.log(2 * math.pi)).sum(1)
        return ((mean**2 + variance) @ precisions.T + constant) / 2 - mean @ (self.means * precisions).T

    def log_posterior(self, z: Tensor) -> Tensor:
        return (self.logits - self._cross_entropy(z, 0.0)).log_softmax(1)

    def forward(self, mean: Tensor, log_variance: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """Each sample's divergence from the prior, and its cluster probabilities at the drawn code `z`."""
        log_gamma = self.log_posterior(z)
        entropy = (log_variance + 1 + math.log(2 * math.pi)).sum(1, keepdim=True) / 2
        divergences = self._cross_entropy(mean, log_variance.exp()) - entropy
        gamma = log_gamma.exp()
        return (gamma * (divergences + log_gamma - self.logits.log_softmax(0))).sum(1), gamma

    def sampled_divergence(self, mean: Tensor, log_variance: Tensor, z: Tensor) -> Tensor:
        """The same divergence, estimated at `z` alone: log q(z) - log p(z)."""
        own = ((z - mean) ** 2 * (-log_variance).exp() + log_variance + math.log(2 * math.pi)).sum(1) / 2
        return -own - (self.logits.log_softmax(0) - self._cross_entropy(z, 0.0)).logsumexp(1)
