"""The model's snapshot: named arrays in one table, and a fact that lists them beside the plain values."""

import io
import zlib
from typing import Any

import numpy as np

from artstream.errors import Damaged
from artstream.store.database import Database
from artstream.store.facts import Counters, Facts

COPIED_FACTS = ("settings", "space")
"""Kept in the snapshot too, as the counters are, so that a repair can restore them."""


class Snapshots:
    def __init__(self, database: Database, facts: Facts, counters: Counters) -> None:
        self._db, self._facts, self._counters = database, facts, counters

    def save(self, model_version: int, entries: dict[str, Any]) -> None:
        """`entries` are arrays, and values fit for JSON."""
        arrays = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
        packed = {name: _pack(array) for name, array in arrays.items()}
        layouts = {
            name: {"rows": len(array), "float32": array.dtype == np.float32, "crc32": zlib.crc32(packed[name])}
            for name, array in arrays.items()
        }
        values = {name: value for name, value in entries.items() if name not in arrays}
        copies = {name: self._facts.get(name) for name in COPIED_FACTS} | {"counters": self._counters.get()}
        self._db.all("DELETE FROM arrays")
        self._db.many("INSERT INTO arrays VALUES (?, ?)", list(packed.items()))
        manifest = {"model_version": model_version, "values": values, "arrays": layouts, "copies": copies}
        self._facts.set("snapshot", manifest)
        self._counters.take("snapshots")

    def load(self, model_version: int) -> dict[str, Any]:
        """Raises `Damaged` unless there is a whole snapshot of that version."""
        manifest = self._facts.get("snapshot")
        if manifest is None:
            raise self._unusable("it has no snapshot")
        if manifest["model_version"] != model_version:
            raise self._unusable(f"its snapshot is of model version {manifest['model_version']}, not {model_version}")
        try:
            return manifest["values"] | read_arrays(self._db, "arrays", manifest["arrays"])
        except ValueError as error:
            raise self._unusable(str(error)) from error

    def _unusable(self, detail: str) -> Damaged:
        return self._db.damaged(detail, repairable=True)


def read_arrays(database: Database, table: str, layouts: dict[str, Any]) -> dict[str, np.ndarray]:
    """Raises ValueError if one is missing or damaged."""
    stored, arrays = dict(database.all(f"SELECT name, CAST(data AS BLOB) FROM {table}")), {}
    for name, layout in layouts.items():
        if zlib.crc32(stored.get(name, b"")) != layout["crc32"]:
            raise ValueError(f"its snapshot's array {name} fails its checksum")
        used = np.load(io.BytesIO(stored[name]), allow_pickle=False)
        arrays[name] = np.zeros((layout["rows"], *used.shape[1:]), np.float32 if layout["float32"] else used.dtype)
        arrays[name][: len(used)] = used
    return arrays


def _pack(array: np.ndarray) -> bytes:
    """In .npy format: without its last rows if they are zeros, and as int16 where that loses nothing."""
    if array.ndim > 1:
        used = np.flatnonzero(array.any(axis=tuple(range(1, array.ndim))))
        array = array[: used[-1] + 1 if len(used) else 0]
        if array.dtype == np.float32 and np.array_equal(narrow := array.clip(-32767, 32767).astype(np.int16), array):
            array = narrow
    out = io.BytesIO()
    np.save(out, array, allow_pickle=False)
    return out.getvalue()
