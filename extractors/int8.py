"""Linear layers in 8-bit integers, for x86 processors without fast bfloat16.

Plain dynamic quantisation damages a transformer's features, because a few tokens are far larger than the rest. Here
each token has its own scale, which also keeps a vector independent of its batch.
"""

import torch
from torch import Tensor, nn

# AVX2 adds pairs of byte products in 16 bits. That never saturates with weights up to 63, and often does up to 127;
# the error of rounding and saturation together is least in between.
_WEIGHT_LEVELS = 100
_GELU_FLOOR = -0.17


def is_worthwhile(device: torch.device, dtype: torch.dtype) -> bool:
    fast = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and dtype == torch.float32 and fast


def even_out(norm: nn.LayerNorm, linear: nn.Linear, sample: Tensor) -> None:
    """Centre the channels that pass from `norm` to `linear`, and move half of their spread into the weights.

    The pair computes the same function afterwards. `sample` holds typical outputs of `norm`.
    """
    centre, spread = sample.mean((0, 1)), sample.std((0, 1))
    ranges = ((spread + 0.1 * spread.mean() + 1e-12) / linear.weight.square().mean(0).sqrt().clamp(min=1e-6)).sqrt()
    linear.bias.add_(linear.weight @ centre)
    linear.weight.mul_(ranges)
    norm.bias.sub_(centre).div_(ranges)
    norm.weight.div_(ranges)


def calibration_pictures(size: int) -> Tensor:
    """Normalised pictures of blotches and edges at several scales, the same on every machine."""
    generator = torch.Generator().manual_seed(0)
    layers = ((2, "bilinear", 0.5), (5, "nearest", 0.5), (13, "bicubic", 0.4), (40, "bilinear", 0.2))
    pictures = torch.zeros(2, 3, size, size)
    for side, mode, strength in layers:
        colour, light = (torch.randn(2, channels, side, side, generator=generator) for channels in (3, 1))
        pictures += strength * nn.functional.interpolate(colour / 2 + light, size, mode=mode)
    return pictures


class Int8Linear:
    """With `after_gelu`, inputs are known to be nearly non-negative, which doubles their resolution."""

    def __init__(self, linear: nn.Linear, *, after_gelu: bool = False) -> None:
        weight, bias, self._after_gelu = linear.weight, linear.bias, after_gelu
        self._steps = weight.abs().amax(1).clamp(min=1e-12) / _WEIGHT_LEVELS
        codes = (weight / self._steps[:, None]).round_()
        self._bias = bias + after_gelu * _GELU_FLOOR * codes.sum(1) * self._steps
        self._packed = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8), None)
        self._no_offsets = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor) -> Tensor:
        """Overwrites `x`."""
        rows = x.flatten(0, -2)
        top = rows.amax(1, keepdim=True)
        if self._after_gelu:
            step = (top - _GELU_FLOOR).clamp_(min=1e-6) / 255
            zero, shift = 0, 0.5 - _GELU_FLOOR / step
        else:
            step = torch.maximum(top, -rows.amin(1, keepdim=True)).clamp_(min=1e-12) / 127
            zero, shift = 128, torch.tensor(128.5)
        codes = rows.mul_(1 / step).add_(shift).to(torch.int16).to(torch.uint8)
        arguments: tuple[object, ...] = (
            self._packed,
            self._steps,
            self._no_offsets,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        out = torch.ops.onednn.qlinear_pointwise(codes, 1.0, zero, *arguments)
        return out.mul_(step).add_(self._bias).unflatten(0, x.shape[:-1])
