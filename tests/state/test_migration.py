"""States of format 1, made by its release: `format_1/make.py` says how, and what they hold."""

import json
import runpy
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from making import blobs
from small_state import run_sql

from artstream import Item, Pipeline, Result

FOLDER = Path(__file__).with_name("format_1")
VECTORS, KINDS = runpy.run_path(str(FOLDER / "make.py"))["stream"]()
REPLACED_NAME = 1  # the number of a correction that a later name replaced


@pytest.fixture(params=["corrected", "refined"])
def released(request, tmp_path):
    """What the release said of the state that is now at s.db."""
    shutil.copy(FOLDER / f"{request.param}.db", tmp_path / "s.db")
    return json.loads((FOLDER / f"{request.param}.json").read_text())


def format_of(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def assert_whole(pipeline, released, share=0.99):
    exported = [asdict(result) for result in pipeline.export()]
    pairs = list(zip(exported, released["export"], strict=True))
    assert all(now[key] == then[key] for now, then in pairs for key in ("id", "meta", "novelty"))
    assert np.mean([(now["cluster"], now["name"]) == (then["cluster"], then["name"]) for now, then in pairs]) >= share
    assert [asdict(event) for event in pipeline.events()] == released["events"]
    assert pipeline.failures() == [Result(**failure) for failure in released["failures"]]
    assert pipeline.corrections() == [entry for entry in released["corrections"] if entry["number"] != REPLACED_NAME]
    assert list(map(pipeline.resolve, range(len(released["resolved"])))) == released["resolved"]
    assert pipeline.info()["settings"] == released["settings"]
    assert pipeline.info()["items"] == len(exported)


def test_a_writer_migrates_everything(tmp_path, released, cli):
    for _ in range(2):
        with Pipeline(tmp_path / "s.db") as pipeline:
            assert_whole(pipeline, released)
    assert format_of(tmp_path / "s.db") == 2
    cli("check", "--state", "s.db")


def test_a_reader_leaves_the_file_as_it_is_and_follows_a_later_writer(tmp_path, released, cli):
    stored = (tmp_path / "s.db").read_bytes()
    for command in ("info", "check", "export", "events"):
        cli(command, "--state", "s.db")
    with Pipeline(tmp_path / "s.db", read_only=True) as reader:
        assert_whole(reader, released)
        assert (tmp_path / "s.db").read_bytes() == stored
        cli("correct", "name", "half", "renamed", "--state", "s.db")
        assert "renamed" in {result.name for result in reader.export()}


def test_a_state_on_a_read_only_disk_opens(tmp_path, released, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # permissions do not bind root
    with Pipeline(tmp_path / "s.db", read_only=True) as reader:
        assert_whole(reader, released)
    assert [path.name for path in tmp_path.iterdir()] == ["s.db"]


def test_a_kill_half_way_leaves_format_1(tmp_path, released):
    code = """
import os, sys
from artstream.store import corrections, migration
corrections.Corrections.save = lambda *_: os._exit(9)
migration.open_state(sys.argv[1], writer=True)
"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "s.db"], check=False).returncode == 9
    assert format_of(tmp_path / "s.db") == 1
    with Pipeline(tmp_path / "s.db") as pipeline:
        assert_whole(pipeline, released)


def test_damaged_arrays_cost_no_facts(tmp_path, released):
    run_sql(tmp_path / "s.db", "UPDATE arrays SET data = zeroblob(length(data))")
    with Pipeline(tmp_path / "s.db") as pipeline:
        assert_whole(pipeline, released, share=0.9)


def test_migrated_corrections_hold_as_the_stream_goes_on(tmp_path, released):
    with Pipeline(tmp_path / "s.db") as pipeline:
        list(pipeline.run(VECTORS[::-1] + np.random.default_rng(1).normal(0, 0.02, VECTORS.shape)))
        pairs = list(zip(pipeline.export(), released["export"], strict=False))
        assert np.mean([now.name == then["name"] for now, then in pairs]) > 0.95
        assert len(pipeline.corrections()) == len(released["corrections"]) - 1


def test_migrated_corrections_can_all_be_undone(tmp_path, released):
    with Pipeline(tmp_path / "s.db") as pipeline:
        while pipeline.corrections():
            pipeline.undo()
        for _ in range(2):
            results = [result for result in pipeline.export() if result.meta and result.cluster is not None]
            assert {result.name for result in results} == {None}
            pairings = {(result.meta["kind"], result.cluster) for result in results}
            assert len(pairings) == len(set(KINDS)) == len({cluster for _, cluster in pairings})
            pipeline.refine()


def test_a_state_with_an_unsaved_tail_carries_on(tmp_path):
    """The file holds the first 150 of these rows, a name, a move and a separation."""
    X, y = blobs(3, 70, width=8)
    shutil.copy(FOLDER / "small.db", tmp_path / "s.db")
    with Pipeline(tmp_path / "s.db") as pipeline:
        results = list(pipeline.export())
        assert [(result.id, result.meta) for result in results] == [(i, {"kind": y[i]}) for i in range(150)]
        assert [entry["correction"].split()[0] for entry in pipeline.corrections()] == ["name", "move", "separate"]
        list(pipeline.run(Item(i, x) for i, x in enumerate(X)))
        for view in (results, list(pipeline.export())):
            named = [result.name == "zeros" for result in view]
            assert named[np.argmax(y == 1)]
            assert np.mean(named == (y[: len(view)] == 0)) > 0.9
