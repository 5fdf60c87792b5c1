"""What every estimator promises, whatever it does inside."""

import pickle

import numpy as np
import pytest
from making import blobs
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

import artstream
from artstream.replay.metrics import accuracy

NEURAL = {"hidden": (32,), "latent": 4, "pretrain_epochs": 6, "epochs": 4, "random_state": 0}
ESTIMATORS = [
    artstream.FuzzyART(0.9),
    artstream.DualVigilanceART(0.97, 0.9),
    artstream.HypersphereART(0.7),
    artstream.OnlineKMeans(3),
    artstream.OnlineKMeans(3, spherical=True, forgetting=0.001),
    artstream.StreamClusterer(),
    artstream.StreamClusterer(3, learner="kmeans"),
    artstream.VaDE(3, **NEURAL),
    artstream.DCGMM(3, **NEURAL),
    artstream.MFCVAE(3, latent=(4,), hidden=(32,), stage_epochs=0.6, epochs=0.2, random_state=0),
    artstream.COPER(3, cuts=(2,), **NEURAL),
    artstream.LinearCOPER(3, cuts=(2,), random_state=0),
    artstream.LatentAffinity(3, random_state=0),
    artstream.ScaledAffinity(3, random_state=0),
    artstream.ScaledAffinity(3, prior="neighbours", random_state=0),
    artstream.KMedians(3, random_state=0),
    artstream.KMedoids(3, random_state=0),
    artstream.Agglomerative(3, linkage="centroid"),
]
X, Y = blobs(3, 60, width=12, noise=0.02)
X[:, 3:6] += X[:, :3]  # so that both views show every class
X = (X * 0.8 + 0.1).clip(0, 1)


def each(estimators):
    return pytest.mark.parametrize("template", estimators, ids=lambda estimator: type(estimator).__name__)


@each(ESTIMATORS)
def test_finds_plain_clusters_reproducibly(template):
    estimator = clone(template)
    labels = estimator.fit_predict(X)
    assert accuracy(Y, labels.ravel()) == 1
    assert np.all(np.equal(estimator.n_clusters_, 3))
    assert np.array_equal(labels, estimator.fit(X).labels_)
    assert np.array_equal(labels, clone(estimator).fit(X.tolist()).labels_)
    assert np.array_equal(labels, pickle.loads(pickle.dumps(estimator)).predict(X))
    assert accuracy(Y, make_pipeline(Normalizer("max"), clone(template)).fit(X).predict(X).ravel()) > 0.9


@each([estimator for estimator in ESTIMATORS if hasattr(estimator, "partial_fit")])
def test_carries_on_after_pickling_and_predicting(template):
    estimator = clone(template)
    copy = pickle.loads(pickle.dumps(estimator.partial_fit(X[:90])))
    copy.predict(X)
    assert np.array_equal(estimator.partial_fit(X[90:]).labels_, copy.partial_fit(X[90:]).labels_)


@each(ESTIMATORS)
def test_bad_input_is_refused_and_changes_nothing(template):
    estimator = clone(template)
    before = estimator.fit(X).predict(X)
    for bad in (np.full((2, 12), np.nan), np.full((2, 12), np.inf), np.full((2, 5), 0.5), np.ones(12)):
        with pytest.raises(ValueError, match=r"NaN|infinity|features|2D"):
            getattr(estimator, "partial_fit", estimator.predict)(bad)
    assert np.array_equal(before, estimator.predict(X))
