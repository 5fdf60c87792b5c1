import pytest
from making import blobs
from river import checks, compose, metrics, preprocessing, stream
from river.checks import common

from artstream import DualVigilanceART, FuzzyART, HypersphereART, OnlineKMeans, RiverClusterer, StreamClusterer

X, Y = blobs(3, 70, width=8, noise=0.02)
DATA = list(stream.iter_array(X.clip(0, 1), Y))
MODELS = [
    OnlineKMeans(3),
    FuzzyART(0.8),
    DualVigilanceART(0.9, 0.8),
    HypersphereART(0.6),
    StreamClusterer(refiner="none"),
]
# river gives a clusterer no data, and so never runs these.
DATA_CHECKS = """learn_one pickling shuffle_features_no_impact emerging_features disappearing_features predict_one_pure
radically_disappearing_features predict_one_before_any_learn no_state_aliasing_with_input clone_is_independent
bounded_memory_growth"""


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return RiverClusterer(request.param).clone()


@pytest.mark.filterwarnings("ignore:Values outside", "ignore:Features that")
def test_rivers_checks(model):
    checks.check_estimator(model)
    for name in DATA_CHECKS.split():
        getattr(common, f"check_{name}")(model.clone(), DATA)


def test_in_a_pipeline_with_rivers_metrics(model):
    pipeline, agreement, silhouette = compose.Discard(7) | model, metrics.AdjustedRand(), metrics.Silhouette()
    assert model.predict_one(DATA[0][0]) == -1
    for x, _ in DATA:
        pipeline.learn_one(x)
    for x, y in DATA:
        agreement.update(y, label := pipeline.predict_one(x))
        silhouette.update(pipeline["Discard"].transform_one(x), label, model.centers)
    assert agreement.get() > 0.9
    assert 0 < silhouette.get() < 0.5
    assert model.clone().predict_one(DATA[0][0]) == -1


def test_a_scalers_first_row_of_zeros_is_passed_over():
    pipeline = preprocessing.StandardScaler() | RiverClusterer(StreamClusterer(refiner="none"))
    for x, _ in DATA:
        pipeline.learn_one(x)
    assert len({pipeline.predict_one(x) for x, _ in DATA} - {-1}) >= 3


def test_features_that_come_late_are_named_or_warned_of():
    named, unnamed = RiverClusterer(OnlineKMeans(2), ("a", "b")), RiverClusterer(OnlineKMeans(2))
    for model in (named, unnamed):
        model.learn_one({"a": 1})
    named.learn_one({"a": 1, "b": 5})
    assert named.predict_one({"b": 5}) != named.predict_one({"b": 0})
    with pytest.warns(UserWarning, match="left out"):
        unnamed.learn_one({"a": 1, "b": 5})
