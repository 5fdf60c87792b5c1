import subprocess
import sys

import numpy as np
import pytest
from making import blobs, commonest
from sklearn.metrics import roc_auc_score

from artstream import StreamClusterer
from artstream.refiners import neural
from artstream.replay.metrics import accuracy


def plain(**settings):
    return StreamClusterer(refiner="none", **settings)


@pytest.mark.parametrize("settings", [{}, {"learner": "kmeans"}, {"continuity": True}, {"vigilance": 0.8}])
def test_batches_and_predictions_make_no_difference(settings):
    X, _ = blobs(6, 150, noise=0.12, shuffle=False)
    whole, split = plain(memory=256, **settings).partial_fit(X), plain(memory=256, **settings)
    labels, confidence = [], []
    for part in np.split(X, np.unique(np.random.default_rng(0).integers(1, len(X), 200))):
        split.predict(X[::50])
        labels += split.partial_fit(part).labels_.tolist()
        confidence += split.confidence_.tolist()
    assert labels == whole.labels_.tolist()
    assert confidence == whole.confidence_.tolist()
    assert np.array_equal(whole.refine().predict(X), split.refine().predict(X))
    assert np.array_equal(whole.novelty(X), [split.novelty(x[None])[0] for x in X])


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(
    ("classes", "each", "width", "noise"),
    [
        (2, 15, 16, 0.05),
        (5, [600, 200, 80, 40, 20], 48, 0.07),
        (30, 30, 64, 0.06),
        (4, 80, 1500, 0.02),
        (6, 100, 32, 0.005),
    ],
)
def test_finds_the_count(classes, each, width, noise, shuffle):
    X, y = blobs(classes, each, width, noise, shuffle=shuffle)
    model = plain().fit(X)
    assert model.n_clusters_ == classes
    assert accuracy(y, model.labels_) > 0.98


@pytest.mark.parametrize("count", [1, 2, 6, 9])
def test_a_given_count_is_met(count):
    assert plain(n_clusters=count).fit(blobs(6)[0]).n_clusters_ == count


def test_one_kind_identical_frames_and_tiny_streams():
    assert plain().fit(blobs(1, 500)[0]).n_clusters_ == 1
    frames = plain().fit(np.ones((100, 48)))
    assert set(frames.labels_) == {0}
    X, y = blobs(3)
    assert accuracy(y, frames.partial_fit(X).refine().predict(X)) > 0.98
    assert plain().refine().predict(X[:2]).tolist() == [-1, -1]
    for sizes in ([1], [2], [1, 1], [7], [4, 3]):
        X, y = blobs(len(sizes), sizes)
        assert accuracy(y, plain().fit(X).labels_) == 1


def test_new_kinds_are_noticed_and_keep_their_ids():
    X, y = blobs(8, 250, shuffle=False)
    model, at_the_time, new_ids = plain(), [], []
    for kind in range(8):
        model.partial_fit(X[y == kind])
        at_the_time.append(commonest(model.predict(X[y == kind])))
        assert model.resolve(commonest(model.labels_[60:100])) == at_the_time[-1]
        new_ids += [event.cluster for event in model.events_ if event.kind in ("appear", "split")]
        assert any(event.kind == "appear" and set(y[event.examples]) == {kind} for event in model.events_)
    final = model.refine().predict(X)
    assert [model.resolve(id) for id in at_the_time] == [commonest(final[y == kind]) for kind in range(8)]
    assert len(set(at_the_time)) == 8
    assert len(set(new_ids)) == len(new_ids)


def test_labels_on_arrival_are_nearly_final():
    X, y = blobs(8, 150, noise=0.12)
    model = plain().partial_fit(X)
    assert accuracy(y[600:], model.labels_[600:]) > accuracy(y, model.refine().predict(X)) - 0.05


def test_the_rare_survive_a_flood_in_bounded_memory():
    X, y = blobs(5, [30, 4000, 4000, 4000, 4000], shuffle=False)
    model = plain(memory=512).partial_fit(X[:30]).partial_fit(np.random.default_rng(0).permutation(X[30:])).refine()
    labels = model.predict(X)
    assert np.array_equal(labels == labels[0], y == 0)
    assert model.engine_.model.memory.size <= 512
    assert model.n_categories_ <= 1024


def test_the_rare_outlast_a_regrouping_that_mixes_them_up():
    X, y = blobs(5, [20, 2000, 2000, 2000, 2000], shuffle=False)
    rest = np.random.default_rng(0).permutation(X[20:])
    model = plain(memory=1024).partial_fit(np.vstack([X[:20], rest[:3000]])).refine()
    model.set_params(n_clusters=1).refine().partial_fit(rest[3000:])
    labels = model.set_params(n_clusters=None).refine().predict(X)
    assert np.array_equal(labels == labels[0], y == 0)


def test_bursts_of_near_duplicates_do_not_become_clusters():
    X, y = blobs(4, 40, noise=0.1)
    copies = np.repeat(X, 12, axis=0) + np.random.default_rng(0).normal(0, 0.01, (1920, 48))
    assert accuracy(y, plain().fit(copies).predict(X)) > 0.95


def test_continuity_separates_what_only_the_order_tells_apart():
    X, y = blobs(5, 200, noise=0.33, shuffle=False)
    assert accuracy(y, plain(continuity=True).fit(X).labels_) > accuracy(y, plain().fit(X).labels_) + 0.03
    X, _ = blobs(12, 60, noise=0.15)
    assert accuracy(plain().fit(X).labels_, plain(continuity=True).fit(X).labels_) > 0.98


def test_the_unseen_is_novel_and_unknown():
    X, y = blobs(6, 200)
    model = plain().fit(X[:900][y[:900] < 4])
    novelty = model.novelty(X[900:])
    assert roc_auc_score(y[900:] >= 4, novelty) == 1
    assert 0 <= novelty.min() <= novelty.max() <= 1
    assert np.array_equal(model.predict(X[900:]) == -1, y[900:] >= 4)


def test_granularity_changes_afterwards_and_merged_ids_resolve():
    X, _ = blobs(8, 60)
    model = plain().fit(X)
    before = model.labels_
    assert model.set_params(granularity=0.5).refine().n_clusters_ == 4
    assert np.mean([model.resolve(id) for id in before] == model.predict(X)) > 0.97
    assert model.set_params(granularity=2).refine().n_clusters_ == 16
    assert {event.kind for event in model.events_} == {"split"}


def test_a_zero_row_changes_nothing():
    X, _ = blobs()
    model = plain().partial_fit(X[:100])
    with pytest.raises(ValueError, match=r"Row 2 .* all zeros"):
        model.partial_fit(np.vstack([X[:2], np.zeros(48)]))
    assert np.array_equal(model.partial_fit(X[100:]).labels_, plain().partial_fit(X).labels_[100:])


@pytest.mark.parametrize("refiner", ["dcgmm", "vade"])
def test_refinement_is_reproducible_and_runs_once(refiner):
    X, y = blobs(4, 100, noise=0.2)
    first, second = (StreamClusterer(refiner=refiner, guard=False).fit(X) for _ in range(2))
    assert np.array_equal(first.labels_, second.labels_)
    assert accuracy(y, first.labels_) > 0.95
    assert first.refine().engine_.model.refinements == {"accepted": 1, "discarded": 0, "last": "accepted"}


@pytest.mark.parametrize("order", ["late", "early", "shuffled"])
def test_a_small_class_beside_a_large_one_appears_or_one_correction_frees_it(order):
    X, y = blobs(2, [1000, 20], noise=0.05, shuffle=order == "shuffled")
    X[y == 1, 0] += 1.5
    X, y = (X[::-1], y[::-1]) if order == "early" else (X, y)
    model, (a, b) = plain().fit(X), (int(np.argmax(y == kind)) for kind in (0, 1))
    if model.labels_[a] == model.labels_[b]:
        model.separate(a, b).refine()
    labels = model.predict(X)
    assert np.mean(labels[y == 1] == labels[b]) > 0.9
    assert np.mean(labels[y == 0] == labels[b]) < 0.01


def diverge(*_):
    raise FloatingPointError


@pytest.mark.parametrize(
    ("refiner", "verdict"),
    [
        (lambda _, labels, *rest: 0 * labels, "collapsed"),
        (lambda _, labels, *rest: np.roll(labels, 1), "scores worse"),
        (diverge, "not finite"),
    ],
)
def test_a_bad_refinement_is_discarded(monkeypatch, refiner, verdict):
    monkeypatch.setattr(neural, "vade_then_dcgmm", refiner)
    X, y = blobs()
    model = StreamClusterer().fit(X)
    assert accuracy(y, model.labels_) > 0.99
    assert model.engine_.model.refinements == {"accepted": 0, "discarded": 1, "last": verdict}
    assert (accuracy(y, StreamClusterer(guard=False).fit(X).labels_) > 0.99) == (verdict == "not finite")


def test_torch_keeps_its_threads_and_a_forked_child_works():
    code = """
import os, signal, numpy as np, torch
from artstream import StreamClusterer
torch.set_num_threads(2)
X = np.eye(64)[np.arange(300) % 3] + np.random.default_rng(0).normal(0, 0.05, (300, 64))
assert StreamClusterer().fit(X).n_clusters_ == 3 and torch.get_num_threads() == 2
if not os.fork():
    signal.alarm(120)
    os._exit(StreamClusterer().fit(X).n_clusters_ != 3)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True)
