"""Vectors as an .npz file."""

import os
import shutil
import tempfile
import zipfile
from itertools import chain, count
from pathlib import Path
from typing import Self

import numpy as np

from artstream import atomic
from artstream.errors import ArtstreamError
from artstream.results import Id
from artstream.store.files import refuse_open_state

_MARK = b"written by artstream embed"


class VectorFile:
    """Collects the arrays `x` and `id` for `path`. Vectors wait on disk, so memory holds only the ids."""

    def __init__(self, path: str) -> None:
        self.path, self._width = path, 0
        self._ids: list[Id] = []
        if not _may_replace(path):
            raise ArtstreamError(f"{path} exists and was not written by embed; name another file.")
        atomic.check_folder(path)

    def __enter__(self) -> Self:
        self._rows = tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(self.path)))
        return self

    def __exit__(self, *_: object) -> None:
        self._rows.close()

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, id: Id, vector: np.ndarray) -> str | None:
        """Returns an error if the vector does not fit those before it."""
        self._width = self._width or len(vector)
        if len(vector) != self._width:
            return f"the vector has width {len(vector)}, and those before it {self._width}"
        self._rows.write(vector.astype("<f4").tobytes())
        self._ids.append(id)
        return None

    def partial_path(self) -> str:
        """A new name for the rows of a run that was cut short, which must not pass for the whole."""
        path = Path(self.path)
        marks = chain([".partial"], (f".partial-{number}" for number in count(2)))
        return next(str(name) for mark in marks if not os.path.lexists(name := path.with_stem(path.stem + mark)))

    def save(self, path: str) -> None:
        whole_numbers = bool(self._ids) and all(isinstance(id, int) and abs(id) < 2**63 for id in self._ids)
        self._rows.truncate(len(self) * self._width * 4)  # an interruption may have left a row without its id
        self._rows.seek(0)
        with atomic.replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.comment = _MARK
            with archive.open("x.npy", "w", force_zip64=True) as member:
                header = {"descr": "<f4", "fortran_order": False, "shape": (len(self), self._width)}
                np.lib.format.write_array_header_1_0(member, header)
                shutil.copyfileobj(self._rows, member)
            with archive.open("id.npy", "w", force_zip64=True) as member:
                np.save(member, np.array(self._ids, np.int64 if whole_numbers else str))


def _may_replace(path: str) -> bool:
    if not os.path.isfile(path):
        return not os.path.lexists(path)
    try:
        with open(path, "rb", opener=refuse_open_state) as file, zipfile.ZipFile(file) as archive:
            return archive.comment == _MARK
    except OSError, zipfile.BadZipFile:
        return False
