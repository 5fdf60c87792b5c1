"""Batch norms folded into the convolutions before them, which spares a pass over every activation."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


def fold_norms(model: nn.Module, size: int) -> None:
    """Which norm follows which convolution is seen in a trial pass. If the output changes, the fold is undone."""
    if not any(isinstance(module, nn.BatchNorm2d) for module in model.modules()):
        return
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []
    layers = [module for module in model.modules() if isinstance(module, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [layer.register_forward_hook(lambda layer, x, out: calls.append((layer, x[0], out))) for layer in layers]
    trial = torch.rand(1, 3, size, size, generator=torch.Generator().manual_seed(0))
    expected = model(trial)
    for hook in hooks:
        hook.remove()
    undo = []
    for (conv, _, out), (norm, x, _) in pairwise(calls):
        if type(conv) is nn.Conv2d and isinstance(norm, nn.BatchNorm2d) and x is out and norm.running_var is not None:
            assert norm.running_mean is not None
            undo.append((conv, conv.weight, conv.bias, norm))
            statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
            norm.forward = getattr(norm, "act", nn.Identity()).forward  # type: ignore[method-assign]
    if not torch.allclose(model(trial), expected, atol=1e-3 * float(expected.abs().max())):
        for conv, weight, bias, norm in reversed(undo):  # a convolution's output was also used without its norm
            conv.weight, conv.bias = weight, bias
            vars(norm).pop("forward", None)
