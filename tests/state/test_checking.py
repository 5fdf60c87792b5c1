"""Damage is noticed and named, and what is derived is made again."""

import logging
from pathlib import Path

import numpy as np
import pytest
from small_state import FIRST, X, run_sql

from artstream import Damaged, Pipeline
from artstream.model import snapshot

ZEROED_ARRAYS = "UPDATE arrays SET data = zeroblob(length(data))"
DAMAGE = {
    "UPDATE vectors SET vector = zeroblob(length(vector)) WHERE row = 7": "vector of item 7 fails",
    "DELETE FROM vectors WHERE row = 7": "vector of item 7 is missing",
    """UPDATE facts SET value = replace(value, '"memory": 300', '"memory": 301') WHERE name = 'settings'""": "settings",
    "DELETE FROM facts WHERE name = 'settings'": "settings",
    "UPDATE facts SET value = replace(value, '48', '47') WHERE name = 'space'": "space",
    "UPDATE counters SET value = 2 WHERE name = 'clusters'": "counter of clusters",
    "UPDATE counters SET value = value + 1 WHERE name = 'rows'": "counter of rows",
    "DELETE FROM counters WHERE name = 'items'": "counter of items",
    "UPDATE facts SET value = 'x' WHERE name = 'snapshot'": "snapshot",
    ZEROED_ARRAYS: "array",
}


@pytest.fixture
def closed(library):
    """A closed state with every kind of correction, and what it said."""
    pipeline, (a, b, c, d) = library.pipeline, library.ids
    pipeline.correct([("name", a, "first"), ("merge", a, b), ("move", 7, c), ("separate", *FIRST[2][3:5])])
    pipeline.name(pipeline.split(d), "half")
    library.add(range(403, 420), refine=False)
    library.said = said(pipeline)
    library.view = {result.id: (result.cluster, result.name) for result in pipeline.export()}
    pipeline.close()
    return library


def said(pipeline):
    events = [(event.kind, event.cluster, event.other) for event in pipeline.events()]
    return pipeline.corrections(), events, pipeline.info()["settings"], list(map(pipeline.resolve, range(40)))


def share_in_place(pipeline, view):
    return np.mean([view[result.id] == (result.cluster, result.name) for result in pipeline.export()])


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("cause", [ZEROED_ARRAYS, "DELETE FROM facts WHERE name = 'snapshot'", "model version"])
def test_an_unusable_snapshot_is_rebuilt_under_the_same_ids(closed, cause, read_only, monkeypatch, caplog):
    if cause == "model version":
        monkeypatch.setattr(snapshot, "MODEL_VERSION", snapshot.MODEL_VERSION + 1)
    else:
        run_sql(closed.path, cause)
    stored = closed.path.read_bytes()
    for attempt in range(2):
        caplog.clear()
        with caplog.at_level(logging.WARNING), Pipeline(closed.path, read_only=read_only) as pipeline:
            assert said(pipeline) == closed.said
            assert share_in_place(pipeline, closed.view) > 0.98
        assert ("Rebuilding" in caplog.text) == (read_only or not attempt)
    assert (closed.path.read_bytes() == stored) == read_only


def test_a_sound_state_passes_beside_its_writer_and_is_not_changed_by_a_repair(library, cli):
    assert "is sound" in cli("check", "--state", "s.db").err
    library.pipeline.close()
    stored = Path("s.db").read_bytes()
    assert not cli("check", "--repair", "--state", "s.db").lines
    assert Path("s.db").read_bytes() == stored


@pytest.mark.parametrize(("statement", "named"), DAMAGE.items())
def test_damage_is_named_and_repaired(closed, cli, statement, named):
    run_sql(closed.path, statement)
    assert named in cli("check", "--state", "s.db", status=1).out
    assert all(line["repair"] for line in cli("check", "--repair", "--state", "s.db").lines)
    cli("check", "--state", "s.db")
    with Pipeline(closed.path) as pipeline:
        if "vector" in named:
            assert [failure.id for failure in pipeline.failures()] == [7]
            assert pipeline.add(X[7], 7).cluster == closed.ids[2]
        assert said(pipeline) == closed.said
        assert share_in_place(pipeline, closed.view) > 0.98
        assert pipeline.info()["items"] == len(closed.view)


@pytest.mark.parametrize(("statement", "named"), list(DAMAGE.items())[:8])
def test_damaged_facts_are_never_used(closed, statement, named):
    run_sql(closed.path, statement)
    with pytest.raises(Damaged, match=f"{named.split(' fails')[0]}.*check --repair"), Pipeline(closed.path) as pipeline:
        list(pipeline.export())


def test_corrupt_pages_are_reported_and_left_alone(closed, cli):
    data = closed.path.read_bytes()
    middle = len(data) // 8192 * 4096
    closed.path.write_bytes(damaged := data[:middle] + b"\xff" * 8192 + data[middle + 8192 :])
    assert "restore a copy" in cli("check", "--state", "s.db", status=1).err
    assert "restore a copy" in cli("check", "--repair", "--state", "s.db", status=1).err
    assert closed.path.read_bytes() == damaged
