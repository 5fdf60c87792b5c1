"""Results as CSV, as a folder of links, and vectors as an .npz file. None of these replaces a user's file."""

import csv
import json
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np

from artstream.errors import ArtstreamError
from artstream.results import FIELDS, Id, Result
from artstream.sources.folders import LINKS_MARKER

_VECTORS_MARK = b"written by artstream embed"


def write_csv(results: Iterable[Result], meta_keys: list[str], file: TextIO, *, errors: bool = False) -> None:
    columns = [name for name in FIELDS if errors or name != "error"] + [
        f"input_{k}" if k in FIELDS else k for k in meta_keys
    ]
    writer = csv.writer(file)
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, map(result.line().get, columns)) for result in results)


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run gets a leading apostrophe, as does such text after a semicolon or tab."""
    if isinstance(value, list | dict | bool):
        value = json.dumps(value)
    if isinstance(value, str):
        value = re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", value)  # halves of a character, standing for no byte
        return re.sub(r"(^|[;\t\r\n])(?=[ \"]*[=+\-@])|^(?=[\t\r])", r"\1'", value)
    return value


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


class VectorFile:
    """Writes `x` and `id` on leaving, also when interrupted. Vectors wait on disk, so memory holds only the ids."""

    def __init__(self, path: str) -> None:
        self._path, self._width = os.path.abspath(path), 0
        self._ids: list[Id] = []
        if os.path.lexists(path) and not _is_ours(path):
            raise ArtstreamError(f"{path} exists and was not written by embed; name another file.")

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix=".artstream-", dir=os.path.dirname(self._path))
        self._rows = open(os.path.join(self._folder.name, "rows"), "w+b")
        return self

    def add(self, id: Id, vector: np.ndarray) -> str | None:
        """Returns an error if the vector does not fit those before it."""
        self._width = self._width or len(vector)
        if len(vector) != self._width:
            return f"the vector has width {len(vector)}, and those before it {self._width}"
        self._rows.write(vector.astype("<f4").tobytes())
        self._ids.append(id)
        return None

    def __exit__(self, kind: type | None, *_: object) -> None:
        with self._folder, self._rows:
            if os.path.lexists(self._path) and (kind is not None or not self._ids):
                return  # a run that failed or was cut short must not replace a whole one
            draft = os.path.join(self._folder.name, "draft")
            whole = all(isinstance(id, int) and abs(id) < 2**63 for id in self._ids)
            with zipfile.ZipFile(draft, "w") as archive:
                archive.comment = _VECTORS_MARK
                with archive.open("x.npy", "w", force_zip64=True) as member:
                    header = {"descr": "<f4", "fortran_order": False, "shape": (len(self._ids), self._width)}
                    np.lib.format.write_array_header_1_0(member, header)
                    self._rows.seek(0)
                    shutil.copyfileobj(self._rows, member)
                with archive.open("id.npy", "w", force_zip64=True) as member:
                    np.save(member, np.array(self._ids, np.int64 if whole and self._ids else str))
            os.replace(draft, self._path)


def _is_ours(path: str) -> bool:
    if not os.path.isfile(path) or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == _VECTORS_MARK
