"""Inputs for the tests, all generated."""

import io
import tarfile

import numpy as np
from PIL import Image

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 40), "blue": (30, 40, 220)}
MARKUP = """"><script>alert(1)</script><img src=x onerror='alert(2)'> {{7*7}} &amp;"""


def blobs(classes=4, each=100, width=48, noise=0.07, seed=0, shuffle=True):
    """Vectors around orthogonal directions, and their classes. `each` may give one size per class."""
    random = np.random.default_rng(seed)
    y = np.repeat(np.arange(classes), each)
    if shuffle:
        random.shuffle(y)
    return (np.eye(width)[y] + random.normal(0, noise, (len(y), width))).astype(np.float32), y


def commonest(labels):
    return int(np.bincount(np.asarray(labels) + 1).argmax()) - 1


def picture(colour="red", seed=0, size=(48, 40)):
    noise = np.random.default_rng(seed).normal(0, 25, (size[1], size[0], 3))
    return Image.fromarray(np.clip(noise + COLOURS[colour], 0, 255).astype(np.uint8))


def encoded(image, format="PNG", **options):
    out = io.BytesIO()
    image.save(out, format, **options)
    return out.getvalue()


def library(root, each=10):
    """A folder per colour. Returns the files in the order that a walk gives."""
    for colour in COLOURS:
        (root / colour).mkdir(parents=True)
        for i in range(each):
            picture(colour, i).save(root / colour / f"{i:02}.png")
    return sorted(root.glob("*/*.png"))


def tar(members, mode="w"):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()
