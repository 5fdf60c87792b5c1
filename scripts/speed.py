"""Each row beside its peer, in one run. All inputs are generated, unless --photos or --features are given."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from artstream import FuzzyART, OnlineKMeans, Pipeline, StreamClusterer
from artstream.batch.arrays import unit
from artstream.replay import Dataset, Scenario, replay
from artstream.replay.methods import to_cube
from artstream.replay.metrics import accuracy

RANDOM = np.random.default_rng(0)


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


def art(options: argparse.Namespace) -> None:
    from artlib.optimized.backends.cpp.FuzzyART import FuzzyART as Peer

    features = to_cube(np.vstack(list(vectors(options, 6000))))
    cases = [(features[:3000], 500), (features, 5000)]
    cases += [(RANDOM.random((count, width)), 500) for width, count in ((2, 20_000), (64, 4000), (2048, 1000))]
    for X, categories in cases:
        low, high = 0.0, 1.0
        for _ in range(10):  # the vigilance that gives about this many categories
            ours = FuzzyART((low + high) / 2).fit(X)
            low, high = (ours.vigilance, high) if ours.n_clusters_ < categories else (low, ours.vigilance)
        peer, coded, label = (
            Peer(ours.vigilance, 1e-3, 1.0),
            np.hstack([X, 1 - X]),
            f"{X.shape[1]} wide, {ours.n_clusters_} categories",
        )
        rates = len(X) / seconds(partial(ours.fit, X), 3), len(X) / seconds(partial(peer.fit, coded))
        row(f"FuzzyART.fit, {label}", *rates, f"{np.mean(ours.labels_ == peer.labels_):.1%} same labels")
        n = len(X) // 10
        rates = n / seconds(partial(ours.predict, X[:n]), 3), n / seconds(partial(peer.predict, coded[:n]))
        row("  predict", *rates)
        singles = [partial(each, model.partial_fit, rows[:30, None]) for model, rows in ((ours, X), (peer, coded))]
        row("  one sample per call", 30 / seconds(singles[0], 3), 30 / seconds(singles[1]))


def each(function: Callable[[Any], Any], inputs: Any) -> None:
    for entry in inputs:
        function(entry)


def kmeans(options: argparse.Namespace) -> None:
    from river.cluster import KMeans
    from sklearn.cluster import MiniBatchKMeans

    X = np.vstack(list(vectors(options, 25_600))).astype("f4")
    dicts, batches = [dict(enumerate(x)) for x in X[:200].tolist()], np.split(X, 100)
    for k in (10, 100):
        ours, river, mini = (
            OnlineKMeans(k).partial_fit(X),
            KMeans(k, seed=0),
            MiniBatchKMeans(k, random_state=0).partial_fit(X[:999]),
        )
        rate = 2000 / seconds(partial(each, ours.partial_fit, X[:2000, None]), 3)
        row(f"OnlineKMeans({k}), one sample / river", rate, 200 / seconds(partial(each, river.learn_one, dicts), 3))
        rates = (len(X) / seconds(partial(each, model.partial_fit, batches), 3) for model in (ours, mini))
        row(f"OnlineKMeans({k}), 256 a batch / MiniBatchKMeans", *rates)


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


def images(options: argparse.Namespace) -> None:
    from peers import plain_embed, plain_model

    model = plain_model()
    cases = (
        ("JPEG files", None, (("balanced", 1500), ("fast", 6000), ("accurate", 256))),
        ("12-megapixel JPEGs", (4000, 3000), (("balanced", 240),)),
    )
    for title, size, presets in cases:
        files = photographs(options, options.scratch / title, max(count for _, count in presets), size)
        plain_embed(files[:4], model)
        peer = max(48 / seconds(partial(plain_embed, files[:48], model, workers)) for workers in (0, 2))
        for preset, count in presets:
            with Pipeline(options.scratch / f"{title}{preset}.db", preset=preset) as pipeline:
                pipeline.load_backbone()
                total = seconds(partial(list, pipeline.run(files[:count])))
            row(f"{count} {title}, {preset} / timm loop", count / total, peer)


def stream(options: argparse.Namespace) -> None:
    """The peers get the first 20,000 and 1,000 vectors, where they are at their fastest, at their best thresholds."""
    model = StreamClusterer()
    ours = options.items / sum(seconds(partial(model.partial_fit, batch)) for batch in vectors(options, options.items))
    for name, count in (("birch", 20_000), ("dbstream", 1000)):
        X, y = map(np.concatenate, zip(*labelled(options, count), strict=True))
        data, scenario = Dataset(name, X, y), Scenario("shuffled", holdout=0.05)
        peer = replay(data, scenario, [name], seeds=[0], budget=20)["methods"][name]
        scores = f"ACC {accuracy(y, model.predict(X)):.2f} against {peer['acc']['mean']:.2f}"
        row(
            f"{options.items:,} vectors / {name} at {peer['setting']}",
            ours,
            0.95 * count / peer["seconds"]["mean"],
            scores,
        )


# Linux starts a child's own peak memory at its parent's, unless it is read from here.
_MEASURED = """
import atexit, sys, artstream.cli
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr))
sys.exit(artstream.cli.main())
"""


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


def state(options: argparse.Namespace) -> None:
    for count in (options.items // 10, options.items):
        source, path = options.scratch / f"{count}.npy", options.scratch / f"{count}.db"
        with open(source, "wb") as file:
            for number, batch in enumerate(vectors(options, count)):
                if not number:
                    np.lib.format.write_array_header_1_0(
                        file, {"descr": "<f2", "fortran_order": False, "shape": (count, batch.shape[1])}
                    )
                file.write(batch.astype("<f2").tobytes())
        total, peak = command("cluster", source, "--state", path)
        size = path.stat().st_size / count
        print(f"cluster, {count:,}: {total / count * 1e6:.0f} us and {size:.0f} bytes an item, peak {peak:.0f} MB")
    for arguments in (["--help"], ["info", "--state", path], ["export", "--state", path]):
        print(f"{arguments[0]}: {command(*arguments)[0]:.2f} s", flush=True)


def restart(options: argparse.Namespace) -> None:
    files, path = photographs(options, options.scratch / "two", 2, None), options.scratch / "restart.db"
    command("cluster", files[0], "--state", path)
    loading = seconds(
        partial(
            subprocess.run,
            [sys.executable, "-c", "import peers, os; peers.plain_model(); os._exit(0)"],
            cwd=Path(__file__).parent,
        ),
        2,
    )
    first = command("cluster", files[1], "--state", path, first_line=True)[0]
    print(f"first result: {first:.1f} s; torch and the weights alone: {loading:.1f} s")
    (folder := options.scratch / "many").mkdir()
    for i in range(options.items // 10):  # copies, so that the first run embeds nothing; a rerun does not read them
        os.link(files[i // 60_000 % 2], folder / f"{i}.jpg")
    command("cluster", folder, "--state", path)
    print(f"rerun over {options.items // 10:,} unchanged files: {command('cluster', folder, '--state', path)[0]:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (art, kmeans, images, stream, state, restart)}
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(parts)} (default: all)")
    parser.add_argument("--photos", type=Path, help="a folder of JPEG photographs")
    parser.add_argument("--features", type=Path, help="an .npz of real features")
    parser.add_argument("--items", type=int, default=1_000_000, help="the length of the long streams")
    options = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores\n{'items a second':52}{'ours':>12}{'peer':>12}{'ratio':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name in options.parts or parts:
            parts[name](options)


if __name__ == "__main__":
    main()
