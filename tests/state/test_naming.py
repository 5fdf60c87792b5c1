"""Naming only names, and confirming freezes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from making import blobs, commonest

from artstream import Item, Pipeline
from artstream.replay.metrics import accuracy

X, Y = blobs(4, 150)


def feed(pipeline, rows):
    list(pipeline.run(Item(row, X[row]) for row in rows))
    return np.array([result.cluster for result in pipeline.export()])


@pytest.fixture
def lumped(tmp_path):
    """A pipeline that was told to make two clusters of four kinds, and its labels."""
    with Pipeline(tmp_path / "s.db", refiner="none", granularity=0.5) as pipeline:
        yield pipeline, feed(pipeline, range(200))


@pytest.mark.parametrize("verb", ["name", "move"])
def test_a_mentioned_cluster_goes_on_improving(lumped, verb):
    pipeline, before = lumped
    lump = commonest(before)
    pipeline.name(lump, "lump") if verb == "name" else pipeline.move(int(np.argmax(before == lump)), lump)
    pipeline.refine(granularity=1)
    after = feed(pipeline, range(600))
    assert accuracy(Y, after) > 0.99
    assert set(before[after[:200] == lump]) == {lump}


def test_a_confirmed_cluster_stays_until_that_is_undone(lumped, cli):
    pipeline, before = lumped
    lump = commonest(before)
    cli("correct", "confirm", str(lump), "--state", "s.db")
    pipeline.confirm(lump)
    assert [entry["correction"] for entry in pipeline.corrections()] == [f"confirm cluster {lump}"]
    pipeline.refine(granularity=1)
    assert np.array_equal(feed(pipeline, range(600)) == lump, np.isin(Y, Y[:200][before == lump]))
    pipeline.correct([("undo", 2), ("undo", 1)])
    assert accuracy(Y, feed(pipeline, ())) > 0.99


def test_named_clusters_are_never_merged():
    with Pipeline(refiner="none") as pipeline:
        before = feed(pipeline, range(300))
        for cluster in set(before.tolist()):
            pipeline.name(cluster, f"kind {cluster}")
        pipeline.refine(granularity=0.25)
        after = feed(pipeline, range(600))
        assert np.array_equal(after[:300], before)
        assert accuracy(Y, after) > 0.9


def test_two_names_for_one_kind_cost_only_the_rows_that_they_were_given_to():
    with Pipeline(refiner="none", granularity=2) as pipeline:
        for cluster in (named := set(feed(pipeline, range(40)).tolist())):
            pipeline.name(cluster, f"kind {cluster}")
        pipeline.refine(granularity=1)
        after = feed(pipeline, range(600))
        assert len(named) > 4
        assert all(pipeline.resolve(cluster) == cluster for cluster in named)
        assert accuracy(Y, after) > 0.9


def test_a_name_from_format_1_still_confirms(tmp_path):
    shutil.copy(Path(__file__).with_name("format_1") / "refined.db", tmp_path / "s.db")
    with Pipeline(tmp_path / "s.db") as pipeline:
        named = {result.id for result in pipeline.export() if result.name == "noughts"}
    with Pipeline(tmp_path / "s.db") as pipeline:
        pipeline.refine(granularity=4)
        assert len(named & {result.id for result in pipeline.export() if result.name == "noughts"}) > 0.95 * len(named)
