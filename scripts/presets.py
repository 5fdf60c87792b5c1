"""The 10-neighbour accuracy of each preset, beside a plain timm loop at 224 px in float32.

python scripts/presets.py CIFAR10.npz CIFAR100.npz CLASS_FOLDERS

Each set gives 1,000 pictures at most, from 20 classes at most. Every picture is classified by its 10 nearest others.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from peers import plain_embed
from PIL import Image

from artstream import Pipeline
from artstream.grouping.neighbours import nearest
from artstream.numeric.arrays import unit
from extractors import PRESETS


def pictures(path: Path) -> tuple[list[Image.Image] | list[Path], np.ndarray]:
    if path.is_dir():
        files = sorted(path.glob("*/*.jpg"))[:1000]
        return files, np.unique([file.parent.name for file in files], return_inverse=True)[1]
    x, y = (np.load(path)[name] for name in "xy")
    rows = np.flatnonzero(y % max(1, (y.max() + 1) // 20) == 0)[:1000]
    return [Image.fromarray(picture) for picture in x[rows]], y[rows]


def embeddings(images: list[Image.Image] | list[Path]) -> Iterator[tuple[str, np.ndarray]]:
    yield "plain", plain_embed(images)
    for preset in PRESETS:
        with Pipeline(preset=preset) as pipeline:
            yield preset, np.array([vector for _, vector in pipeline.embed(images)], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    for path in parser.parse_args().sets:
        images, y = pictures(path)
        for name, X in embeddings(images):
            votes = y[nearest(unit(X), 10)[0]]
            print(f"{path.stem} {name}: {np.mean([np.bincount(row).argmax() for row in votes] == y):.3f}", flush=True)


if __name__ == "__main__":
    main()
