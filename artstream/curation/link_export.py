"""Clusters as folders of links."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from artstream.errors import ArtstreamError
from artstream.ingest.sources.folders import LINKS_MARKER
from artstream.results import Result


def write_links(pictures: Iterable[tuple[Result, str | bytes | None]], folder: str) -> tuple[int, int]:
    """A folder per cluster, of links to files and of thumbnails. Returns how many items have one, and how many none."""
    root = Path(folder)
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise ArtstreamError(f"{folder} already holds something, and export replaces nothing; name a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    (root / LINKS_MARKER).touch()
    written = missing = 0
    for place, (result, picture) in enumerate(pictures):
        if picture is None:
            missing += 1
            continue
        label = "unassigned" if result.cluster is None else f"{result.cluster} {_safe(result.name or '')}".rstrip(" .")
        (root / label).mkdir(exist_ok=True)
        stem, extension = (
            os.path.splitext(os.path.basename(picture))
            if isinstance(picture, str)
            else (_safe(str(result.id)[-60:]), ".jpg")
        )
        short = os.fsdecode(os.fsencode(stem)[:200])
        for name in chain([stem + extension], (f"{short}-{n}{extension[:16]}" for n in count(place))):
            with suppress(FileExistsError):
                if isinstance(picture, str):
                    (root / label / name).symlink_to(picture)
                else:
                    with open(root / label / name, "xb") as file:
                        file.write(picture)
                break
        written += 1
    return written, missing


def _safe(name: str) -> str:
    """Text as one harmless part of a path."""
    return re.sub(r"[^\w .,()+-]|\.\.+", "_", name).lstrip(". ")[:60]
