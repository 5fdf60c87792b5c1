"""Writing a file so that its name holds either all of the old content or all of the new."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from artstream.errors import ArtstreamError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a draft to write, which takes the place of `path` if the block succeeds. A symbolic link is followed."""
    target = Path(os.path.realpath(path))
    check_folder(path)
    with tempfile.TemporaryDirectory(prefix=".artstream-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        replace_keeping_permissions(draft, target)


def check_folder(path: str | os.PathLike[str]) -> None:
    """Refuse an output that cannot be written, before any work is spent on it."""
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise ArtstreamError(f"The output {path} must be a file in a folder that exists and can be written to.")


def replace_keeping_permissions(draft: str | Path, target: str | Path) -> None:
    """Rename `draft`. If `target` exists, its mode, owner, group and access control list carry over."""
    if os.path.exists(target):
        old = os.stat(target)
        shutil.copystat(target, draft)
        os.utime(draft)
        if (old.st_uid, old.st_gid) != (os.stat(draft).st_uid, os.stat(draft).st_gid):
            _give_ownership(draft, old)
    os.replace(draft, target)


def _give_ownership(path: str | Path, old: os.stat_result) -> None:
    try:
        os.chown(path, -1, old.st_gid)
    except PermissionError:  # what the old group could do must not pass to another group
        os.chmod(path, stat.S_IMODE(old.st_mode) & ~stat.S_IRWXG)
    with suppress(PermissionError):  # only root may give a file away
        os.chown(path, old.st_uid, -1)
