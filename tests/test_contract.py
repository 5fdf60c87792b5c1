"""What every clusterer promises, whatever it does inside."""

import pickle

import numpy as np
import pytest
from making import blobs
from sklearn.base import clone

import artstream
from artstream.replay.metrics import accuracy

NEURAL = {"hidden": (32,), "latent": 4, "pretrain_epochs": 6, "epochs": 4, "random_state": 0}
ESTIMATORS = [
    artstream.FuzzyART(0.9),
    artstream.OnlineKMeans(3),
    artstream.OnlineKMeans(3, spherical=True, forgetting=0.001),
    artstream.StreamClusterer(),
    artstream.StreamClusterer(3, learner="kmeans"),
    artstream.VaDE(3, **NEURAL),
    artstream.DCGMM(3, **NEURAL),
]
X, Y = blobs(3, 60, width=12, noise=0.02)
X = (X * 0.8 + 0.1).clip(0, 1)


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request):
    return clone(request.param)


def test_finds_plain_clusters_reproducibly(estimator):
    labels = estimator.fit_predict(X)
    assert accuracy(Y, labels) == 1
    assert estimator.n_clusters_ == 3
    assert np.array_equal(labels, estimator.fit(X).labels_)
    assert np.array_equal(labels, clone(estimator).fit(X.tolist()).labels_)


def test_carries_on_after_pickling_and_predicting(estimator):
    copy = pickle.loads(pickle.dumps(estimator.partial_fit(X[:90])))
    copy.predict(X)
    assert np.array_equal(estimator.partial_fit(X[90:]).labels_, copy.partial_fit(X[90:]).labels_)


@pytest.mark.parametrize("bad", [np.full((2, 12), np.nan), np.full((2, 12), np.inf), np.full((2, 5), 0.5), np.ones(12)])
def test_bad_input_is_refused_and_changes_nothing(estimator, bad):
    before = estimator.fit(X).predict(X)
    with pytest.raises(ValueError, match=r"NaN|infinity|features|2D"):
        estimator.partial_fit(bad)
    assert np.array_equal(before, estimator.predict(X))
