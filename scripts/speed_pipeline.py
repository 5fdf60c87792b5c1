"""The speed of the pipeline and the commands, with the state on disk."""

import argparse
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from timing import RANDOM, command, each, photographs, row, seconds, vectors

from artstream import Pipeline
from artstream.numeric.arrays import unit
from extractors.backbone import Backbone
from extractors.decode import Framing, decode, thumbnail


def images(options: argparse.Namespace) -> None:
    from peers import plain_embed, plain_model

    model = plain_model()
    cases = (
        (
            "JPEG files",
            None,
            (("balanced", 1500), ("balanced", 100), ("fast", 6000), ("fast", 24_000), ("accurate", 256)),
        ),
        ("12-megapixel JPEGs", (4000, 3000), (("balanced", 240),)),
    )
    for title, size, presets in cases:
        files = photographs(options, options.scratch / title, max(count for _, count in presets), size)
        plain_embed(files[:4], model)
        peer = max(48 / seconds(partial(plain_embed, files[:48], model, workers)) for workers in (0, 2))
        for preset, count in presets:
            with Pipeline(options.scratch / f"{title}{preset}{count}.db", preset=preset) as pipeline:
                pipeline.load_backbone()
                total = seconds(partial(list, pipeline.run(files[:count])))
            row(f"{count} {title}, {preset} / timm loop", count / total, peer)


def single(options: argparse.Namespace) -> None:
    """One picture per call, and the backbone alone."""
    from peers import plain_embed, plain_model

    files, model = photographs(options, options.scratch / "single", 201, None), plain_model()
    peer = 20 / seconds(partial(each, lambda file: plain_embed([file], model), files[:20]), 2)
    with Pipeline(options.scratch / "single.db") as pipeline:
        pipeline.add(files[0])
        row("Pipeline.add / timm, one at a time", 200 / seconds(partial(each, pipeline.add, files[1:])), peer)
    backbone, pixels = Backbone(), RANDOM.integers(0, 256, (128, 154, 154, 3), np.uint8)
    rate, operations = 128 / seconds(partial(backbone.embed, pixels), 2), 2 * 122 * 384**2 * (11 * 12 + 3)
    print(f"the backbone alone: {rate:.1f} a second, {rate * operations / 1e9:.0f} GOP/s in linear layers")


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


def report(options: argparse.Namespace) -> None:
    """A state of vectors in 200 kinds, given the thumbnails of photographs."""
    count, path, page = options.items // 10, options.scratch / "report.db", options.scratch / "report.html"
    centres = unit(RANDOM.normal(size=(200, 384)))
    with Pipeline(path, n_clusters=200, refiner="none") as pipeline:
        each(len, pipeline.run_batches(centres[i % 200] + RANDOM.normal(0, 0.04, 384) for i in range(count)))
    files = photographs(options, options.scratch / "thumbnails", 599, None)
    jpegs = [thumbnail(decode(file.read_bytes(), Framing(154))) for file in files]
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO thumbnails VALUES (?, ?)", zip(range(count), cycle(jpegs)))
    total = command("report", "--state", path, "-o", page)[0]
    print(f"report of {count:,} items: {total:.1f} s, {page.stat().st_size / 1e6:.1f} MB")


def ray(options: argparse.Namespace) -> None:
    files, rates = photographs(options, options.scratch / "ray", 1700, None), []
    for address in ("local", None):
        start = time.perf_counter()
        with Pipeline(options.scratch / f"ray-{address}.db", ray=address) as pipeline:
            pipeline.add(files[0])
            first = time.perf_counter() - start
            list(pipeline.run(files[:200], refine=False))
            busy = time.process_time()
            rates.append(1500 / seconds(partial(list, pipeline.run(files[200:], refine=False))))
            own = (time.process_time() - busy) / 1.5
            print(f"ray={address}: first result in {first:.0f} s; {own:.1f} ms a picture in this process")
    row("on a local Ray cluster / without Ray", *rates)
