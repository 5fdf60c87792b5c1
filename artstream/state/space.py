"""What kind of vectors a state holds. Vectors from different models must never mix."""

import os
from dataclasses import asdict, replace
from typing import Any

from artstream.errors import ArtstreamError
from artstream.state.inputs import Embedded, Failed, Input
from artstream.store.database import Database
from artstream.store.facts import Facts
from extractors import PRESETS, BackboneSpec


def choose_backbone(database: Database, preset: str | None, given: dict[str, Any]) -> BackboneSpec:
    """The state's own backbone, unless it has none yet. A choice that differs from it is refused."""
    if preset is not None and (preset not in PRESETS or given["name"]):
        raise ArtstreamError(f"Give either a backbone or one of the presets {', '.join(PRESETS)}.")
    choices = PRESETS.get(preset or "", {}) | {name: value for name, value in given.items() if value is not None}
    if "weights" in choices:
        choices = choices | {"weights": os.path.abspath(choices["weights"])}
    space = Facts(database).get("space")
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

    def admit(self, batch: list[Input], spec: BackboneSpec, *, learning: bool) -> list[Input]:
        """The batch, with a failure for each input that does not fit. The first vector learned sets the space."""
        space, admitted = Facts(self._database).get("space"), []
        for entry in batch:
            if isinstance(entry, Embedded) and entry.vector is not None:
                width = len(entry.vector)
                if space is None:
                    space = {"backbone": asdict(spec) if entry.is_picture else None, "width": width}
                    if learning:
                        Facts(self._database).set("space", space)
                if entry.is_picture != bool(space["backbone"]) or width != space["width"]:
                    kind = (
                        f"pictures, embedded by {spec}" if entry.is_picture else f"ready-made vectors of width {width}"
                    )
                    entry = self._refused(entry, f"{_holds(self._database, space)}, so it cannot take {kind}")
            self._fitted |= isinstance(entry, Embedded)
            admitted.append(entry)
        return admitted

    def _refused(self, entry: Embedded, message: str) -> Failed:
        if not self._fitted:
            raise ArtstreamError(f"{message}; start another state for those.")
        return Failed(entry.item, message)


def _holds(database: Database, space: dict[str, Any]) -> str:
    kind = f"pictures embedded by {BackboneSpec(**space['backbone'])}" if space["backbone"] else "ready-made vectors"
    return f"{database.path or 'This pipeline'} holds {kind}, of width {space['width']}"
