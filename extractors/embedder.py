"""Pictures to vectors and thumbnails in two stages, with a backbone that is loaded only once a picture needs it."""

import threading
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from extractors.pace import Pace
from extractors.spec import BackboneSpec

if TYPE_CHECKING:
    import numpy as np

    from extractors.backbone import Backbone


class Embedded(NamedTuple):
    vector: np.ndarray | None
    thumbnail: bytes | None = None
    error: str | None = None


class Embedder(Protocol):
    """Any thread may call any method. `spec` and `pace` are complete once `load` has been called."""

    spec: BackboneSpec
    pace: Pace

    def load(self) -> object: ...

    def prepare(self, content: Any, box: Any) -> Any:
        """The work on one picture. It may raise `PictureError`."""

    def finish(self, prepared: list[Any], *, thumbnails: bool, in_lane: bool) -> list[Embedded]:
        """The work on a batch. `in_lane` says that other threads are at the same job."""

    def close(self) -> None: ...


class LocalEmbedder:
    """A run over known files or over vectors never imports torch."""

    def __init__(self, spec: BackboneSpec, device: str = "auto") -> None:
        self.spec, self.pace, self._device = spec, Pace(), device
        self._backbone: Backbone | None = None
        self._lock = threading.Lock()

    def load(self) -> Backbone:
        with self._lock:
            if self._backbone is None:
                from extractors.backbone import Backbone

                self._backbone = Backbone(self.spec, self._device)
                self.spec, self.pace = self._backbone.spec, self._backbone.pace
            return self._backbone

    def prepare(self, content: Any, box: Any) -> np.ndarray:
        from extractors.decode import decode

        return decode(content, self.load().framing, box)

    def finish(self, prepared: list[Any], *, thumbnails: bool, in_lane: bool) -> list[Embedded]:
        from extractors.decode import thumbnail

        vectors = self.load().embed(prepared, in_lane=in_lane)
        return [Embedded(v, thumbnail(p) if thumbnails else None) for v, p in zip(vectors, prepared, strict=True)]

    def close(self) -> None:
        """There is nothing to release."""
