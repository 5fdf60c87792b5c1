"""Finding a timm model's files, loading them, and making sure that they are the weights that were asked for.

Files in the Hugging Face cache are used without asking the hub, which is quicker and keeps them from changing.
"""

import hashlib
import json
import logging
import os
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import timm
import torch
from huggingface_hub import constants, try_to_load_from_cache

from extractors.errors import BackboneError, first_line
from extractors.spec import DEFAULT_NAME, BackboneSpec

_DINOV2_SIZE = 154  # pixels a side; 168 is slower and no more accurate
_MIN_SIZE, _MAX_SIZE = 8, 2048
_FINGERPRINT_STRIDE = 61  # every so many values of each tensor are hashed
_HUB_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that timm tries them
_LONGEST_HUB_WAIT = 24 * 60 * 60  # seconds; the hub's HTTP client overflows on a timeout past 2**31 milliseconds

logger = logging.getLogger(__name__)


class ModelFiles(NamedTuple):
    """What timm is given: a model's `name`, and a file of `weights` or None to let timm fetch the published ones."""

    name: str
    weights: str | None


def load(spec: BackboneSpec) -> tuple[Any, BackboneSpec]:
    """The model in float32 on the CPU, without a classifier, and `spec` with its size and fingerprint filled in."""
    _check(spec)
    try:
        return _load_verified(spec)
    except BackboneError as error:
        # The fingerprint says which weights made a state's vectors. Beside a hub name it may be of the published ones.
        if not (spec.weights and spec.fingerprint and timm.models.parse_model_name(spec.name)[0]):
            raise
        try:
            published = _load_verified(replace(spec, weights=None))
        except BackboneError:
            raise error from error.__cause__
        logger.warning("The stored vectors come from the published weights, so %s is not used.", spec.weights)
        return published


def locate(spec: BackboneSpec) -> ModelFiles:
    """Where the model's files are on this machine, as far as they are here."""
    source, identifier = timm.models.parse_model_name(spec.name)
    if source is None:
        config = timm.models.get_pretrained_cfg(spec.name)
        published = config and config.hf_hub_id and _cached_weights(config.hf_hub_id, config.hf_hub_filename)
        return ModelFiles(spec.name, spec.weights or published or None)
    if source == "hf-hub" and (config_file := _cached(identifier, "config.json")):
        described = json.loads(Path(config_file).read_bytes())
        filename = described.get("pretrained_cfg", described).get("hf_hub_filename")
        if weights := spec.weights or _cached_weights(identifier, filename):
            return ModelFiles(f"local-dir:{Path(config_file).parent}", weights)
    return ModelFiles(spec.name, spec.weights)


def hub_settings() -> AbstractContextManager[object]:
    """While held, the hub reports no usage, and a timeout of years, set to mean "never", is one that it can wait for.

    The hub reads its environment variables on import, so its constants are changed, and then restored for the host.
    """
    return patch.multiple(
        constants,
        HF_HUB_DISABLE_TELEMETRY=True,
        HF_HUB_ETAG_TIMEOUT=min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_HUB_WAIT),
        HF_HUB_DOWNLOAD_TIMEOUT=min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_HUB_WAIT),
    )


def _cached_weights(repository: str, filename: str | None) -> str | None:
    """`filename` is the one that the model's configuration names, if any. Arrays in JAX's layout are left to timm."""
    if filename is None:
        names: tuple[str, ...] = _HUB_WEIGHTS
    elif filename.endswith(".npz"):
        return None
    else:
        names = (filename.replace("pytorch_model.bin", "model.safetensors"), filename)
    return next(filter(None, (_cached(repository, name) for name in names)), None)


def _cached(repository: str, filename: str) -> str | None:
    """`repository` is OWNER/NAME or OWNER/NAME@REVISION."""
    name, _, revision = repository.partition("@")
    path = try_to_load_from_cache(name, filename, revision=revision or None)
    return path if isinstance(path, str) else None


def _check(spec: BackboneSpec) -> None:
    try:
        source, _ = timm.models.parse_model_name(spec.name)
    except ValueError as error:
        raise BackboneError(str(error)) from None
    if source is None and not timm.is_model(spec.name):
        raise BackboneError(f"timm has no model called {spec.name!r}; timm.list_models() gives the names.")
    if spec.weights is not None and not os.path.isfile(spec.weights):
        raise BackboneError(f"The weights file {spec.weights} does not exist.")
    if spec.size is not None and not _MIN_SIZE <= spec.size <= _MAX_SIZE:
        raise BackboneError(f"The picture size must be from {_MIN_SIZE} to {_MAX_SIZE} pixels, not {spec.size}.")


def _load_verified(spec: BackboneSpec) -> tuple[Any, BackboneSpec]:
    model, size = _create(spec, seed=0)
    fingerprint = _fingerprint(model)
    # timm passes over missing weights without a word, and leaves them random.
    if spec.weights and not spec.fingerprint and _fingerprint(_create(spec, seed=1)[0]) != fingerprint:
        raise BackboneError(f"Cannot load {spec.weights} into {spec.name}: it lacks some of that model's weights.")
    if spec.fingerprint not in (None, fingerprint):
        raise BackboneError(
            f"The weights of {spec} (hash {fingerprint}) are not those that made the stored vectors "
            f"(hash {spec.fingerprint}); restore them, or start a new state."
        )
    return model, replace(spec, size=size, fingerprint=fingerprint)


def _create(spec: BackboneSpec, seed: int) -> tuple[Any, int]:
    """The model and its picture size. `seed` sets the values of any layer that the weights leave out."""
    size = spec.size or (_DINOV2_SIZE if "dinov2" in spec.name else None)
    try:
        with (
            hub_settings(),
            torch.random.fork_rng(devices=[]),  # initialising layers must not disturb the host's random numbers
        ):
            torch.default_generator.manual_seed(seed)
            name, weights = locate(spec)
            config = timm.models.resolve_model_input_args(name)["pretrained_cfg"]
            options: dict[str, Any] = {"pretrained": True, "num_classes": 0}
            if weights:  # timm looks at "file" only where the name gives no "source"
                options["pretrained_cfg_overlay"] = {"file": weights, "source": ""}
            if size is not None and config["fixed_input_size"]:
                options["img_size"] = size
            if spec.name == DEFAULT_NAME and not spec.weights:
                options["weight_init"] = "skip"  # a tenth of a second, on values that are then replaced
            return timm.create_model(name, **options), size or config["input_size"][-1]
    except Exception as error:  # the hub, safetensors and torch each raise their own kinds
        if spec.weights:
            raise BackboneError(f"Cannot load {spec.weights} into {spec.name}: {first_line(error)}") from error
        raise BackboneError(
            f"Cannot get the weights of {spec.name} ({first_line(error)}): run once with access to huggingface.co, "
            "or give a local file with --weights."
        ) from error


def _fingerprint(model: torch.nn.Module) -> str:
    """Position embeddings are left out: resampling them may round differently on another machine."""
    digest = hashlib.sha256()
    for name, values in model.named_parameters():
        if "pos" not in name:
            digest.update(values.detach().flatten()[::_FINGERPRINT_STRIDE].numpy().tobytes())
    return digest.hexdigest()[:16]
