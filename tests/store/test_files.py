"""What happens to a state's files while it is open: renaming, deleting, reading as an input, and permissions."""

import errno
import os
import re
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest
from making import blobs

from artstream import ArtstreamError, Item, Pipeline, StateMoved, write_report
from artstream.pipeline import request
from artstream.store import locks

X = blobs(3, 40)[0]


def filled(path):
    pipeline = Pipeline(path, refiner="none")
    list(pipeline.run((Item(i, x) for i, x in enumerate(X[:100])), refine=False))
    return pipeline


def ids_in(path):
    with Pipeline(path, read_only=True) as pipeline:
        return [result.id for result in pipeline.export()]


def place_named(message):
    return Path(re.search(r"answered is in (.*)\.$", str(message), re.MULTILINE)[1])


def elsewhere(*arguments):
    return subprocess.run([sys.executable, "-m", "artstream", *map(str, arguments)], capture_output=True, text=True)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def replace_with_another_state(path):
    Pipeline(path.with_name("other.db")).close()
    path.with_name("other.db").replace(path)


ACCIDENTS = {
    "renamed": lambda path: path.rename(path.with_name("renamed.db")),
    "folder renamed": lambda path: path.parent.rename(path.parent.with_name("renamed")),
    "deleted": Path.unlink,
    "all deleted": lambda path: [file.unlink() for file in list(path.parent.glob("s.db*"))],
    "folder deleted": lambda path: shutil.rmtree(path.parent),
    "log deleted": lambda path: os.remove(f"{path}-wal"),
    "log index deleted": lambda path: os.remove(f"{path}-shm"),
    "replaced": replace_with_another_state,
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_writer_whose_state_goes_answers_nothing_more_and_loses_nothing(tmp_path, monkeypatch, accident):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (path := tmp_path / "folder/s.db").parent.mkdir()
    with filled(path) as pipeline:
        with pipeline.state.lock:  # or the rescue could begin while the files are still being deleted
            ACCIDENTS[accident](path)
        for _ in range(2):
            with pytest.raises(StateMoved) as raised:
                pipeline.add(X[100], 100)
    place = place_named(raised.value)
    assert ids_in(place) == list(range(100))
    assert mode_of(place) == 0o600
    copied = ("deleted" in accident and "log" not in accident) or accident == "replaced"
    assert list(tmp_path.rglob("*rescued*")) == [place] * copied
    if accident == "replaced":
        assert ids_in(path) == []
    with Pipeline(place) as pipeline:
        assert pipeline.add(X[100], 100).error is None


def test_a_state_deleted_during_a_commit_gives_no_answer(tmp_path, monkeypatch):
    with filled(tmp_path / "s.db") as pipeline:
        save = pipeline.state.save
        monkeypatch.setattr(pipeline.state, "save", lambda: os.remove(tmp_path / "s.db") or save())
        with pytest.raises(StateMoved) as raised:
            pipeline.add(X[100], 100)
    assert ids_in(place_named(raised.value))[:100] == list(range(100))


def test_an_idle_writer_saves_at_once_and_says_so_on_closing(tmp_path, caplog):
    pipeline = filled(tmp_path / "s.db")
    (tmp_path / "s.db").unlink()
    deadline = time.monotonic() + 30
    while not caplog.messages and time.monotonic() < deadline:
        time.sleep(0.02)
    assert ids_in(place_named(caplog.text)) == list(range(100))
    with pytest.raises(StateMoved):
        pipeline.close()
    assert len(list(tmp_path.iterdir())) == 1


def test_a_renamed_state_is_copied_if_a_reader_keeps_it_incomplete(tmp_path):
    with filled(tmp_path / "s.db") as pipeline, closing(sqlite3.connect(tmp_path / "s.db")) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM items")
        pipeline.add(X[100], 100)
        (tmp_path / "s.db").rename(tmp_path / "renamed.db")
        with pytest.raises(StateMoved, match="rescued") as raised:
            pipeline.add(X[101], 101)
    assert ids_in(place_named(raised.value)) == list(range(101))


def test_a_request_to_a_state_that_goes_makes_no_new_one(tmp_path, monkeypatch):
    filled(tmp_path / "s.db").close()
    monkeypatch.setattr("artstream.store.inbox.reply_to", lambda *_: os.remove(tmp_path / "s.db"))
    with pytest.raises(StateMoved):
        request(tmp_path / "s.db", {"refine": {}})
    assert not (tmp_path / "s.db").exists()


@pytest.mark.parametrize("survive_closing", [locks.SURVIVE_CLOSING, False])
def test_a_second_writer_is_refused_whatever_becomes_of_the_names(tmp_path, monkeypatch, survive_closing):
    monkeypatch.setattr(locks, "SURVIVE_CLOSING", survive_closing)
    with filled(tmp_path / "s.db") as pipeline:
        (tmp_path / "s.db.lock").unlink()
        (tmp_path / "twin.db").hardlink_to(tmp_path / "s.db")
        for name in ("s.db", "twin.db"):
            with pytest.raises(ArtstreamError, match="Another artstream is writing"):
                Pipeline(tmp_path / name)
            assert "Another artstream is writing" in elsewhere("cluster", "x.npy", "--state", tmp_path / name).stderr
        assert pipeline.add(X[100], 100).error is None
    assert ids_in(tmp_path / "twin.db") == list(range(101))


def is_marked_in_use(path):
    """Whether another process is refused the lock under which SQLite deletes the log."""
    code = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'r+b'), fcntl.LOCK_EX | fcntl.LOCK_NB, 510, 0x40000002)"
    return b"BlockingIOError" in subprocess.run([sys.executable, "-c", code, path], capture_output=True).stderr


def test_the_open_state_is_no_input_and_no_output(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "SURVIVE_CLOSING", False)  # as on macOS, where nothing else keeps the lock
    with filled(path := tmp_path / "s.db") as pipeline:
        for name in ("link.jpg", "link.csv"):
            (tmp_path / name).symlink_to(path)
        inputs = [path, f"{path}-wal", f"{path}-shm", tmp_path / "link.jpg", tmp_path / "link.csv"]
        assert {result.error for result in pipeline.run(inputs)} == {"this file belongs to the state in use"}
        with pytest.raises(ArtstreamError, match="not an artstream report"):
            write_report(pipeline, path)
        Pipeline(path, read_only=True).close()
        assert is_marked_in_use(path)
    assert not is_marked_in_use(path)


@pytest.mark.skipif(not locks.SURVIVE_CLOSING, reason="only Linux has locks that belong to a descriptor")
def test_the_host_program_may_read_the_open_states_files(tmp_path):
    with filled(path := tmp_path / "s.db") as pipeline:
        for file in tmp_path.iterdir():
            file.read_bytes()
        assert is_marked_in_use(path)
        assert elsewhere("info", "--state", path).returncode == 0
        assert pipeline.add(X[100], 100).error is None
    assert [file.name for file in tmp_path.iterdir()] == ["s.db"]


def test_a_file_system_without_range_locks_still_has_one_writer(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.fcntl", unsupported)
    with filled(tmp_path / "s.db"):
        assert "Another artstream" in elsewhere("cluster", "x.npy", "--state", tmp_path / "s.db").stderr


def test_a_closed_state_is_whole_even_while_a_reader_has_it_open(tmp_path):
    with filled(tmp_path / "s.db") as pipeline, Pipeline(tmp_path / "s.db", read_only=True):
        pipeline.close()
        subprocess.run(["cp", tmp_path / "s.db", tmp_path / "copy.db"], check=True)
    assert ids_in(tmp_path / "copy.db") == list(range(100))


def test_a_copy_made_by_sqlite_carries_on_beside_readers(tmp_path):
    filled(tmp_path / "s.db").close()
    with closing(sqlite3.connect(tmp_path / "s.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(tmp_path / "copy.db")])
    assert len(ids_in(tmp_path / "copy.db")) == 100
    with Pipeline(tmp_path / "copy.db") as pipeline:
        pipeline.add(X[100], 100)
        assert len(ids_in(tmp_path / "copy.db")) == 101


def test_a_state_is_private_and_synced_fully(tmp_path):
    umask = os.umask(0)
    try:
        with filled(tmp_path / "s.db") as pipeline:
            modes = {file.name: mode_of(file) for file in tmp_path.iterdir()}
            assert pipeline.state.database.one("PRAGMA fullfsync") == (1,)
    finally:
        os.umask(umask)
    assert modes == dict.fromkeys(["s.db", "s.db-wal", "s.db-shm", "s.db.lock"], 0o600)


def test_permissions_that_a_user_has_set_are_kept(tmp_path):
    state, report, link = tmp_path / "s.db", tmp_path / "report.html", tmp_path / "link.html"
    state.touch()
    state.chmod(0o640)
    filled(state).close()
    with Pipeline(state) as pipeline:
        write_report(pipeline, report)
        report.chmod(0o600)
        link.symlink_to(report)
        pipeline.name(next(result.cluster for result in pipeline.export()), "renamed since")
        write_report(pipeline, link)
    assert (mode_of(state), mode_of(report), link.is_symlink()) == (0o640, 0o600, True)
    assert "renamed since" in report.read_text()
