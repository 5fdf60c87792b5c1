import numpy as np
import pytest
from making import blobs

from artstream import OnlineKMeans
from artstream.replay.metrics import accuracy


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_centres_reach_classes_that_arrive_late(spherical, seed):
    X, y = blobs(8, 300, seed=seed, shuffle=False)
    assert accuracy(y, OnlineKMeans(8, spherical=spherical).fit(X).labels_) > 0.99


def test_one_at_a_time_equals_one_batch():
    X, _ = blobs()
    single, whole = OnlineKMeans(5), OnlineKMeans(5).partial_fit(X)
    assert np.array_equal([single.partial_fit(x[None]).labels_[0] for x in X], whole.labels_)
    assert np.array_equal(single.cluster_centers_, whole.cluster_centers_)


def test_predicts_the_nearest_centre_far_from_zero():
    X = blobs()[0] + 1000
    model = OnlineKMeans(6).fit(X)
    distances = np.linalg.norm(X[:, None].astype(float) - model.cluster_centers_, axis=2)
    assert np.allclose(distances[np.arange(len(X)), model.predict(X)], distances.min(axis=1), atol=1e-3)


def test_forgetting_follows_a_drift():
    X = np.linspace(0, 10, 2000)[:, None]
    assert OnlineKMeans(1).fit(X).cluster_centers_[0, 0] == pytest.approx(5, abs=0.01)
    assert OnlineKMeans(1, forgetting=0.02).fit(X).cluster_centers_[0, 0] > 9.5


def test_identical_samples_take_one_centre():
    assert OnlineKMeans(4).fit(np.ones((50, 3))).n_clusters_ == 1
