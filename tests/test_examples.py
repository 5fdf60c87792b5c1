import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from making import library

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name))
        return capsys.readouterr().out.splitlines()

    return run


def test_ingest_loop(example, tmp_path):
    library(tmp_path / "photos", 14)
    lines = example("ingest_loop.py", "photos")
    alerts = [line for line in lines if line.startswith("ALERT")]
    assert len(lines) - len(alerts) == 42
    assert {line.split("/")[1] for line in alerts} == {"red", "green", "blue"}


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_ffmpeg_pipe(tmp_path, tiny_flags):
    subprocess.run(["ffmpeg", "-f", "lavfi", "-i", "testsrc=d=3:s=64x48", "in.avi"], cwd=tmp_path, check=True)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    out = subprocess.check_output([EXAMPLES / "ffmpeg_pipe.sh", "in.avi", *tiny_flags], cwd=tmp_path, env=environment)
    assert [float(json.loads(line)["id"].split("::")[-1]) for line in out.splitlines()] == [0, 0.5, 1, 1.5, 2, 2.5]


def test_class_incremental(example):
    scores = {line.split()[0]: float(line.split()[-1]) for line in example("class_incremental.py")}
    assert scores.keys() == {"ours", "online-kmeans", "kmeans"}
    assert scores["ours"] > 0.6


def test_facets(example):
    _, by_colour, swapped = (float(line.split()[-1]) for line in example("facets.py"))
    assert min(by_colour, swapped) > 0.9


def test_two_backbones(example, cli, tmp_path, tiny_flags):
    library(tmp_path / "photos")
    cli("embed", "photos", "-o", "a.npz", *tiny_flags)
    cli("embed", "photos", "-o", "b.npz", "--preset=fast")
    found = {(line.split("/")[-2], line.split()[-1]) for line in example("two_backbones.py", "3", "a.npz", "b.npz")}
    assert len(found) == len({label for _, label in found}) == 3
