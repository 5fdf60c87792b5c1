"""Saving what a writer holds when its state is renamed or deleted under it."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from artstream.store.files import StateFiles


def rescue(connection: sqlite3.Connection, files: StateFiles, *, checkpointed: bool) -> str | None:
    """Returns the place that holds everything committed, in words, or None if no copy could be written.

    `checkpointed` says that the log has been written into the main file, which is then complete if it has a name.
    """
    if checkpointed and not files.is_deleted():
        place: str | None = files.present_path() or "that file, under its new name"
    else:
        place = _copy(connection, Path(files.path))
    if place is not None:
        files.remove_log()
    return place


def _copy(connection: sqlite3.Connection, path: Path) -> str | None:
    """A private copy beside the old path or, failing that, in the temporary folder."""
    for folder in (path.parent, None):
        with suppress(OSError):
            descriptor, copy = tempfile.mkstemp(path.suffix, f"{path.stem}-rescued-", folder)
            os.close(descriptor)
            try:
                with closing(sqlite3.connect(copy)) as target:
                    connection.backup(target)
            except sqlite3.Error:
                os.remove(copy)
            else:
                return copy
    return None
