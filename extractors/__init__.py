"""Pixels to unit vectors. Importing this package loads neither torch nor Pillow."""

from extractors.errors import BackboneError, PictureError
from extractors.spec import BackboneSpec

__all__ = ["BackboneError", "BackboneSpec", "PictureError"]
