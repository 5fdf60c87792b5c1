"""Which backbone makes the vectors. Vectors are comparable only when their specs are equal."""

from dataclasses import dataclass
from typing import Any

DEFAULT_NAME = "vit_small_patch14_dinov2.lvd142m"
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"name": "mobilenetv3_small_100.lamb_in1k", "size": 160},
    "balanced": {"name": DEFAULT_NAME, "size": 154},
    "accurate": {"name": DEFAULT_NAME, "size": 224},
}


@dataclass(frozen=True)
class BackboneSpec:
    """A timm model by name. Fields left as None are filled in when it loads, and then recorded."""

    name: str = DEFAULT_NAME
    size: int | None = None
    """Pixels a side. By default 154 for DINOv2, and otherwise the size the weights were trained at."""
    layer: int | None = None
    """Cut after this block or stage, counted from 0; negative numbers count from the end."""
    weights: str | None = None
    """A local checkpoint, in place of the published weights."""
    fingerprint: str | None = None
    """A hash of the weights."""

    def __str__(self) -> str:
        details = (
            f" at {self.size} px" if self.size else "",
            f", layer {self.layer}" if self.layer is not None else "",
            f", weights {self.weights}" if self.weights else "",
        )
        return self.name + "".join(details)
