"""scikit-learn's own checks. The exceptions are those listed in docs/python.md."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.utils.estimator_checks import check_estimator

import artstream
from artstream.numeric.validation import as_matrix


class Squashing:
    """The checks' data lies outside [0, 1], which Fuzzy ART refuses."""

    def _in_unit_cube(self, X, *, learning=False):
        return expit(as_matrix(self, X, np.float64, learning=learning))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = False
        return tags


class FuzzyART(Squashing, artstream.FuzzyART): ...


class DualVigilanceART(Squashing, artstream.DualVigilanceART): ...


class FuzzyARTMAP(Squashing, artstream.FuzzyARTMAP): ...


QUICK = {"hidden": (8,), "latent": 4, "pretrain_epochs": 0.5, "epochs": 0.3}
ROUNDING = {"check_methods_subset_invariance": "float32 rounds differently in batches of different sizes"}
CASES = [
    (FuzzyART(), {}),
    (DualVigilanceART(0.9, 0.85), {}),
    (FuzzyARTMAP(), {}),
    (artstream.HypersphereART(), {}),
    (artstream.OnlineKMeans(3), {}),
    (artstream.StreamClusterer(refiner="none"), {"check_estimators_dtypes": "its data has a row of zeros"}),
    (artstream.VaDE(3, **QUICK), ROUNDING),
    (artstream.DCGMM(3, **QUICK), ROUNDING),
    (artstream.COPER(3, cuts=(1,), **QUICK), ROUNDING),
    (
        artstream.MFCVAE(2, hidden=(8, 8), stage_epochs=0.03, epochs=0.03),
        ROUNDING | {"check_clustering": "labels have a column per facet"},
    ),
    (artstream.LinearCOPER(3, cuts=(1,)), {}),
    (artstream.LatentAffinity(3), {}),
    (artstream.ScaledAffinity(3), {}),
    (artstream.KMedians(3), {}),
    (artstream.KMedoids(3), {}),
    (artstream.Agglomerative(3), {}),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("estimator", "exceptions"), CASES, ids=[type(case[0]).__name__ for case in CASES])
def test_check_estimator(estimator, exceptions):
    np.random.seed(0)  # for the checks that leave random_state as None
    results = check_estimator(estimator, expected_failed_checks=exceptions, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35
