"""A frozen timm model that turns decoded pictures into unit vectors."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import timm
import torch

from extractors import int8, vit, weights
from extractors.decode import Framing
from extractors.devices import fall_back, one_thread, pick_device, pick_dtype
from extractors.errors import BackboneError, first_line
from extractors.floating import FloatModel
from extractors.fold import fold_norms
from extractors.pace import Pace
from extractors.spec import BackboneSpec

_QUANTISED = "vit_small_patch14_dinov2"  # the model on which 8 bits were measured to be harmless
_SMALL = 15_000_000  # weights


class Backbone:
    """Loads at once. `spec` is the given spec with every field filled in. `exact` computes in float32 throughout.

    With the device "auto", a GPU that cannot run the model is given up for the CPU, with a logged warning.
    """

    def __init__(self, spec: BackboneSpec | None = None, device: str = "auto", *, exact: bool = False) -> None:
        self.spec, self.device = spec or BackboneSpec(), pick_device(device)
        try:
            self._load(exact)
        except _DeviceFailure as failure:
            if device != "auto":
                raise
            self.device = fall_back(self.device, failure)
            self._load(exact)

    def _load(self, exact: bool) -> None:
        model, self.spec = weights.load(self.spec)
        model.eval().requires_grad_(False)
        size, config = self.spec.size, timm.data.resolve_model_data_config(model)
        assert size is not None
        self.framing = Framing(
            size, min(config["crop_pct"], 1), config["crop_mode"] == "squash", config["interpolation"]
        )
        self.dtype = torch.float32 if exact else pick_dtype(self.device)
        # A second lane on a GPU gets the next batch ready. On a processor, cores do best with a batch each.
        small = sum(values.numel() for values in model.parameters()) < _SMALL
        self.pace = Pace(16 if small else 8, torch.get_num_threads()) if self.device.type == "cpu" else Pace(256, 2)

        mean, std = (255 * torch.tensor(config[key]) for key in ("mean", "std"))
        plain = self.spec.layer is None and vit.is_plain(model)
        self._integers: int8.Int8ViT | None = None
        with self._explained():
            if plain and not exact and self.spec.name.startswith(_QUANTISED) and int8.is_worthwhile(self.device, size):
                self._integers = int8.Int8ViT(model, mean, std, size)
                return
            fold_norms(model, size)
        forward = vit.class_token if plain else partial(_features, layer=self.spec.layer)
        with self._explained(BackboneError if self.device.type == "cpu" else _DeviceFailure):
            self._floats = FloatModel(model, forward, mean, std, self.device, self.dtype)
            if self.device.type != "cpu":  # a missing library or operator shows only when it is called
                self._floats([np.zeros((size, size, 3), np.uint8)])

    def embed(self, pixels: Any, *, in_lane: bool = False) -> np.ndarray:
        """Unit float32 vectors for a sequence of (size, size, 3) uint8 pictures. `in_lane` keeps to this thread."""
        if self._integers is not None:
            with ThreadPoolExecutor(self.pace.lanes) as pool:
                tokens = np.array(list(map(self._integers, pixels) if in_lane else pool.map(self._integers, pixels)))
            return tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
        with self._explained(), one_thread() if in_lane else nullcontext():
            return self._floats(pixels)

    @contextmanager
    def _explained(self, kind: type[BackboneError] = BackboneError) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, AssertionError, AttributeError) as error:
            raise kind(f"Cannot run {self.spec}: {first_line(error)}") from error


class _DeviceFailure(BackboneError):
    """The model cannot be placed or run on a GPU."""


def _features(model: Any, batch: torch.Tensor, layer: int | None) -> torch.Tensor:
    if layer is None:
        return model(batch)
    options = {"norm": True, "stop_early": True, "intermediates_only": True}
    return model.forward_intermediates(batch, indices=[layer], **options)[0].mean((2, 3))
