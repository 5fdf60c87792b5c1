"""What kind of vectors a state holds. Vectors from different models must never mix."""

import os
from dataclasses import asdict, replace
from typing import Any

from artstream.errors import ArtstreamError
from artstream.store.database import Database
from artstream.store.items import Arrival
from extractors import PRESETS, BackboneSpec


def choose_backbone(database: Database, preset: str | None, given: dict[str, Any]) -> BackboneSpec:
    """The state's own backbone, unless it has none yet. A choice that differs from it is refused."""
    if preset is not None and (preset not in PRESETS or given["name"]):
        raise ArtstreamError(f"Give either a backbone or one of the presets {', '.join(PRESETS)}.")
    choices = PRESETS.get(preset or "", {}) | {name: value for name, value in given.items() if value is not None}
    if "weights" in choices:
        choices = choices | {"weights": os.path.abspath(choices["weights"])}
    space = database.fact("space")
    if space is None:
        return BackboneSpec(**choices)
    if space["backbone"] is None:
        if choices:
            raise ArtstreamError(f"{_holds(database, space)}, so it cannot use {BackboneSpec(**choices)}.")
        return BackboneSpec()
    stored = BackboneSpec(**space["backbone"])
    wanted = replace(stored, **choices)
    if replace(wanted, weights=stored.weights) != stored:  # weights may move: their hash is checked on loading
        other = wanted if wanted.name == stored.name else BackboneSpec(**choices)
        raise ArtstreamError(f"{_holds(database, space)}, so it cannot use {other}; start another state for that.")
    return wanted


class Space:
    """The first usable item of a run that does not fit stops the run; a later one is only an error of its own."""

    def __init__(self, database: Database) -> None:
        self._database, self._fitted = database, False

    def admit(self, batch: list[Arrival], spec: BackboneSpec, *, learning: bool) -> None:
        """Mark arrivals that do not fit. The first vector learned sets the space."""
        space = self._database.fact("space")
        for arrival in batch:
            if arrival.vector is None:
                self._fitted |= arrival.error is None
                continue
            if space is None:
                space = {"backbone": asdict(spec) if arrival.is_picture else None, "width": len(arrival.vector)}
                if learning:
                    self._database.set_fact("space", space)
            if arrival.is_picture == bool(space["backbone"]) and len(arrival.vector) == space["width"]:
                self._fitted = True
                continue
            kind = (
                f"pictures, embedded by {spec}"
                if arrival.is_picture
                else f"ready-made vectors of width {len(arrival.vector)}"
            )
            message = f"{_holds(self._database, space)}, so it cannot take {kind}"
            if not self._fitted:
                raise ArtstreamError(f"{message}; start another state for those.")
            arrival.error, arrival.vector = message, None


def _holds(database: Database, space: dict[str, Any]) -> str:
    kind = f"pictures embedded by {BackboneSpec(**space['backbone'])}" if space["backbone"] else "ready-made vectors"
    return f"{database.path or 'This pipeline'} holds {kind}, of width {space['width']}"
