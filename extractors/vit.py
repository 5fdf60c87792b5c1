"""A leaner pass through a plain timm vision transformer whose output is its class token."""

from typing import Any

import torch
from timm.layers import Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional


def is_plain(model: Any) -> bool:
    """Whether `class_token` computes the same function as this model."""

    def plain_block(block: Any) -> bool:
        if type(block) is not Block or type(block.mlp) is not Mlp or type(block.mlp.act).__name__ != "GELU":
            return False
        unused = (block.attn.q_norm, block.attn.k_norm, getattr(block.attn, "norm", nn.Identity()), block.mlp.norm)
        return type(block.attn).__name__ == "Attention" and all(isinstance(part, nn.Identity) for part in unused)

    if type(model) is not VisionTransformer or model.global_pool != "token" or model.attn_pool is not None:
        return False
    return all(map(plain_block, model.blocks))


def class_token(model: Any, pictures: Tensor) -> Tensor:
    """The last block is computed for the class token alone."""
    x = model.norm_pre(model._pos_embed(model.patch_embed(pictures)))
    for block in model.blocks:
        q, k, v = block.attn.qkv(block.norm1(x)).unflatten(2, (3, block.attn.num_heads, -1)).permute(2, 0, 3, 1, 4)
        if block is model.blocks[-1]:
            x, q = x[:, :1], q[:, :, :1]
        x += block.ls1(block.attn.proj(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)))
        x += block.ls2(block.mlp.fc2(torch.ops.aten.gelu_(block.mlp.fc1(block.norm2(x)))))
    return model.fc_norm(model.norm(x[:, 0]))
