"""A torch model run in floating point on one device, within the device's memory and the range of float16."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from extractors.devices import CPU, exclusive, is_out_of_memory

type Forward = Callable[[nn.Module, Tensor], Tensor]
"""From a model and normalised pictures (n, 3, size, size) to features (n, width)."""

logger = logging.getLogger(__name__)


class FloatModel:
    """Turns (size, size, 3) uint8 pictures into unit float32 vectors. Threads may call it at once.

    `model` is in float32 on the CPU, and is taken over. `mean` and `std` are per channel, on the scale of 0 to 255.
    A batch that does not fit in the device's memory is halved, and later batches keep to that size. A picture whose
    activations overflow float16 is computed again in float32.
    """

    def __init__(
        self, model: nn.Module, forward: Forward, mean: Tensor, std: Tensor, device: torch.device, dtype: torch.dtype
    ) -> None:
        self._forward, self._device, self._dtype = forward, device, dtype
        self._largest_batch: int | None = None
        self._normalisation = mean, std
        self._float32_model = model if dtype == torch.float16 else None  # rounded weights would not do for it
        with exclusive(device):
            placed = deepcopy(model) if dtype == torch.float16 else model
            self._model = placed.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._mean, self._std = mean.to(device), std.to(device)

    def __call__(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        vectors = self._in_batches_that_fit(pictures)
        overflowed = np.flatnonzero(~np.isfinite(vectors).all(axis=1))
        if len(overflowed) and self._float32_model is not None:
            vectors[overflowed] = self._in_float32([pictures[row] for row in overflowed.tolist()])
        return vectors

    @cached_property
    def _in_float32(self) -> FloatModel:
        """The same model in float32: on the device if it has room for a second copy, and else on the CPU."""
        assert self._float32_model is not None
        inputs = self._forward, *self._normalisation
        with suppress(RuntimeError):
            return FloatModel(deepcopy(self._float32_model), *inputs, self._device, torch.float32)
        return FloatModel(self._float32_model, *inputs, CPU, torch.float32)

    def _in_batches_that_fit(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        parts, done = [], 0
        while done < len(pictures):
            batch = pictures[done : done + (self._largest_batch or len(pictures))]
            try:
                parts.append(self._embed(batch))
                done += len(batch)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self._largest_batch = len(batch) // 2
                logger.warning("%s is out of memory; going on in batches of %d.", self._device, self._largest_batch)
        return np.concatenate(parts)

    def _embed(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        shape, on_cuda = (len(pictures), *pictures[0].shape), self._device.type == "cuda"
        with torch.inference_mode():
            staged = torch.empty(shape, dtype=torch.uint8, pin_memory=on_cuda)
            np.stack(pictures, out=staged.numpy())
            with exclusive(self._device):
                rows = staged.to(self._device, non_blocking=on_cuda).flatten(2).float()  # long rows vectorise better
                batch = rows.sub_(self._mean.repeat(shape[2])).div_(self._std.repeat(shape[2])).view(shape)
                features = self._forward(self._model, batch.permute(0, 3, 1, 2).to(self._dtype))
                return nn.functional.normalize(features.float()).cpu().numpy()
