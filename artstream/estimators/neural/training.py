"""What the neural models share. None of it touches torch's global random numbers."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice, pairwise
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin
from torch import Tensor, nn

from artstream.numeric.validation import check_count, check_range, seeded
from extractors.devices import pick_device

_device = cache(pick_device)  # asked for every batch; a fallback to the CPU is tried and reported once


class NeuralClusterer(ClusterMixin, TransformerMixin, BaseEstimator):
    """Settings, random numbers and batches. Epochs have a least length, so that small data is trained too."""

    batch_size: int
    device: str
    random_state: Any
    _least_batches = 10

    def _prepare(self, counts: tuple[str, ...], amounts: tuple[str, ...]) -> None:
        """Check the settings named, beside those that all have, and seed a first round of training."""
        for name in (*counts, "batch_size"):
            check_count(name, getattr(self, name))
        for name in (*amounts, "epochs", "learning_rate"):
            check_range(name, getattr(self, name), 0)
        if not hasattr(self, "random_"):
            self.random_ = seeded(self.random_state)

    def _tensor(self, rows: np.ndarray) -> Tensor:
        return torch.tensor(rows, device=_device(self.device))

    def _generator(self) -> torch.Generator:
        return torch.Generator(_device(self.device)).manual_seed(int(self.random_.integers(2**31)))

    def _epoch(self, count: int) -> list[np.ndarray]:
        batches = max(1, count // self.batch_size)
        orders = [self.random_.permutation(count) for _ in range(-(-self._least_batches // batches))]
        return [batch for order in orders for batch in np.array_split(order, batches)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def dense(widths: list[int], generator: torch.Generator, *, normed: bool = False) -> nn.Sequential:
    """Linear layers with ReLU between them, after a batch norm if `normed`."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layer = nn.Linear(before, after, device="meta").to_empty(device=generator.device)
        nn.init.xavier_uniform_(layer.weight, generator=generator)
        nn.init.zeros_(layer.bias)
        layers += [layer, *[nn.BatchNorm1d(after, device=generator.device)] * normed, nn.ReLU()]
    return nn.Sequential(*layers[: -1 - normed])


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
