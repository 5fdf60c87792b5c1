"""What a state is given for each input: an embedded item, or the reason why there is none."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from artstream.results import Result
from artstream.store.items import Description
from artstream.store.vectors import Vectors


class Embedded(NamedTuple):
    item: Description
    vector: np.ndarray | None = None
    """A unit vector in float16, or None if the state holds this content already."""
    thumbnail: bytes | None = None
    is_picture: bool = True
    claim: object = None
    """While this is referenced, other inputs with the same content wait for it and are not embedded again."""


class Failed(NamedTuple):
    item: Description
    error: str

    def result(self) -> Result:
        return Result(self.item.id, error=self.error, meta=self.item.meta)


type Input = Embedded | Failed


def with_stored_vectors(batch: list[Input], vectors: Vectors) -> tuple[list[Input], dict[bytes, int]]:
    """Give known pictures their stored vectors. Also returns the rows of all known content. Call in a transaction."""
    good = embedded(batch)
    rows = vectors.rows_of({entry.item.digest for entry in good})
    pictures = {entry.item.digest for entry in good if entry.is_picture}
    if not pictures:
        return batch, rows
    known = list(pictures & rows.keys())
    stored = dict(zip(known, vectors.get([rows[digest] for digest in known]), strict=True))

    def completed(entry: Input) -> Input:
        if isinstance(entry, Embedded) and entry.item.digest in stored:
            return entry._replace(vector=stored[entry.item.digest])
        if isinstance(entry, Embedded) and entry.vector is None:
            return Failed(entry.item, "it was forgotten while being read; send it again")
        return entry

    return list(map(completed, batch)), rows


def embedded(batch: list[Input]) -> list[Embedded]:
    return [entry for entry in batch if isinstance(entry, Embedded)]


def in_order(batch: list[Input], results: Iterable[Result]) -> list[Result]:
    """A result for each input, given those of the embedded ones."""
    remaining: Iterator[Result] = iter(results)
    return [entry.result() if isinstance(entry, Failed) else next(remaining) for entry in batch]
