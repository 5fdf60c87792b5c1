"""Removing a forgotten item's bytes from the disk.

After the commit, they remain in the write-ahead log and the main file until a checkpoint, which a reader in the middle
of a transaction holds up. So `forget` records that an erasure is due, and every writer tries until it is done.
"""

import logging
import secrets
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from artstream.errors import NotErased
from artstream.store.database import Database
from artstream.store.facts import Facts

PATIENCE = 10.0  # seconds that `forget` waits for readers
_SILENT_WAIT, _RETRY = 1.0, 0.05  # seconds
_DUE = "unerased"

logger = logging.getLogger(__name__)


def is_asked_for(requests: Iterable[Sequence[Any]]) -> bool:
    return any(verb == "forget" for verb, *_ in requests)


def mark_due(database: Database) -> None:
    """Call in the transaction that deletes. The token tells this erasure from one that comes due during an attempt."""
    Facts(database).set(_DUE, secrets.token_hex(8))


def attempt(database: Database, lock: AbstractContextManager[Any]) -> bool:
    """Returns whether nothing is left to erase. `lock` keeps other threads from opening a transaction."""
    facts = Facts(database)
    if facts.get(_DUE) is None:
        return True
    with lock:
        token = facts.get(_DUE)
        if not database.checkpoint():
            return False
        with database.transaction():
            if facts.get(_DUE) == token:
                facts.delete(_DUE)
    return True


def complete(database: Database, lock: AbstractContextManager[Any]) -> None:
    """Wait for the erasure, but no longer than `PATIENCE`."""
    start, warned = time.monotonic(), False
    while not attempt(database, lock):
        waited = time.monotonic() - start
        if waited >= PATIENCE:
            raise NotErased(
                f"The item is forgotten, but its bytes are still on disk, because another program is reading "
                f"{database.path}. Close that program; a running artstream then erases them, as does the next "
                "`artstream cluster`, `correct` or `refine`."
            )
        if waited >= _SILENT_WAIT and not warned:
            logger.warning("Waiting to erase the item, since another program is reading %s.", database.path)
            warned = True
        time.sleep(_RETRY)
