"""A leaner pass through a plain timm vision transformer whose output is its class token."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from timm.layers import Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from extractors.int8 import Int8Linear, even_out

_FLOAT_BLOCKS = 2  # the first blocks' wide activations are too uneven for 8 bits


def is_plain(model: Any) -> bool:
    """Whether `ClassToken` computes the same function as this model."""

    def plain_block(block: Any) -> bool:
        if type(block) is not Block or type(block.mlp) is not Mlp or type(block.mlp.act).__name__ != "GELU":
            return False
        unused = (block.attn.q_norm, block.attn.k_norm, getattr(block.attn, "norm", nn.Identity()), block.mlp.norm)
        return type(block.attn).__name__ == "Attention" and all(isinstance(part, nn.Identity) for part in unused)

    if type(model) is not VisionTransformer or model.global_pool != "token" or model.attn_pool is not None:
        return False
    return all(map(plain_block, model.blocks))


class _Linears(NamedTuple):
    qkv: Callable[[Tensor], Tensor]
    proj: Callable[[Tensor], Tensor]
    fc1: Callable[[Tensor], Tensor]
    fc2: Callable[[Tensor], Tensor]


class ClassToken:
    """The last block is computed for the class token alone. With `calibration` pictures, it runs in 8 bits."""

    def __init__(self, model: Any, calibration: Tensor | None) -> None:
        self._model = model
        self._linears = [_Linears(b.attn.qkv, b.attn.proj, b.mlp.fc1, b.mlp.fc2) for b in model.blocks]
        if calibration is not None:
            self._quantise(calibration)

    def _quantise(self, pictures: Tensor) -> None:
        pairs = [pair for b in self._model.blocks for pair in ((b.norm1, b.attn.qkv), (b.norm2, b.mlp.fc1))]
        samples: dict[nn.Module, Tensor] = {}
        hooks = [norm.register_forward_hook(lambda norm, _, out: samples.update({norm: out})) for norm, _ in pairs]
        self._model(pictures)
        for hook, (norm, linear) in zip(hooks, pairs, strict=True):
            hook.remove()
            even_out(norm, linear, samples[norm])
        for depth, block in enumerate(self._model.blocks):
            last = block.mlp.fc2 if depth < _FLOAT_BLOCKS else Int8Linear(block.mlp.fc2, after_gelu=True)
            self._linears[depth] = _Linears(
                Int8Linear(block.attn.qkv), Int8Linear(block.attn.proj), Int8Linear(block.mlp.fc1), last
            )

    def __call__(self, pictures: Tensor) -> Tensor:
        model = self._model
        x = model.norm_pre(model._pos_embed(model.patch_embed(pictures)))
        for block, linears in zip(model.blocks, self._linears, strict=True):
            q, k, v = linears.qkv(block.norm1(x)).unflatten(2, (3, block.attn.num_heads, -1)).permute(2, 0, 3, 1, 4)
            if linears is self._linears[-1]:
                x, q = x[:, :1], q[:, :, :1]
            x += block.ls1(linears.proj(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)))
            x += block.ls2(linears.fc2(torch.ops.aten.gelu_(linears.fc1(block.norm2(x)))))
        return model.fc_norm(model.norm(x[:, 0]))
