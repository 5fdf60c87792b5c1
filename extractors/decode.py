"""Pictures as a viewer shows them, reduced to the square that a backbone takes."""

import io
import threading
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError

from extractors.errors import PictureError
from extractors.large_pictures import open_jpeg, raise_avif_limit

MAX_PIXELS = 89_000_000
"""Below Pillow's own limit, which belongs to the host program and is left alone."""
MAX_JPEG_PIXELS = 260_000_000
"""JPEGs are decoded at reduced size, so far larger ones fit in memory."""
THUMBNAIL_SIDE = 96
_LARGE = 25_000_000  # pixels; larger pictures take turns, which caps memory however many threads decode
_ONE_AT_A_TIME = threading.Lock()

pillow_heif.register_heif_opener(thumbnails=False)
# Named, because some of Pillow's other readers start outside programs.
_FORMATS = ("PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF", "PPM", "JPEG2000", "ICO")
_ORIENTATION_TAG = 0x0112
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels of the upright picture."""


@dataclass(frozen=True)
class Framing:
    """How a backbone wants its pictures: `size` pixels a side, showing the central `crop` of the picture."""

    size: int
    crop: float = 1.0
    squash: bool = False
    interpolation: str = "bicubic"


def decode(source: bytes | Image.Image | np.ndarray, framing: Framing, box: Box | None = None) -> np.ndarray:
    """An upright (size, size, 3) uint8 array. Animations give their first frame."""
    try:
        if isinstance(source, bytes):
            image, scale = _open(source, framing.size / framing.crop, box)
        else:
            image, scale = (from_array(source) if isinstance(source, np.ndarray) else source), 1.0
        _check_size(image, MAX_PIXELS)
        with _ONE_AT_A_TIME if image.width * image.height > _LARGE * scale**2 else nullcontext():
            return _render(image, framing, box, scale)
    except PictureError:
        raise
    except UnidentifiedImageError:
        raise PictureError("not a picture in a known format" if source else "the file is empty") from None
    except Image.DecompressionBombError:
        raise PictureError(f"the picture is over the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's readers raise almost every kind of exception on damaged files
        raise PictureError(f"the picture is damaged: {error}") from None


def _render(image: Image.Image, framing: Framing, box: Box | None, scale: float) -> np.ndarray:
    image.load()
    # After loading, since TIFF turns itself as it loads. Pillow's own helper raises on unrelated bad tags.
    turn = _TURNS.get(_orientation(image))
    if box is not None:
        image, turn = _cut(image if turn is None else image.transpose(turn), box, scale), None
    image = _frame(_opaque(_eight_bit(image)), framing)
    return np.asarray((image if turn is None else image.transpose(turn)).convert("RGB"))


def detach(image: Image.Image) -> Image.Image:
    """A loaded, upright copy, which outlives the caller's file and buffer."""
    _check_size(image, MAX_PIXELS)
    try:
        image.load()
    except Exception as error:
        raise PictureError(f"the picture is damaged or closed: {error}") from None
    turn = _TURNS.get(_orientation(image))
    copy = image.copy() if turn is None else image.transpose(turn)
    copy.info = {key: value for key, value in image.info.items() if key == "transparency"}
    copy.getexif().clear()
    return copy


def thumbnail(pixels: np.ndarray, side: int = THUMBNAIL_SIDE) -> bytes:
    """A small JPEG of a decoded picture."""
    image, out = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side), Image.Resampling.HAMMING)
    image.save(out, "JPEG", quality=75)
    return out.getvalue()


def from_array(array: np.ndarray) -> Image.Image:
    """A picture from (H, W) or (H, W, 1 to 4) values: whole numbers from 0 to 255, uint16, or floats in [0, 1]."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
        raise PictureError(f"an array of shape {array.shape} is no picture: NumPy pictures have channels last")
    if array.dtype == np.uint16:
        array = _to_bytes(array)
    elif array.dtype != np.uint8:
        top = 255 if array.dtype.kind in "iu" else 1
        if array.dtype.kind not in "biuf" or not -0.02 <= array.min() <= array.max() <= top + 0.02:
            raise PictureError(f"a {array.dtype} picture needs values from 0 to {top}, not normalised")
        array = np.rint(np.clip(array * (255 / top), 0, 255)).astype(np.uint8)
    return Image.fromarray(array)


def _open(data: bytes, side: float, box: Box | None) -> tuple[Image.Image, float]:
    """The picture, and by how much it was reduced."""
    if not data.startswith(b"\xff\xd8\xff"):
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        raise_avif_limit(image, MAX_PIXELS)
        return image, 1.0
    image = open_jpeg(data)
    _check_size(image, MAX_JPEG_PIXELS)
    width, height = image.size
    shortest = min(width, height) if box is None else max(1, min(box[2] - box[0], box[3] - box[1]))
    scale = min(side / shortest, 0.5 if width * height > MAX_PIXELS else 1)
    image.draft(None, (max(1, int(width * scale)), max(1, int(height * scale))))
    return image, image.width / width


def _check_size(image: Image.Image, limit: int) -> None:
    if image.width * image.height > limit:
        raise PictureError(f"the picture has {image.width} x {image.height} pixels, over the limit of {limit:,}")


def _orientation(image: Image.Image) -> Any:
    try:
        return image.getexif().get(_ORIENTATION_TAG)
    except Exception:  # a viewer shows a picture whose EXIF block is broken
        return None


def _cut(image: Image.Image, box: Box, scale: float) -> Image.Image:
    left, top, right, bottom = np.clip(np.multiply(box, scale), 0, image.size * 2)
    if not (left < right and top < bottom):
        raise PictureError(f"the box {list(box)} holds no part of the picture")
    return image.crop((int(left), int(top), int(np.ceil(right)), int(np.ceil(bottom))))


def _to_bytes(values: np.ndarray) -> np.ndarray:
    """Deep values at 8 bits. Files often hold 10, 12 or 14 bits in 16, so the depth is read from the values."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0, copy=False)
    low, high = min(float(values.min()), 0), float(values.max())
    widened = high > 255 and not (values[::7, ::7] % 257).any()  # an 8-bit picture saved at 16 bits
    depths = (65535,) if widened else (1.02, 255, 1023, 4095, 16383, 65535)
    top = int(next((depth for depth in depths if high <= depth), high))
    values -= low
    values *= 255 / (top - low)
    return np.rint(values, out=values).clip(0, 255, out=values).astype(np.uint8)


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)
    grey = Image.fromarray(_to_bytes(values))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _opaque(image: Image.Image) -> Image.Image:
    """RGB or grey. Transparency lies on white, or on black where everything visible is itself nearly white."""
    if not image.has_transparency_data:
        return image if image.mode in ("RGB", "L") else image.convert("RGB")
    image = image.convert("RGBA")
    alpha = image.getchannel("A")
    invisible_on_white = not any(image.convert("L").histogram(alpha)[:224])
    canvas = Image.new("RGB", image.size, "black" if invisible_on_white else "white")
    canvas.paste(image, mask=alpha)
    return canvas


def _frame(image: Image.Image, framing: Framing) -> Image.Image:
    """Crop and resize in one step, so that a thin picture is never enlarged whole."""
    width, height = image.size
    across, down = (width, height) if framing.squash else (min(width, height),) * 2
    left, top = (width - across * framing.crop) / 2, (height - down * framing.crop) / 2
    resample = Image.Resampling[framing.interpolation.upper()]
    return image.resize((framing.size,) * 2, resample, (left, top, width - left, height - top), reducing_gap=2.0)
