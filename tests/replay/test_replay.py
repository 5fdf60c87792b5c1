import json
from pathlib import Path

import numpy as np
import pytest
from making import blobs, library

from artstream import ArtstreamError
from artstream.replay import Dataset, Scenario, load, metrics, replay, simulate_answers
from artstream.replay.names import METHODS, SCENARIOS
from extractors.backbone import Backbone

DATA = Dataset("blobs", *blobs(6, 60, width=12, noise=0.04))


def test_scores_count_surplus_clusters_and_unknown_as_wrong():
    scores = metrics.scores(np.array([0, 0, 0, 0, 1, 1, 1, 1]), np.array([5, 5, 5, 9, 2, 2, -1, -1]))
    assert (scores["acc"], scores["purity"], scores["clusters"]) == (5 / 8, 6 / 8, 3)
    assert metrics.accuracy(np.array([0, 1]), np.array([-1, -1])) == 0
    assert metrics.forgetting([[0.9], [0.6, 0.8]]) == pytest.approx(0.3)


@pytest.mark.parametrize("kind", SCENARIOS)
def test_held_out_rows_are_never_streamed(kind):
    plan = Scenario(kind).plan(DATA, 0)
    streamed = {row.tobytes() for task in plan.tasks for row in task.X}
    assert streamed.isdisjoint(row.tobytes() for row in plan.test.X)
    assert len(streamed) + len(plan.test.X) == 360 or kind == "long-tailed"


def test_scenarios_have_their_shapes():
    def classes(kind, **options):
        return [sorted(set(task.y.tolist())) for task in Scenario(kind, **options).plan(DATA, 0).tasks]

    assert classes("class-incremental", base=3, increment=2) == [[0, 1, 2], [3, 4], [5]]
    assert classes("returning", increment=3) == [[0, 1, 2], [3, 4, 5]] * 2
    assert classes("blurred")[2] == [1, 2, 3]
    sizes = np.bincount(Scenario("long-tailed", holdout=0).plan(DATA, 0).test.y)
    assert (sizes[0], sizes[-1]) == (60, 3)
    burst = Scenario("bursts").plan(DATA, 0).tasks[0].X
    assert np.median((burst[1:] * burst[:-1]).sum(axis=1)) > 0.9
    assert Scenario(order=["4", 2]).plan(DATA, 0).order == [4, 2]
    assert Scenario().plan(DATA, 0).order != Scenario().plan(DATA, 1).order
    with pytest.raises(ArtstreamError, match="names 'cat'"):
        Scenario(order=["cat"]).plan(DATA, 0)


def test_every_method_runs_and_ours_is_right():
    results = replay(DATA, Scenario(increment=3), METHODS, seeds=[0], refiner="none")["methods"]
    assert all(1 / 6 <= result["acc"]["mean"] <= 1 for result in results.values())
    assert all(results[name]["acc"]["mean"] > 0.97 for name in ("ours", "ours-k", "kmeans", "birch", "artmap", "ncm"))
    assert results["ours"]["fixed_acc"]["mean"] > 0.97
    assert [len(row) for row in results["ours"]["runs"][0]["matrix"]] == [1, 2]
    assert [results[name]["given"] for name in ("ours", "kmeans", "ncm")] == ["", "K", "labels"]


def test_simulated_answers_help():
    data = Dataset("pairs", DATA.X, DATA.y // 2)
    report = simulate_answers(data, answers=60, seeds=[0], random_pairs=100, refiner="none")
    assert report["answers"] == [0, 20, 40, 60]
    assert report["acc"]["mean"][0] < 0.6 < 0.9 < report["acc"]["mean"][-1]


def test_features_are_cached_by_backbone(tmp_path, tiny, monkeypatch):
    library(tmp_path / "photos", 4)
    first = load(tmp_path / "photos", cache=tmp_path, **tiny)
    assert first.y.tolist() == ["blue"] * 4 + ["green"] * 4 + ["red"] * 4
    assert not np.array_equal(first.X, load(tmp_path / "photos", cache=tmp_path, **tiny | {"size": 48}).X)
    monkeypatch.delattr(Backbone, "embed")
    assert np.array_equal(first.X, load(tmp_path / "photos", cache=tmp_path, **tiny).X)


def test_a_named_set_is_read_through_torchvision(tmp_path, tiny):
    raw = tmp_path / "data/FashionMNIST/raw"
    raw.mkdir(parents=True)
    for split in ("train", "t10k"):
        (raw / f"{split}-images-idx3-ubyte").write_bytes(
            np.array([2051, 4, 28, 28], ">u4").tobytes() + bytes(range(196)) * 16
        )
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(np.array([2049, 4], ">u4").tobytes() + bytes([3, 1, 4, 1]))
    assert load("Fashion-MNIST", cache=tmp_path, **tiny).y.tolist() == [3, 1, 4, 1]


def test_the_command_writes_a_table_json_and_a_plot(cli):
    np.savez("a.npz", x=DATA.X, y=DATA.y)
    out = cli(
        "replay", "a.npz", "a.npz", "--methods=ours,ncm", "--order=5,4,3", "--seeds=2", "--json=r.json", "--plot=r.png"
    ).out
    assert "class order, seed 1: 5,4,3" in out
    assert "forgetting" in out
    assert len(json.loads(Path("r.json").read_text())[0]["methods"]["ours"]["runs"]) == 2
    assert Path("r.png").read_bytes().startswith(b"\x89PNG")
