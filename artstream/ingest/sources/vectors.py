"""Rows of .npy and .npz files, read as they are needed. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Iterator
from itertools import repeat
from typing import IO

import numpy as np
from numpy.lib import format as npy

from artstream.ingest.sources.item import MAX_FILE_BYTES, Item, failure

_BLOCK_BYTES = 2**20


def read_arrays(file: IO[bytes], path: str) -> Iterator[Item]:
    """A matrix gives vectors, and a stack of 3 or 4 dimensions gives pictures. An .npz is its array `x`."""
    try:
        if file.read(2) != b"PK":
            file.seek(0)
            yield from _items(file, path, None)
            return
        with zipfile.ZipFile(file) as archive:
            members = {name.lower(): name for name in archive.namelist()}
            if "x.npy" not in members:
                held = ", ".join(name.removesuffix(".npy") for name in members.values())
                raise ValueError(f"it has no array called x, only {held or 'nothing'}")
            ids = npy.read_array(archive.open(members["id.npy"])) if "id.npy" in members else None
            yield from _items(archive.open(members["x.npy"]), path, ids)
    except Exception as error:  # NumPy's header parser and each decompressor raise their own kinds
        yield failure(path, f"the array cannot be read: {error}")


def _items(file: IO[bytes], path: str, ids: np.ndarray | None) -> Iterator[Item]:
    header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = header(file)
    if dtype.kind not in "biuf" or not 1 <= len(shape) <= 4 or min(shape[1:], default=1) < 1:
        raise ValueError(f"it holds {dtype} of shape {shape}, where rows of numbers are needed")
    shape = (1, *shape) if len(shape) == 1 else shape
    if ids is not None and (ids.shape != shape[:1] or ids.dtype.kind not in "iuU"):
        raise ValueError(f"id must hold one string or whole number for each of the {shape[0]} rows")
    names = repeat(None) if ids is None else (id.item() for id in ids)
    for number, (row, id) in enumerate(zip(_rows(file, shape, dtype, by_column), names, strict=False)):
        yield Item(f"{path}::{number}", row, origin=path) if id is None else Item(id, row)


def _rows(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype, by_column: bool) -> Iterator[np.ndarray]:
    size = math.prod(shape[1:]) * dtype.itemsize
    if not 0 < size <= MAX_FILE_BYTES:
        raise ValueError(f"a row must take 1 byte to {MAX_FILE_BYTES >> 20} MiB")
    if by_column:  # no row is complete before the end
        yield from np.frombuffer(file.read(), dtype).reshape(shape, order="F")
        return
    step = max(1, _BLOCK_BYTES // size)
    for start in range(0, shape[0], step):
        wanted = min(step, shape[0] - start)
        data = file.read(wanted * size)
        whole = len(data) // size
        yield from np.frombuffer(data[: whole * size], dtype).reshape(whole, *shape[1:])
        if whole < wanted:
            raise ValueError(f"it is cut short after {start + whole} of {shape[0]} rows")
