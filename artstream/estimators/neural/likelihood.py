"""How a network sees its data, and how its reconstruction is scored."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def checked_rows(rows: np.ndarray, decoder: str) -> np.ndarray:
    if decoder not in ("gaussian", "bernoulli"):
        raise ValueError(f"decoder must be 'gaussian' or 'bernoulli', not {decoder!r}")
    if decoder == "bernoulli" and not 0 <= rows.min() <= rows.max() <= 1:
        raise ValueError(f"The Bernoulli decoder takes values in [0, 1], not {rows.min():g} to {rows.max():g}")
    return rows


class Likelihood(nn.Module):
    """Bernoulli or Gaussian. Inputs are centred, and if Gaussian scaled, by statistics of `X` that then stay fixed."""

    centre: Tensor
    scale: Tensor
    spread: Tensor

    def __init__(self, X: Tensor, bernoulli: bool) -> None:
        super().__init__()
        self.bernoulli = bernoulli
        spread = X.var(0, correction=0).mean().sqrt().clamp(min=1e-12)
        self.register_buffer("centre", X.mean(0))
        self.register_buffer("spread", spread)
        self.register_buffer("scale", torch.ones_like(spread) if bernoulli else spread)

    def scaled(self, x: Tensor) -> Tensor:
        return (x - self.centre) / self.scale

    def blur(self, x: Tensor, noise: float, generator: torch.Generator) -> Tensor:
        """Add uniform noise, which is quicker to draw than normal noise, of `noise` standard deviations."""
        reach = noise * 3**0.5
        return x + torch.empty_like(x).uniform_(-reach, reach, generator=generator) * self.spread if noise else x

    def mean(self, outputs: Tensor) -> Tensor:
        """A decoder's outputs as data."""
        return outputs.sigmoid() if self.bernoulli else outputs * self.scale + self.centre

    def error(self, x: Tensor, outputs: Tensor) -> Tensor:
        """Each sample's error, summed over its features."""
        if self.bernoulli:
            return functional.binary_cross_entropy_with_logits(outputs, x, reduction="none").sum(1)
        return (outputs - self.scaled(x)).square().sum(1)
