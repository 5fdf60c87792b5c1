"""Pixels to unit vectors. Importing this package loads neither torch nor Pillow."""

from extractors.errors import BackboneError, PictureError
from extractors.spec import PRESETS, BackboneSpec

__all__ = ["PRESETS", "BackboneError", "BackboneSpec", "PictureError"]
