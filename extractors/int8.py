"""A plain vision transformer in 8-bit integers, for x86 processors. See `int8_kernels` for the arithmetic.

Plain dynamic quantisation damages a transformer's features, because a few tokens and channels are far larger than the
rest. Here each group of a token's channels has its own scale, which also keeps a vector independent of its batch.
"""

import math
from typing import Any

import numpy as np
import torch
from numba.core.registry import cpu_target
from torch import Tensor, nn

from extractors import int8_kernels
from extractors.int8_kernels import GELU_ZERO, ZERO, Linears, Network
from extractors.tiles import COLUMNS, GROUP, GROUP_BYTES

_LARGEST = 560  # pixels; the kernel holds a whole attention matrix, which then outgrows the cache


def is_worthwhile(device: torch.device, size: int) -> bool:
    """With AMX, bfloat16 has several times the arithmetic that AVX2 has in bytes."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    has_amx = torch.cpu.get_capabilities().get("amx_tile")
    return device.type == "cpu" and size <= _LARGEST and "+avx2" in features and not has_amx


class Int8ViT:
    """Takes over `model`, which must pass `vit.is_plain`. Threads may call it at once, each with one picture."""

    def __init__(self, model: Any, mean: Tensor, std: Tensor, size: int) -> None:
        blocks, convolution, final = model.blocks, model.patch_embed.proj, model.norm
        _even_out_all(model, _calibration_pictures(size))
        self._side, self._gain, self._bias = convolution.kernel_size[0], final.weight.numpy(), final.bias.numpy()
        patch = (convolution.weight.permute(0, 2, 3, 1) / std).flatten(1)
        start = model._pos_embed(model.patch_embed((-mean / std)[None, :, None, None].expand(1, 3, size, size)))[0]
        width, heads = len(patch), blocks[0].attn.num_heads
        sharpness = torch.ones(3 * width)
        sharpness[:width] = math.log2(math.e) * blocks[0].attn.scale
        self._network = Network(
            patch.unflatten(0, (-1, COLUMNS)).transpose(1, 2).contiguous().numpy(),
            start.contiguous().numpy(),
            np.array([[[norm.weight.numpy(), norm.bias.numpy()] for norm in (b.norm1, b.norm2)] for b in blocks]),
            _pack([(b.attn.qkv, sharpness) for b in blocks], ZERO),
            _pack([(b.attn.proj, b.ls1(torch.ones(width))) for b in blocks], ZERO),
            _pack([(b.mlp.fc1, torch.ones(1)) for b in blocks], ZERO),
            _pack([(b.mlp.fc2, b.ls2(torch.ones(width))) for b in blocks], GELU_ZERO),
            heads,
            final.eps,
        )

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        side, across = self._side, len(pixels) // self._side
        grid = pixels[: across * side, : across * side].reshape(across, side, across, -1)
        token = int8_kernels.class_token(self._network, grid.swapaxes(1, 2).copy().reshape(across**2, -1))
        return (token - token.mean()) / np.sqrt(token.var() + self._network.epsilon) * self._gain + self._bias


def _pack(layers: list[tuple[nn.Linear, Tensor]], zero: int) -> Linears:
    """Each layer comes with a factor for its outputs."""
    outputs, inputs = layers[0][0].weight.shape
    shape = len(layers), outputs // COLUMNS, inputs // GROUP, GROUP_BYTES
    panels = torch.empty(shape, dtype=torch.int8).numpy()  # torch aligns to cache lines, and NumPy does not
    packed = Linears(panels, *np.empty((2, len(layers), outputs), np.float32))
    for block, (linear, factor) in enumerate(layers):
        int8_kernels.pack(linear.weight.numpy(), zero, panels[block], packed.steps[block])
        packed.steps[block] *= factor.numpy()
        packed.biases[block] = (linear.bias * factor).numpy()
    return packed


def _even_out_all(model: Any, pictures: Tensor) -> None:
    pairs = [pair for b in model.blocks for pair in ((b.norm1, b.attn.qkv), (b.norm2, b.mlp.fc1))]
    samples: dict[nn.Module, Tensor] = {}
    hooks = [norm.register_forward_hook(lambda norm, _, out: samples.update({norm: out})) for norm, _ in pairs]
    model(pictures)
    for hook, (norm, linear) in zip(hooks, pairs, strict=True):
        hook.remove()
        _even_out(norm, linear, samples[norm])


def _even_out(norm: nn.LayerNorm, linear: nn.Linear, sample: Tensor) -> None:
    """Centre the channels that pass from `norm` to `linear`, and move half of their spread into the weights.

    The pair computes the same function afterwards. `sample` holds typical outputs of `norm`.
    """
    centre, spread = sample.mean((0, 1)), sample.std((0, 1))
    ranges = ((spread + 0.1 * spread.mean() + 1e-12) / linear.weight.square().mean(0).sqrt().clamp(min=1e-6)).sqrt()
    linear.bias.add_(linear.weight @ centre)
    linear.weight.mul_(ranges)
    norm.bias.sub_(centre).div_(ranges)
    norm.weight.div_(ranges)


def _calibration_pictures(size: int) -> Tensor:
    """Normalised pictures of blotches and edges at several scales, the same on every machine."""
    generator = torch.Generator().manual_seed(0)
    layers = ((2, "bilinear", 0.5), (5, "nearest", 0.5), (13, "bicubic", 0.4), (40, "bilinear", 0.2))
    pictures = torch.zeros(2, 3, size, size)
    for side, mode, strength in layers:
        colour, light = (torch.randn(2, channels, side, side, generator=generator) for channels in (3, 1))
        pictures += strength * nn.functional.interpolate(colour / 2 + light, size, mode=mode)
    return pictures
