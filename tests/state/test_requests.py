"""Requests from other processes, erasure beside readers, and callbacks that fail."""

import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from making import blobs

from artstream import ArtstreamError, Item, NotErased, Pipeline
from artstream.pipeline import request
from artstream.store import erasure

X = blobs(3, 60, shuffle=False)[0]
ITEMS = [Item(f"item-{i}", x) for i, x in enumerate(X)]


@pytest.fixture
def state(tmp_path):
    with Pipeline(tmp_path / "s.db", refiner="none") as pipeline:
        list(pipeline.run([*ITEMS, Item("secret", X[0] + 0.01)]))
    return tmp_path / "s.db"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def inbox_of(state):
    with closing(sqlite3.connect(state)) as connection:
        return connection.execute("SELECT * FROM inbox").fetchall()


def is_on_disk(state):
    """Read by another process, since closing these files here would drop the locks of the test's own reader."""
    files = [file for file in state.parent.glob("s.db*") if not file.name.endswith("-shm")]
    return b"secret" in subprocess.run(["cat", *files], capture_output=True).stdout


@pytest.mark.parametrize("restart", [False, True])
def test_the_request_of_a_killed_command_is_dropped(state, restart):
    pipeline = Pipeline(state)
    command = [sys.executable, "-m", "artstream", "correct", "forget", "secret", "--state", state]
    with pipeline.state.lock:  # as during a long refinement
        with subprocess.Popen(command) as process:
            wait_until(lambda: inbox_of(state))
            process.kill()
        if restart:
            subprocess.run("mkdir crashed && cp s.db* crashed", shell=True, check=True, cwd=state.parent)
    if restart:
        pipeline.close()
        pipeline = Pipeline(state := state.parent / "crashed/s.db")
    with pipeline:
        wait_until(lambda: not inbox_of(state))
        assert "secret" in [result.id for result in pipeline.export()]
    assert [file.name for file in state.parent.iterdir()] == ["s.db"]


@contextmanager
def reading(state):
    with closing(sqlite3.connect(state, check_same_thread=False)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM items")
        yield reader


def test_forget_says_that_it_waits_for_a_reader_and_then_erases(state, caplog):
    with Pipeline(state) as pipeline, reading(state) as reader, ThreadPoolExecutor() as pool:
        forgetting = pool.submit(pipeline.forget, "secret")
        wait_until(lambda: "another program is reading" in caplog.text)
        assert pipeline.add(X[1] + 0.01).error is None
        reader.rollback()
        forgetting.result()
        assert not is_on_disk(state)


@pytest.mark.parametrize("running", [False, True])
def test_an_erasure_that_a_reader_prevents_is_an_error_and_is_finished_later(state, monkeypatch, running):
    monkeypatch.setattr(erasure, "PATIENCE", 0.2)
    with reading(state) as reader:
        pipeline = Pipeline(state) if running else None
        with pytest.raises(NotErased, match="another program is reading"):
            request(state, {"correct": [["forget", "secret"]]})
        assert is_on_disk(state)
        reader.rollback()
        with pipeline or Pipeline(state) as pipeline:
            wait_until(lambda: not is_on_disk(state))
            assert "secret" not in [result.id for result in pipeline.export()]


def test_a_callback_that_raises_loses_no_result_and_no_event(caplog):
    events = []
    with Pipeline(on_event=lambda event: events.append(event) or 1 / 0, refiner="none") as pipeline:
        assert [result.id for result in pipeline.run(ITEMS)] == [item.id for item in ITEMS]
        assert len(events) >= 3
        assert events == pipeline.events()
    assert caplog.text.count("ZeroDivisionError") == len(events)


def test_events_after_an_interrupted_callback_come_with_the_next_call():
    events = []

    def interrupted_once(event):
        events.append(event)
        if len(events) == 1:
            raise KeyboardInterrupt

    with Pipeline(on_event=interrupted_once, refiner="none") as pipeline:
        with pytest.raises(KeyboardInterrupt):
            list(pipeline.run(ITEMS))
        list(pipeline.run(ITEMS))
        assert events == pipeline.events()


@pytest.mark.parametrize("error", [RuntimeError, SystemExit])
def test_the_inbox_outlives_a_failing_callback_and_a_malformed_request(state, error):
    def fail(event):
        raise error

    with Pipeline(state, on_event=fail) as pipeline, ThreadPoolExecutor() as pool:
        a, b, c = (cluster["cluster"] for cluster in pipeline.info()["clusters"])
        with pytest.raises(ArtstreamError):
            pool.submit(request, state, {"correct": [7]}).result(60)
        for other in (b, c):
            pool.submit(request, state, {"correct": [["merge", a, other]]}).result(60)
        assert pipeline.n_clusters == 1
