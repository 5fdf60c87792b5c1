"""Two stages on an item's way in: `identify` hashes and decodes it, and `embed` gives it its vector."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from artstream.ingest import identity
from artstream.ingest.sources.item import Item, Unreadable
from artstream.numeric.grid import to_stored, usable
from artstream.state.inputs import Embedded, Failed, Input
from artstream.store.items import Description
from artstream.store.tables import Tables
from extractors import PictureError, embedder

_UNNAMED = "unnamed"  # the id of an item that failed before it had one


class _NewPicture:
    """Content that the state lacks, shared by all the inputs that have it until the last of them is dropped."""

    def __init__(self) -> None:
        self.lock, self.taken = threading.Lock(), False
        self.decoded: Any = None
        self.outcome: Future[embedder.Embedded] = Future()


class Identified(NamedTuple):
    item: Description
    content: _NewPicture | np.ndarray | None
    """A picture to embed, a ready-made vector, or None for a picture that the state holds."""


type Identification = Identified | Failed


class Intake:
    """Content that the tables hold, or that is already on its way there, is neither decoded nor embedded."""

    def __init__(self, backbone: embedder.Embedder, tables: Tables, *, thumbnails: bool) -> None:
        self._embedder, self._tables, self._thumbnails = backbone, tables, thumbnails
        self._on_the_way: WeakValueDictionary[bytes, _NewPicture] = WeakValueDictionary()
        self._lock = threading.Lock()

    def identify(self, given: Item) -> Identification | Callable[[], Identification]:
        """Does the quick part now, before the source can reuse its buffer, and returns any slow part as a function."""
        image, name, meta, meta_json = given.image, None, None, None
        path = os.path.abspath(os.fsdecode(image)) if isinstance(image, str | os.PathLike) else None
        try:
            name = identity.plain_id(given.id)
            meta, meta_json = identity.checked_meta(given.meta)
            box = None if given.box is None else identity.checked_box(given.box)
            if isinstance(image, Unreadable):
                raise PictureError(image.reason)
            content = None if path else identity.own_copy(image)
        except PictureError as error:
            return Failed(Description(path or _UNNAMED if name is None else name, meta=meta), str(error))
        if isinstance(content, np.ndarray) and content.ndim == 1:
            digest = identity.vector_digest(content)
            id = identity.content_id(digest) if name is None else name
            return Identified(Description(id, digest, meta, meta_json, origin=given.origin), content)
        item = Description(_UNNAMED if name is None else name, b"", meta, meta_json, origin=given.origin)
        if path is None:
            return partial(self._decode, item, lambda: content, box, named=name is not None)
        if name is None:
            id = path if box is None else f"{path}::{','.join(f'{side:g}' for side in box)}"
            item = item._replace(id=id, origin=path)
        return self._identify_file(item, path, box)

    def _identify_file(self, item: Description, path: str, box: Any) -> Identification | Callable[[], Identification]:
        try:
            stamp = identity.file_stamp(path, box)
        except PictureError as error:
            return Failed(item, str(error))
        item = item._replace(file=path if box is None else None, stamp=stamp)
        if digest := self._tables.items.digest_if_unchanged(item.id, stamp):
            return Identified(item._replace(digest=digest), None)
        return partial(self._decode, item, partial(identity.read_file, path), box, named=True)

    def _decode(self, item: Description, read: Callable[[], Any], box: Any, *, named: bool) -> Identification:
        try:
            content = read()
            digest = identity.picture_digest(content, box)
            item = item._replace(id=item.id if named else identity.content_id(digest), digest=digest)
            with self._lock:  # before the state is asked, so that a copy committed in between is not missed
                picture = self._on_the_way.setdefault(digest, _NewPicture())
            if self._tables.vectors.rows_of([digest]):
                return Identified(item, None)
            with picture.lock:
                if picture.decoded is None and not picture.taken:
                    picture.decoded = self._embedder.prepare(content, box)
            return Identified(item, picture)
        except PictureError as error:
            return Failed(item, str(error))

    def embed(self, batch: list[Identification], *, in_lane: bool = False) -> list[Input]:
        """Give new content its vector as it will be stored. `in_lane` says that other threads are at the same job."""
        contents = [entry.content for entry in batch if isinstance(entry, Identified)]
        self._run_backbone([content for content in contents if isinstance(content, _NewPicture)], in_lane)
        return _normalised(list(map(_with_vector, batch)))

    def _run_backbone(self, pictures: list[_NewPicture], in_lane: bool) -> None:
        """Embed those of the pictures that no other batch has taken."""
        own = {}
        for picture in pictures:
            with picture.lock:
                if not picture.taken:
                    own[picture], picture.decoded, picture.taken = picture.decoded, None, True
        if not own:
            return
        try:
            outcomes = self._embedder.finish([*own.values()], thumbnails=self._thumbnails, in_lane=in_lane)
        except BaseException as error:
            with self._lock:
                self._on_the_way.clear()  # so that a second try starts afresh
            for picture in own:  # their copies are waiting
                picture.outcome.set_exception(error)
            raise
        for picture, outcome in zip(own, outcomes, strict=True):
            picture.outcome.set_result(outcome)


def _with_vector(entry: Identification) -> Input:
    if isinstance(entry, Failed):
        return entry
    if not isinstance(entry.content, _NewPicture):
        return Embedded(entry.item, entry.content, is_picture=entry.content is None)
    vector, thumbnail, error = entry.content.outcome.result()
    return Embedded(entry.item, vector, thumbnail, claim=entry.content) if error is None else Failed(entry.item, error)


def _normalised(batch: list[Input]) -> list[Input]:
    """The batch with unit vectors in float16, and a failure for each vector that has no direction."""
    by_width: dict[int, dict[int, Embedded]] = {}
    for place, entry in enumerate(batch):
        if isinstance(entry, Embedded) and entry.vector is not None:
            by_width.setdefault(len(entry.vector), {})[place] = entry
    result = list(batch)
    for entries in by_width.values():
        X = np.array([entry.vector for entry in entries.values()], np.float64)
        good = usable(X)
        stored = iter(to_stored(X[good]))
        for (place, entry), is_good in zip(entries.items(), good.tolist(), strict=True):
            if is_good:
                result[place] = Embedded(entry.item, next(stored), entry.thumbnail, entry.is_picture, entry.claim)
            else:
                result[place] = Failed(entry.item, "the vector is all zeros, or holds NaN or infinity")
    return result
