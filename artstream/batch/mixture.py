"""The Gaussian mixture prior over a latent code."""

import math

import torch
from torch import Tensor, nn


class MixturePrior(nn.Module):
    """Diagonal components. Logits and log-variances keep it valid, and logarithms keep it exact far from a centre."""

    def __init__(self, means: Tensor, variances: Tensor) -> None:
        super().__init__()
        self.means = nn.Parameter(means)
        self.log_variances = nn.Parameter(variances.log())
        self.logits = nn.Parameter(torch.zeros(len(means), device=means.device))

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
