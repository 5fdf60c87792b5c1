"""The model's snapshot: named arrays in one table, and the plain values that tie them together."""

import io
import zlib
from typing import Any

import numpy as np

from artstream.continual import snapshot
from artstream.continual.model import Model
from artstream.store.database import Database


def save(database: Database, model: Model) -> None:
    values, arrays = snapshot.export(model)
    packed = {name: _pack(array) for name, array in arrays.items()}
    layout = {
        name: {"rows": len(arrays[name]), "float32": arrays[name].dtype == np.float32, "crc32": zlib.crc32(data)}
        for name, data in packed.items()
    }
    database.all("DELETE FROM arrays")
    database.many("INSERT INTO arrays VALUES (?, ?)", list(packed.items()))
    database.set_fact("snapshot", {"values": values, "arrays": layout})


def load(database: Database) -> Model | None:
    saved = database.fact("snapshot")
    if saved is None:
        return None
    stored = dict(database.all("SELECT name, data FROM arrays"))
    try:
        arrays = {name: _unpack(stored[name], layout) for name, layout in saved["arrays"].items()}
        return snapshot.restore(saved["values"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise database.damaged(f"its model cannot be read: {error}") from error


def _pack(array: np.ndarray) -> bytes:
    """Without its spare rows of zeros, and as int16 where that loses nothing."""
    if array.ndim > 1:
        used = np.flatnonzero(array.any(axis=tuple(range(1, array.ndim))))
        array = array[: used[-1] + 1 if len(used) else 0]
        if array.dtype == np.float32 and np.array_equal(narrow := array.clip(-32767, 32767).astype(np.int16), array):
            array = narrow
    out = io.BytesIO()
    np.save(out, array, allow_pickle=False)
    return out.getvalue()


def _unpack(data: bytes, layout: dict[str, Any]) -> np.ndarray:
    if zlib.crc32(data) != layout["crc32"]:
        raise ValueError("a checksum differs")
    used = np.load(io.BytesIO(data), allow_pickle=False)
    array = np.zeros((layout["rows"], *used.shape[1:]), np.float32 if layout["float32"] else used.dtype)
    array[: len(used)] = used
    return array
