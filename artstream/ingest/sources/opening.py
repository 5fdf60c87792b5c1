"""Opening a file that a user names as input."""

import io
import sys

from artstream.store.files import refuse_open_state


def open_input(path: str | None) -> io.FileIO:
    """Unbuffered. None means standard input, opened anew: a thread left waiting on sys.stdin would block the exit."""
    if path is None:
        return io.FileIO(sys.stdin.fileno(), closefd=False)
    return io.FileIO(path, opener=refuse_open_state)
