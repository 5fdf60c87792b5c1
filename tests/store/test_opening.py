import sqlite3

import pytest
from making import blobs
from small_state import run_sql

from artstream import ArtstreamError, Pipeline


def foreign(path):
    path.unlink()
    run_sql(path, "CREATE TABLE items (name)")


def garble(path):
    data = path.read_bytes()
    path.write_bytes(data[:8192] + b"\xff" * 8192 + data[16384:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (foreign, "another program's"),
        (lambda path: path.write_text("my notes " * 99), "not an artstream state"),
        (lambda path: run_sql(path, "PRAGMA user_version = 99"), "newer format 99"),
        (lambda path: path.write_bytes(path.read_bytes()[:30000]), "damaged"),
        (garble, "damaged"),
    ],
)
def test_a_state_that_cannot_be_used_is_refused_untouched(tmp_path, spoil, message):
    path = tmp_path / "s.db"
    with Pipeline(path) as pipeline:
        list(pipeline.run(blobs(2, 50)[0]))
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(ArtstreamError, match=f"s.db.*{message}"):
        Pipeline(path)
    assert path.read_bytes() == before


def test_a_second_writer_is_refused_even_through_a_link(tmp_path):
    (tmp_path / "link.db").symlink_to(tmp_path / "s?#%.db")
    with Pipeline(tmp_path / "s?#%.db"), pytest.raises(ArtstreamError, match="Another artstream is writing"):
        Pipeline(tmp_path / "link.db")
    Pipeline(tmp_path / "link.db").close()


def test_nothing_is_made_by_a_reader_or_with_bad_settings(tmp_path):
    with pytest.raises(ArtstreamError, match="no state at"):
        Pipeline(tmp_path / "s.db", read_only=True)
    with pytest.raises(ArtstreamError, match="granularity must"):
        Pipeline(tmp_path / "s.db", granularity=-1)
    assert not list(tmp_path.iterdir())


def test_an_old_sqlite_is_refused_by_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ArtstreamError, match=r"needs SQLite 3\.35 or newer, and this Python has 3\.34\.1"):
        Pipeline(tmp_path / "s.db")
    assert not list(tmp_path.iterdir())


def test_settings_come_from_the_state(tmp_path):
    with Pipeline(tmp_path / "s.db", n_clusters=3, learner="kmeans") as pipeline:
        list(pipeline.run(blobs(4, 30)[0]))
    with Pipeline(tmp_path / "s.db", continuity=True) as pipeline:
        assert pipeline.info()["settings"].items() >= {"n_clusters": 3, "learner": "kmeans", "continuity": True}.items()
    with pytest.raises(ArtstreamError, match="learner kmeans"):
        Pipeline(tmp_path / "s.db", learner="fuzzy-art")
