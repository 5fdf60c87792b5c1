"""Users' metadata: made fit for JSON, and renamed where two fields would share a name."""

import math
from collections.abc import Collection
from typing import Any

PREFIX = "input_"
MAX_DEPTH = 100


def plain(value: Any, depth: int = MAX_DEPTH) -> Any:
    """The value as valid JSON can hold it. Raises ValueError if it has more than `depth` levels, as a cycle has."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth == 0:
        raise ValueError(f"it contains itself, or has more than {MAX_DEPTH} levels")
    if isinstance(value, dict):
        fields: dict[str, Any] = {}
        for key, entry in value.items():
            name = key if isinstance(key, str) else _free_name(str(key), value, fields)
            fields[name] = plain(entry, depth - 1)
        return fields
    if isinstance(value, list | tuple):
        return [plain(entry, depth - 1) for entry in value]
    return plain(value.tolist(), depth - 1) if hasattr(value, "tolist") else str(value)


def renamed(fields: dict[str, Any], taken: Collection[str]) -> dict[str, Any]:
    """The same values in the same order. A name that is `taken` gets `PREFIX`, as often as it takes to be free.

    >>> renamed({"cluster": 1, "input_cluster": 2, "camera": 3}, {"cluster"})
    {'input_input_cluster': 1, 'input_cluster': 2, 'camera': 3}
    """
    result: dict[str, Any] = {}
    for name, value in fields.items():
        result[_free_name(name, taken, fields, result) if name in taken else name] = value
    return result


def _free_name(name: str, *taken: Collection[Any]) -> str:
    while any(name in names for names in taken):
        name = PREFIX + name
    return name
