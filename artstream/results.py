"""What artstream says about one item."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from artstream.metadata import renamed

Id = str | int
OWN_FIELDS = frozenset({"id", "cluster", "name", "confidence", "novelty", "outlier", "error", "replaced"})


@dataclass(slots=True)
class Result:
    id: Id
    cluster: int | None = None
    """None while the item resembles nothing confirmed."""
    confidence: float | None = None
    novelty: float | None = None
    error: str | None = None
    """Why the item could not be read. The fields above are then None."""
    name: str | None = None
    """The cluster's name, if it has one."""
    meta: dict[str, Any] | None = None
    known: bool = False
    """Whether this content had been learned already."""
    replaced: bool = False
    """Whether it took the place of an item with the same id and other content."""
    outlier: float | None = None
    """In an export, from 0 to 1: how alone the item is now."""

    def line(self) -> dict[str, Any]:
        """The output line. Metadata named like one of artstream's own fields gets the prefix `input_`."""
        if self.error is not None:
            return {"id": self.id, "error": self.error}
        line = {"id": self.id, "cluster": self.cluster, "confidence": self.confidence, "novelty": self.novelty}
        if self.outlier is not None:
            line["outlier"] = self.outlier
        if self.name is not None:
            line["name"] = self.name
        if self.replaced:
            line["replaced"] = True
        return line | renamed(self.meta, OWN_FIELDS) if self.meta else line


class Match(NamedTuple):
    """A stored item, and its cosine to what was looked for."""

    id: Id
    similarity: float
    cluster: int | None
    name: str | None
