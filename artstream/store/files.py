"""The files of an open state, known by inode, so that renaming or deleting them is noticed and fools no lock.

SQLite marks a state as in use with POSIX locks, which a process loses when it closes any descriptor of the file. The
next program to close the state would then delete the write-ahead log under the writer. There are two defences.
`refuse_open_state` keeps artstream from opening these files as inputs or outputs. On Linux, the same bytes are also
locked through descriptors of our own, which protects against the host program too.
"""

import errno
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from artstream.errors import Busy
from artstream.store import locks
from artstream.store.locks import ByteRange, lock_range

LOG, LOG_INDEX = "-wal", "-shm"
_IN_USE = {"": ByteRange(0x40000002, 510), LOG_INDEX: ByteRange(128, 1)}  # read-locked by every SQLite connection
_WRITER = ByteRange(0x40000200, 1)  # the first byte after those that SQLite locks
_WHOLE_FILE = ByteRange(0, 0)
_HAS_RANGE_LOCKS = sys.platform != "win32"  # Windows lets nobody rename or delete an open state, and drops no locks

type Inode = tuple[int, int]


@dataclass
class _Shared:
    """What this process's connections to one state have in common. No descriptor is closed while one of them lives."""

    connections: int = 0
    has_writer: bool = False
    inodes: set[Inode] = field(default_factory=set)
    descriptors: dict[Inode, int] = field(default_factory=dict)


_open_states: dict[Inode, _Shared] = {}
_registry_lock = threading.RLock()


def inode_of(path: str | os.PathLike[str]) -> Inode | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def refuse_open_state(path: str, flags: int) -> int:
    """An `opener` for `open`, to be used on every path that a user names."""
    inode = inode_of(path)
    if any(inode in shared.inodes for shared in list(_open_states.values())):
        raise OSError(errno.EBUSY, "this file belongs to the state in use", path)
    return os.open(path, flags, 0o666)


class StateFiles:
    """One connection's hold on a state's files. Make it before connecting, and close the connection through it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._inodes: dict[str, Inode] = {}  # by suffix
        self._is_writer = False
        with _registry_lock:
            status = os.stat(path)
            self._key = status.st_dev, status.st_ino
            self._shared = _open_states.get(self._key) or _Shared()
            self._track("", self._key)
            self._shared.connections += 1
            _open_states[self._key] = self._shared

    def _track(self, suffix: str, inode: Inode) -> None:
        name = self.path + suffix
        if _HAS_RANGE_LOCKS and inode not in self._shared.descriptors:
            self._shared.descriptors[inode] = os.open(name, os.O_RDWR if os.access(name, os.W_OK) else os.O_RDONLY)
        self._inodes[suffix] = inode
        self._shared.inodes.add(inode)

    def _lock(self, suffix: str, span: ByteRange, kind: locks.Kind) -> bool:
        return not _HAS_RANGE_LOCKS or lock_range(self._shared.descriptors[self._inodes[suffix]], span, kind)

    def check_log_is_here(self) -> None:
        """Refuse a state whose writer keeps its log under another name: two logs would corrupt it."""
        with _registry_lock:
            if os.path.exists(self.path + LOG_INDEX):
                return
            if not self._shared.has_writer and self._lock("", _WRITER, "shared"):
                self._lock("", _WRITER, "none")
            elif not os.path.exists(self.path + LOG_INDEX):  # a writer may have started meanwhile
                raise Busy(f"Another artstream is writing to {self.path} under another name; stop it first.")

    def track_log(self) -> None:
        """Call once the connection has read something, by which time the log and its index exist."""
        with _registry_lock:
            for suffix in (LOG, LOG_INDEX):
                if inode := inode_of(self.path + suffix):
                    self._track(suffix, inode)
            if locks.SURVIVE_CLOSING and LOG_INDEX in self._inodes:
                for suffix, span in _IN_USE.items():
                    self._lock(suffix, span, "shared")

    def become_writer(self) -> None:
        """The lock is on the state itself, so it holds whatever becomes of the names."""
        with _registry_lock:
            if self._shared.has_writer or not self._lock("", _WRITER, "exclusive"):
                raise locks.busy(self.path)
            self._is_writer = self._shared.has_writer = True

    def have_moved(self) -> bool:
        """Whether any of the files has been renamed, replaced or deleted."""
        return any(inode_of(self.path + suffix) != inode for suffix, inode in self._inodes.items())

    def is_deleted(self) -> bool:
        return _HAS_RANGE_LOCKS and not os.fstat(self._shared.descriptors[self._key]).st_nlink

    def present_path(self) -> str | None:
        """Where the main file is now, if the system tells."""
        by_descriptor = os.path.realpath(f"/proc/self/fd/{self._shared.descriptors.get(self._key)}")
        return next((path for path in (self.path, by_descriptor) if inode_of(path) == self._key), None)

    def remove_log(self) -> None:
        """Left in place, it would be applied to the next state that takes this name."""
        for suffix, inode in self._inodes.items():
            if suffix and inode_of(self.path + suffix) == inode:
                with suppress(OSError):
                    os.remove(self.path + suffix)

    def close(self, close_connection: Callable[[], None]) -> None:
        """Our locks go first, since SQLite tidies the log away only if nobody else has the state locked."""
        with _registry_lock:
            if self._is_writer:
                self._lock("", _WRITER, "none")
                self._shared.has_writer = False
            self._shared.connections -= 1
            if self._shared.connections:
                return close_connection()
            for descriptor in self._shared.descriptors.values() if locks.SURVIVE_CLOSING else ():
                lock_range(descriptor, _WHOLE_FILE, "none")
            close_connection()
            for descriptor in _open_states.pop(self._key).descriptors.values():
                os.close(descriptor)
