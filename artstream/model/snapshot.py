"""A model as named arrays and plain values, and back. It is a cache: `rebuild` can make another from the facts."""

from dataclasses import fields
from typing import Any

import numpy as np

from artstream.model.births import Waiting
from artstream.model.categories import Categories
from artstream.model.ids import Ids
from artstream.model.memory import Memory
from artstream.model.model import Model
from artstream.model.readout import Readout, Whitening
from artstream.settings import Settings

MODEL_VERSION = 2
"""Raise it whenever an entry changes its name or meaning, or learning changes so that a replay would differ."""
_PLAIN = (
    "pending",
    "placements",
    "seen",
    "spacing",
    "next_piece",
    "regrouped_at",
    "refined_at",
    "changed",
    "refined_revision",
    "settings_changed",
    "refinements",
)

type Entries = dict[str, Any]
"""Arrays and values fit for JSON, under names such as "seen" and "memory.centroids"."""


def to_entries(model: Model, ids: Ids) -> Entries:
    entries = {name: getattr(model, name) for name in _PLAIN}
    entries |= {"growing": list(model.growing.items()), "next_id": ids.count, "vigilance": model.categories.vigilance}
    entries |= {f"waiting.{name}": array for name, array in model.waiting._asdict().items()}
    entries |= {f"memory.{name}": array for name, array in model.memory.to_arrays().items()}
    for prefix, part in (("readout", model.readout), ("metric", model.metric)):
        if part is not None:
            entries |= {f"{prefix}.{field.name}": getattr(part, field.name) for field in fields(part)}
    return entries


def from_entries(entries: Entries, settings: Settings) -> tuple[Model, int]:
    """The model, and the next cluster id as of the snapshot."""

    def part(prefix: str) -> dict[str, Any]:
        return {name.partition(".")[2]: value for name, value in entries.items() if name.startswith(f"{prefix}.")}

    pending: np.ndarray = entries["pending"]
    model = Model(
        settings,
        categories=Categories(Memory.from_arrays(part("memory")), entries["vigilance"]),
        waiting=Waiting(**part("waiting")),
        readout=Readout(**part("readout")) if part("readout") else Readout.empty(pending.shape[1]),
        metric=Whitening(**part("metric")) if part("metric") else None,
        growing=dict(entries["growing"]),
        **{name: entries[name] for name in _PLAIN},
    )
    return model, entries["next_id"]
