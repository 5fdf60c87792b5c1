"""Opening photographs that are within artstream's limits, but over Pillow's.

Pillow's only switch, `Image.MAX_IMAGE_PIXELS`, is process-wide and protects the host program, so it is never changed,
not even briefly. These functions lift the limit for one picture, whose size the caller must check before loading it.
"""

import io
import re
import struct
from typing import Any

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

_SEGMENT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xef\xfe]")  # the JPEG markers that a length follows
_START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_HEIGHT_AND_WIDTH = struct.Struct(">HH")
_BEFORE_HEIGHT = 3  # bytes after a start-of-frame marker: the segment's length, and the bits per sample


def open_jpeg(data: bytes) -> JpegImageFile:
    """A JPEG of any size, not yet decoded."""
    try:
        size_offset = _find_size(data)
        height, width = _HEIGHT_AND_WIDTH.unpack_from(data, size_offset)
    except ValueError, struct.error:
        return JpegImageFile(io.BytesIO(data))  # Pillow says what is wrong with it
    if Image.MAX_IMAGE_PIXELS is None or width * height <= Image.MAX_IMAGE_PIXELS:
        return JpegImageFile(io.BytesIO(data))
    return _LargeJpeg(data, size_offset)


def _find_size(data: bytes) -> int:
    """The offset of the picture's height and width. Segments are skipped whole, since one may hold a thumbnail."""
    position = 0
    while marker := _SEGMENT_MARKER.search(data, position):
        position = marker.end()
        if data[position - 1] in _START_OF_FRAME:
            return position + _BEFORE_HEIGHT
        position += int.from_bytes(data[position : position + 2])
    raise ValueError("it has no frame header")


class _LargeJpeg(JpegImageFile):
    """Pillow parses the header with the size set to one pixel, and then decodes the true bytes at the true size."""

    def __init__(self, data: bytes, size_offset: int) -> None:
        file = io.BytesIO(data)
        _HEIGHT_AND_WIDTH.pack_into(file.getbuffer(), size_offset, 1, 1)
        super().__init__(file)
        if self.size != (1, 1):
            raise ValueError("it has several frame headers")
        height, width = _HEIGHT_AND_WIDTH.unpack_from(data, size_offset)
        _HEIGHT_AND_WIDTH.pack_into(file.getbuffer(), size_offset, height, width)
        self._size = width, height


def raise_avif_limit(image: Any, pixels: int) -> None:
    """Let an AVIF of up to `pixels` be loaded, where Pillow stops at half its limit. Other pictures are left alone."""
    pillows_limit = Image.MAX_IMAGE_PIXELS
    if image.format == "AVIF" and pillows_limit is not None and 2 * image.width * image.height > pillows_limit:
        image._decoder = _AvifDecoder(image._decoder, pixels)


class _AvifDecoder:
    """Pillow's decoder, with another limit in place of the one that it is passed."""

    def __init__(self, decoder: Any, pixels: int) -> None:
        self._decoder, self._pixels = decoder, pixels

    def get_frame(self, frame: int, _limit: int) -> Any:
        return self._decoder.get_frame(frame, self._pixels)
