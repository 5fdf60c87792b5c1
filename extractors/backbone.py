"""A frozen timm model that turns decoded pictures into unit vectors."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from huggingface_hub import try_to_load_from_cache

from extractors import int8, vit
from extractors.decode import Framing
from extractors.devices import one_thread, pick_device, pick_dtype
from extractors.embedder import Pace
from extractors.errors import BackboneError
from extractors.fold import fold_norms
from extractors.spec import BackboneSpec

_DINOV2_SIZE = 154
_QUANTISED = "vit_small_patch14_dinov2"  # the model on which 8 bits were measured to be harmless
_HUB_NAMES = ("hf-hub:", "hf_hub:", "local-dir:")
_MAX_SIZE = 2048
_SMALL = 15_000_000  # weights


class Backbone:
    """Loads at once. `spec` is the given spec with every field filled in. `exact` computes in float32 throughout."""

    def __init__(self, spec: BackboneSpec | None = None, device: str = "auto", *, exact: bool = False) -> None:
        spec = spec or BackboneSpec()
        self.device = pick_device(device)
        self.dtype = torch.float32 if exact else pick_dtype(self.device)
        model, size = _load(spec)
        config = timm.data.resolve_model_data_config(model)
        self.framing = Framing(
            size, min(config["crop_pct"], 1), config["crop_mode"] == "squash", config["interpolation"]
        )
        self.spec = replace(spec, size=size, fingerprint=_fingerprint(model))
        if spec.weights and not spec.fingerprint and _fingerprint(_load(spec, seed=1)[0]) != self.spec.fingerprint:
            # timm passes over missing weights without a word, and leaves them random.
            raise BackboneError(f"Cannot load {spec.weights} into {spec.name}: it lacks some of that model's weights.")
        if spec.fingerprint not in (None, self.spec.fingerprint):
            raise BackboneError(
                f"The weights of {spec} (hash {self.spec.fingerprint}) are not those that made the stored vectors "
                f"(hash {spec.fingerprint}); restore them, or start a new state."
            )
        self._mean, self._std = (255 * torch.tensor(config[key], device=self.device) for key in ("mean", "std"))
        model.eval().requires_grad_(False)
        plain = spec.layer is None and vit.is_plain(model)
        self._integers: int8.Int8ViT | None = None
        with self._explained():
            if plain and not exact and spec.name.startswith(_QUANTISED) and int8.is_worthwhile(self.device, size):
                self._integers = int8.Int8ViT(model, self._mean, self._std, size)
            else:
                fold_norms(model, size)
                model.to(self.device, self.dtype, memory_format=torch.channels_last)
                self._model = partial(vit.class_token, model) if plain else partial(_features, model, spec.layer)
        # A second lane on a GPU gets the next batch ready. On a processor, cores do best with a batch each.
        small = sum(values.numel() for values in model.parameters()) < _SMALL
        cores = torch.get_num_threads()
        self.pace = Pace(16 if small else 8, cores) if self.device.type == "cpu" else Pace(256, 2)

    def embed(self, pixels: Any, *, in_lane: bool = False) -> np.ndarray:
        """Unit float32 vectors for a sequence of (size, size, 3) uint8 pictures. `in_lane` keeps to this thread."""
        if self._integers is not None:
            with ThreadPoolExecutor(self.pace.lanes) as pool:
                tokens = np.array(list(map(self._integers, pixels) if in_lane else pool.map(self._integers, pixels)))
            return tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
        shape = (len(pixels), *pixels[0].shape)
        with self._explained(), one_thread() if in_lane else nullcontext(), torch.inference_mode():
            staged = torch.empty(shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
            np.stack(pixels, out=staged.numpy())
            batch = staged.to(self.device, non_blocking=self.device.type == "cuda").flatten(2).float()
            batch = batch.sub_(self._mean.repeat(shape[2])).div_(self._std.repeat(shape[2])).view(shape)
            features = self._model(batch.permute(0, 3, 1, 2).to(self.dtype))
            return torch.nn.functional.normalize(features.float()).cpu().numpy()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, AssertionError, AttributeError) as error:
            raise BackboneError(f"Cannot run {self.spec}: {_first_line(error)}") from error


def _features(model: Any, layer: int | None, batch: torch.Tensor) -> torch.Tensor:
    if layer is None:
        return model(batch)
    options = {"norm": True, "stop_early": True, "intermediates_only": True}
    return model.forward_intermediates(batch, indices=[layer], **options)[0].mean((2, 3))


def _load(spec: BackboneSpec, seed: int = 0) -> tuple[Any, int]:
    hub_name = spec.name.startswith(_HUB_NAMES)
    if not hub_name and not timm.is_model(spec.name):
        raise BackboneError(f"timm has no model called {spec.name!r}; timm.list_models() gives the names.")
    if spec.weights is not None and not os.path.isfile(spec.weights):
        raise BackboneError(f"The weights file {spec.weights} does not exist.")
    size = spec.size if spec.size is not None else (_DINOV2_SIZE if "dinov2" in spec.name else None)
    if size is not None and not 8 <= size <= _MAX_SIZE:
        raise BackboneError(f"The picture size must be from 8 to {_MAX_SIZE} pixels, not {size}.")
    try:
        config = None if hub_name else timm.models.get_pretrained_cfg(spec.name)
        file = weights_file(spec)
        overlay = {"file": file, "custom_load": False} if file else None
        options: dict[str, Any] = {"pretrained": True, "num_classes": 0, "pretrained_cfg_overlay": overlay}
        with torch.random.fork_rng(devices=[]):  # initialising layers must not disturb the host's random numbers
            torch.default_generator.manual_seed(seed)
            if config is None:
                described: Any = timm.create_model(spec.name)
                config = timm.models.PretrainedCfg(**described.pretrained_cfg)
            if size is not None and config.fixed_input_size:
                options["img_size"] = size
            if spec.name.startswith(_QUANTISED) and not spec.weights:
                options["weight_init"] = "skip"  # a tenth of a second, on values that are then replaced
            return timm.create_model(spec.name, **options), size or config.input_size[-1]
    except Exception as error:  # the hub, safetensors and torch each raise their own kinds
        if spec.weights:
            raise BackboneError(f"Cannot load {spec.weights} into {spec.name}: {_first_line(error)}") from error
        raise BackboneError(
            f"Cannot get the weights of {spec.name} ({_first_line(error)}): run once with access to huggingface.co, "
            "or give a local file with --weights."
        ) from error


def weights_file(spec: BackboneSpec) -> str | None:
    """Cached weights are used without asking the hub, which is quicker and keeps them from changing."""
    config = None if spec.name.startswith(_HUB_NAMES) else timm.models.get_pretrained_cfg(spec.name)
    path = spec.weights or (
        config and config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    )
    return path if isinstance(path, str) else None


def _fingerprint(model: torch.nn.Module) -> str:
    """Position embeddings are left out: resampling them may round differently on another machine."""
    digest = hashlib.sha256()
    for name, values in model.named_parameters():
        if "pos" not in name:
            digest.update(values.detach().flatten()[::61].numpy().tobytes())
    return digest.hexdigest()[:16]


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:160].rstrip(".")
