"""A model as named arrays and plain values, and back. Restoring builds only the classes named here."""

from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from artstream.continual.corrections import Correction
from artstream.continual.identity import Ids
from artstream.continual.memory import Memory
from artstream.continual.model import Model
from artstream.continual.readout import Lens, Readout
from artstream.continual.settings import LEARNERS, Settings

_CLASSES = (*map(resolve_name, LEARNERS.values()), Correction, Ids, Lens, Memory, Model, Readout, Settings)


def export(model: Model) -> tuple[Any, dict[str, np.ndarray]]:
    """Values fit for JSON, which refer to the arrays by name."""
    arrays: dict[str, np.ndarray] = {}

    def flatten(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = value
            return {"array": path}
        if is_dataclass(value):
            saved = {f.name: flatten(getattr(value, f.name), f"{path}.{f.name}") for f in fields(value) if f.init}
            return {"class": type(value).__name__, "fields": saved}
        if isinstance(value, dict):
            return {"items": [list(item) for item in value.items()]}
        if isinstance(value, list) and value and is_dataclass(value[0]):
            return [flatten(entry, path) for entry in value]
        return value

    model.current_readout()
    return flatten(model, "model"), arrays


def restore(values: Any, arrays: dict[str, np.ndarray]) -> Model:
    classes = {kind.__name__: kind for kind in _CLASSES}

    def build(value: Any) -> Any:
        match value:
            case {"array": path}:
                return arrays[path]
            case {"class": name, "fields": saved}:
                return classes[name](**{field: build(entry) for field, entry in saved.items()})
            case {"items": items}:
                return dict(items)
            case [dict(), *_]:
                return [build(entry) for entry in value]
        return value

    return build(values)
