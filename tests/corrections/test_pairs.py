from contextlib import suppress

import numpy as np
import pytest
from making import blobs

from artstream import Contradiction, StreamClusterer
from artstream.replay.metrics import accuracy


@pytest.mark.parametrize("seed", range(4))
def test_any_accepted_pairs_hold_at_once_and_for_good(seed):
    X, _ = blobs(4, 250, seed=seed)
    model = StreamClusterer(refiner="none", memory=200).partial_fit(X[:303])
    random, accepted = np.random.default_rng(seed), {}

    def check():
        labels = model.predict(X)
        assert all(
            (labels[i] == labels[j] >= 0) if same else (labels[i] != labels[j]) for (i, j), same in accepted.items()
        )

    for _ in range(60):
        (i, j), same = sorted(random.choice(np.arange(3, 303, 7), 2, replace=False)), random.random() < 0.4
        with suppress(Contradiction):
            (model.link if same else model.separate)(i, j, X[i], X[j])
            accepted[i, j] = same
        check()
    for part in np.array_split(X[303:], 4):
        model.partial_fit(part).refine()
        check()
    assert len(accepted) > 40


def test_a_contradiction_shows_its_chain_and_changes_nothing():
    X, _ = blobs()
    model = StreamClusterer(refiner="none").fit(X).link(0, 1).link(1, 2).link(7, 8)
    before = model.predict(X)
    with pytest.raises(Contradiction, match=r"1: link row 0 with row 1\n  2: link row 1 with row 2$"):
        model.separate(0, 2)
    assert np.array_equal(before, model.predict(X))


def test_a_row_barred_from_every_cluster_opens_one():
    X, y = blobs(2)
    a, c, b = *np.flatnonzero(y == 0)[:2], np.flatnonzero(y == 1)[0]
    model = StreamClusterer(refiner="none").fit(X).separate(a, b).separate(a, c).separate(b, c)
    assert len(set(model.predict(X[[a, b, c]]))) == len(set(model.refine().predict(X[[a, b, c]]))) == 3


def test_a_row_that_has_left_the_memory_needs_its_vector():
    model = StreamClusterer(refiner="none", memory=64).fit(blobs()[0])
    gone = min(set(range(400)) - set(model.engine_.model.memory.table["row"].tolist()))
    with pytest.raises(ValueError, match=f"Row {gone} has left the memory"):
        model.link(gone, gone + 1)
    with pytest.raises(ValueError, match="no row 400"):
        model.link(400, 401)


@pytest.mark.parametrize("refiner", ["none", "dcgmm"])
def test_answers_carry_over_to_whole_groups(refiner):
    X, y = blobs(6, 80)
    wanted = y // 2
    model = StreamClusterer(refiner=refiner).fit(X)
    asked = []
    for _ in range(3):
        pairs = model.questions(20)
        assert len(pairs) == 20
        for i, j in pairs:
            (model.link if wanted[i] == wanted[j] else model.separate)(i, j)
        model.refine()
        asked += map(frozenset, pairs)
    assert len(set(asked)) == 60
    assert accuracy(wanted, model.predict(X)) > 0.95


def test_equal_rows_count_as_one_since_predict_cannot_tell_them_apart():
    X, y = blobs(3, 40)
    X[1], other = X[0], int(np.flatnonzero(y[2:] != y[0])[0]) + 2
    model = StreamClusterer(refiner="none").fit(X).link(0, 1).separate(0, other)
    with pytest.raises(Contradiction, match="exact copy"):
        model.separate(0, 1)
    labels = model.refine().predict(X)
    assert labels[0] == labels[1] != labels[other]
    labels = model.link(1, other).predict(X)
    assert labels[0] == labels[1] == labels[other]
