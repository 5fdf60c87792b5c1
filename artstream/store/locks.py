"""Locks that the operating system releases when their process dies: lock files, and ranges of bytes."""

import os
import stat
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from artstream.errors import Busy

PRIVATE = 0o600
SURVIVE_CLOSING = sys.platform == "linux"
"""Whether range locks belong to their descriptor. Elsewhere, closing any descriptor of a file drops them all."""
_LINUX_FLOCK = struct.Struct("hhqqi0q")  # type, whence, start, length and process id

type Kind = Literal["shared", "exclusive", "none"]


class ByteRange(NamedTuple):
    start: int
    length: int
    """0 means every byte from `start` on."""


@contextmanager
def lock_file(state: str, suffix: str, *, timeout: float = 0) -> Iterator[None]:
    """Hold a lock file beside a state, with its permissions, or raise `Busy`. The file is removed afterwards."""
    import filelock

    mode = stat.S_IMODE(os.stat(state).st_mode) | PRIVATE if os.path.exists(state) else PRIVATE
    lock = filelock.FileLock(state + suffix, mode=mode, thread_local=False)
    try:
        lock.acquire(timeout=timeout)
    except filelock.Timeout:
        raise busy(state) from None
    try:
        yield
    finally:
        with suppress(OSError):
            os.remove(lock.lock_file)
        lock.release()


def busy(state: str) -> Busy:
    return Busy(f"Another artstream is writing to {state}; wait for it, or use another --state.")


def lock_range(descriptor: int, span: ByteRange, kind: Kind) -> bool:
    """Set an advisory lock without waiting. Returns False only if somebody else's lock is in the way."""
    import fcntl

    try:
        if SURVIVE_CLOSING:
            code = {"shared": fcntl.F_RDLCK, "exclusive": fcntl.F_WRLCK, "none": fcntl.F_UNLCK}[kind]
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _LINUX_FLOCK.pack(code, os.SEEK_SET, *span, 0))
        else:
            code = {"shared": fcntl.LOCK_SH, "exclusive": fcntl.LOCK_EX, "none": fcntl.LOCK_UN}[kind]
            fcntl.lockf(descriptor, code if kind == "none" else code | fcntl.LOCK_NB, span.length, span.start)
    except BlockingIOError, PermissionError:
        return False
    except OSError:  # a file system without such locks; the lock file still keeps a second writer out
        pass
    return True
