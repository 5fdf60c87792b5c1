"""The clocks and inputs that the speed benchmarks share."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from artstream.numeric.arrays import unit

RANDOM = np.random.default_rng(0)
# Linux starts a child's own peak memory at its parent's, unless it is read from here.
_MEASURED = """
import atexit, sys, artstream.cli
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr))
sys.exit(artstream.cli.main())
"""


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def row(name: str, ours: float, peer: float, note: str = "") -> None:
    """Both are items a second."""
    print(f"{name:52}{ours:>12,.1f}{peer:>12,.1f}{ours / peer:>8.1f}x  {note}", flush=True)


def each(function: Callable[[Any], Any], inputs: Any) -> None:
    for entry in inputs:
        function(entry)


def labelled(options: argparse.Namespace, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of real features with jitter, or else of fifty Gaussian kinds, with their classes."""
    base, classes, noise = unit(np.random.default_rng(1).normal(size=(50, 384))), np.arange(50), 0.05
    if options.features:
        base, classes, noise = unit(np.load(options.features)["x"].astype("f4")), np.load(options.features)["y"], 0.015
    for start in range(0, count, 1000):
        rows = RANDOM.integers(0, len(base), min(1000, count - start))
        yield unit(base[rows] + noise * RANDOM.standard_normal((len(rows), base.shape[1]), "f4")), classes[rows]


def vectors(options: argparse.Namespace, count: int) -> Iterator[np.ndarray]:
    return (X for X, _ in labelled(options, count))


def photographs(options: argparse.Namespace, folder: Path, count: int, size: tuple[int, int] | None) -> list[Path]:
    """Distinct JPEG files: copies of the given photographs or of scikit-learn's two, at `size` if one is given."""
    from sklearn.datasets import load_sample_images

    given = sorted(options.photos.glob("**/*.jpg")) if options.photos else []
    folder.mkdir()
    for i in range(min(count, 8 if size else 600)):
        photo = (
            Image.open(given[i * 7 % len(given)])
            if given
            else Image.fromarray(load_sample_images().images[i % 2]).rotate(i)
        )
        pixels = np.asarray(photo.convert("RGB").resize(size or photo.size))
        grain = RANDOM.integers(0, 6, pixels.shape, np.uint8)
        Image.fromarray(np.minimum(pixels, 249) + grain).save(folder / f"{i}.jpg", quality=90)
    made = sorted(folder.iterdir())
    for i in range(len(made), count):  # bytes after the end mark make a new file of the same picture
        (folder / f"{i}.jpg").write_bytes(made[i % len(made)].read_bytes() + b"%d" % i)
    return sorted(folder.iterdir())


def command(*arguments: Any, first_line: bool = False) -> tuple[float, float]:
    """The seconds and peak megabytes of one `artstream` command, or of its first line."""
    start, output = time.perf_counter(), subprocess.PIPE if first_line else subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, "-c", _MEASURED, *map(str, arguments)], stdout=output, stderr=subprocess.PIPE
    )
    early = process.stdout and process.stdout.readline() and time.perf_counter() - start
    messages = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(messages.decode())
    return early or time.perf_counter() - start, int(messages.split()[-1]) / 1024
