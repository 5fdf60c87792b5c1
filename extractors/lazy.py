"""A backbone that is loaded only once a picture needs it."""

import threading
from typing import TYPE_CHECKING

from extractors.spec import BackboneSpec

if TYPE_CHECKING:
    from extractors.backbone import Backbone


class LazyBackbone:
    """A run over known files or over vectors never imports torch. Any thread may call `get`."""

    def __init__(self, spec: BackboneSpec, device: str = "auto") -> None:
        self.spec, self._device = spec, device
        self._backbone: Backbone | None = None
        self._lock = threading.Lock()

    @property
    def batch_size(self) -> int:
        return 16 if self._backbone is None else self._backbone.batch_size

    def get(self) -> "Backbone":
        with self._lock:
            if self._backbone is None:
                from extractors.backbone import Backbone

                self._backbone = Backbone(self.spec, self._device)
                self.spec = self._backbone.spec
            return self._backbone
