"""Whichever learner and refiner are chosen, clusters are found, and ids and corrections hold."""

import numpy as np
import pytest
from making import blobs

from artstream import Item, Pipeline
from artstream.replay import Dataset, Scenario, replay
from artstream.replay.metrics import accuracy
from artstream.settings import LEARNERS, REFINERS

X, Y = blobs(4, 100, width=24)
CHOICES = [{"refiner": name} for name in REFINERS] + [{"learner": name, "refiner": "none"} for name in LEARNERS]


@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: "-".join(choice.values()))
def test_ids_and_corrections_hold(tmp_path, choice):
    def labels():
        return np.array([-1 if result.cluster is None else result.cluster for result in pipeline.export()])

    a, b, c, d = *np.flatnonzero(Y == 0)[:2].tolist(), *np.flatnonzero(Y == 1)[:2].tolist()
    with Pipeline(tmp_path / "s.db", guard=False, **choice) as pipeline:
        list(pipeline.run((Item(i, x) for i, x in enumerate(X[:300])), refine=False))
        before = labels()
        pipeline.correct([("name", int(before[d]), "kept"), ("move", a, "kept"), ("separate", b, c)])
    with Pipeline(tmp_path / "s.db") as pipeline:
        list(pipeline.run(Item(i, x) for i, x in enumerate(X)))
        after, info = labels(), pipeline.info()
    assert accuracy(Y, after) > 0.95
    assert np.mean(after[:300] == before) > 0.95
    assert after[a] == after[d] == before[d]
    assert after[b] != after[c]
    assert info["refinements"]["accepted"] == (choice["refiner"] != "none")


def test_replay_takes_the_choices():
    choice = {"refiner": "scaled-affinity", "learner": "hypersphere", "n_clusters": 4}
    report = replay(Dataset("blobs", X, Y), Scenario("class-incremental"), ["ours"], seeds=[0], **choice)
    assert report["methods"]["ours"]["acc"]["mean"] > 0.95
