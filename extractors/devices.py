"""Where a model runs, at what precision, and on how many threads."""

import logging
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from extractors.errors import BackboneError, first_line

CPU = torch.device("cpu")
_LOCKS = {"mps": threading.RLock()}  # torch gives all threads one Metal command buffer, and does not guard it

logger = logging.getLogger(__name__)


def pick_device(name: str = "auto") -> torch.device:
    """The named device. For "auto", CUDA or MPS if it is present and can compute, and else the CPU."""
    chosen = name
    if name == "auto":
        chosen = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        with exclusive(torch.device(chosen)):
            trial = torch.ones(1, device=chosen)
            (trial + trial).cpu()  # allocation alone also succeeds on a GPU that this torch has no kernels for
            return trial.device
    except Exception as error:  # the kind depends on the build and on the driver
        if name == "auto":
            return fall_back(chosen, error)
        raise BackboneError(
            f"The device {name!r} is not available here ({first_line(error)}); use auto or cpu."
        ) from error


def fall_back(device: torch.device | str, error: Exception) -> torch.device:
    """Say why the device that "auto" chose is given up, and return the CPU."""
    logger.warning("Cannot use %s (%s); using the CPU.", device, first_line(error))
    return CPU


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Held around all work on a device, so that one that is not thread-safe serves one thread at a time."""
    return _LOCKS.get(device.type) or nullcontext()


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS and the CUDA driver say it in words only."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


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
