"""Where a model runs, at what precision, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from extractors.errors import BackboneError


def pick_device(name: str = "auto") -> torch.device:
    """The named device; for "auto", CUDA or MPS when present."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except RuntimeError, AssertionError, ImportError:
        raise BackboneError(f"The device {name!r} is not available here; use auto or cpu.") from None


def pick_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it: emulated bfloat16 is slower than float32."""
    if device.type != "cpu":
        return torch.float16
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to the calling thread. OpenMP counts threads per caller, so the host's setting is left alone."""
    torch.get_num_threads()  # torch sets a thread's count on its first call
    with _openmp().limit(limits=1):
        yield
