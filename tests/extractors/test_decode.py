import io
import struct
import zlib

import numpy as np
import pytest
from making import encoded, picture
from PIL import Image

from extractors import PictureError
from extractors.decode import Framing, decode, detach

FRAMING = Framing(32)
RAMP = np.add.outer(np.arange(48) * 2, np.arange(64) * 2.5).round().astype(np.uint8)


def gap(a, b):
    return np.abs(decode(a, FRAMING).astype(int) - decode(b, FRAMING)).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("tag", "turn"), [(2, 0), (3, 3), (4, 1), (5, 5), (6, 2), (7, 6), (8, 4)])
def test_orientation_is_applied_once(format, tag, turn):
    exif = Image.Exif()
    exif[0x0112] = tag
    data = encoded(Image.fromarray(RAMP).transpose(turn), format, exif=exif)
    assert gap(data, RAMP) < 2
    assert gap(detach(Image.open(io.BytesIO(data))), RAMP) < 2


def test_a_badly_typed_tag_does_not_stop_rotation():
    entries = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72\0\0")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    assert gap(encoded(Image.fromarray(RAMP).transpose(2), "JPEG", exif=exif), RAMP) < 2


@pytest.mark.parametrize(
    ("values", "format"),
    [
        (RAMP.astype(np.uint16) * 257, "PNG"),
        ((RAMP.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        (RAMP.astype(np.uint16) * 16, "PNG"),
        (RAMP.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_deep_pictures_look_like_their_twins(values, format):
    assert gap(encoded(Image.fromarray(values), format), RAMP) < 1.5


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("P", "GIF"), ("RGBA", "PNG"), ("RGB", "AVIF"), ("RGB", "HEIF"), ("L", "BMP")],
)
def test_modes_and_formats(mode, format):
    assert gap(encoded(Image.fromarray(RAMP).convert(mode), format), RAMP) < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("ink", [0, 255])
def test_shapes_on_transparency_stay_visible(mode, ink):
    drawing = Image.new("RGBA", (32, 32), (ink, ink, ink, 0))
    drawing.paste((ink, ink, ink, 255), (8, 8, 24, 24))
    pixels = decode(encoded(drawing.quantize(4) if mode == "P" else drawing.convert(mode)), FRAMING)
    assert (pixels[16, 16, 0], pixels[0, 0, 0]) == (ink, 255 - ink)


@pytest.mark.parametrize("size", [(1, 20000), (20000, 1), (1, 1)])
def test_thin_pictures(size):
    assert (decode(encoded(Image.new("RGB", size, "red")), FRAMING) == (255, 0, 0)).all()


def test_a_200_megapixel_jpeg_works_and_leaves_pillow_alone():
    limit = Image.MAX_IMAGE_PIXELS
    assert (decode(encoded(Image.new("L", (16320, 12240), 128), "JPEG"), FRAMING) == 128).all()
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_large_jpeg_keeps_its_content_and_orientation_behind_a_thumbnail(monkeypatch):
    """An EXIF block holds a whole small JPEG, whose size must not be taken for the picture's."""
    exif = Image.Exif()
    exif[0x0112], exif[0x927C] = 6, encoded(picture(size=(8, 8)), "JPEG")
    data = encoded(Image.fromarray(RAMP).transpose(2), "JPEG", exif=exif)
    expected = decode(data, FRAMING)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1500)
    assert np.array_equal(decode(data, FRAMING), expected)


def test_a_48_megapixel_avif_works_and_leaves_pillow_alone():
    limit = Image.MAX_IMAGE_PIXELS
    data = encoded(Image.new("L", (8000, 6000), 128), "AVIF", speed=10)
    assert np.abs(decode(data, FRAMING).astype(int) - 128).max() <= 2
    assert limit == Image.MAX_IMAGE_PIXELS


def test_a_heic_photograph_is_turned_upright_once():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(Image.fromarray(RAMP).transpose(2).convert("RGB"), "HEIF", exif=exif.tobytes(), quality=95)
    assert data[4:12] == b"ftypheic"
    assert gap(data, RAMP) < 3


def test_a_box_is_in_upright_pixels_of_the_full_picture():
    image = Image.new("RGB", (1600, 800), "red")
    image.paste("blue", (800, 0, 1600, 400))
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(image.transpose(2), "JPEG", exif=exif)
    assert decode(data, FRAMING, (900, 20, 1500, 380))[..., 2].min() > 240
    with pytest.raises(PictureError, match="no part"):
        decode(data, FRAMING, (2000, 0, 2100, 50))


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 0, 0, 0, 0)
    small = encoded(Image.new("L", (1, 1)))
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "empty"),
        (b"some text", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (encoded(picture(), "JPEG")[:900], "damaged"),
        (huge_png(), "over the limit"),
        (np.full((8, 8, 3), -2.0), "from 0 to 1"),
        (np.full((8, 8), np.nan), "from 0 to 1"),
        (np.zeros((3, 32, 32), np.uint8), "channels last"),
    ],
    ids=range(8),
)
def test_bad_pictures_say_why(source, message):
    with pytest.raises(PictureError, match=message):
        decode(source, FRAMING)
