"""The training loop and layers that the neural models share. None of it touches torch's global random numbers."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise

import numpy as np
import torch
from torch import Tensor, nn


def dense(widths: list[int], generator: torch.Generator) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layer = nn.Linear(before, after, device="meta").to_empty(device=generator.device)
        nn.init.xavier_uniform_(layer.weight, generator=generator)
        nn.init.zeros_(layer.bias)
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def shuffled(count: int, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One epoch's batches of row numbers."""
    return np.array_split(random.permutation(count), max(1, count // size))


def train(
    parameters: Iterable[nn.Parameter],
    loss: Callable[[np.ndarray], Tensor],
    epoch: Callable[[], list[np.ndarray]],
    epochs: float,
    rate: float,
) -> float:
    """Run Adam over the batches that `epoch` gives, with the rate falling to a tenth. Returns the late mean loss."""

    def batches() -> Iterator[np.ndarray]:
        yield from first
        while True:
            yield from epoch()

    first = epoch()
    steps = round(epochs * len(first))
    parameters = [parameter for parameter in parameters if parameter.requires_grad]
    optimiser = torch.optim.Adam(parameters, lr=rate, eps=1e-4, fused=True)
    losses = []
    with torch.enable_grad():
        for step, batch in enumerate(islice(batches(), steps)):
            optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 10, 0.1 + 1.8 * (1 - step / steps))
            optimiser.zero_grad()
            value = loss(batch)
            value.backward()
            optimiser.step()
            losses.append(value.detach())
    late = float(torch.stack(losses[-len(first) :]).mean()) if losses else 0.0
    if not np.isfinite(late):
        raise FloatingPointError("Training diverged: the loss is not finite. Try a lower learning_rate.")
    return late
