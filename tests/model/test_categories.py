"""The categories as the stream's memory."""

import numpy as np
import pytest
from making import blobs

from artstream import StreamClusterer
from artstream.model import snapshot
from artstream.model.engine import Engine
from artstream.model.ids import Ids
from artstream.numeric.grid import to_grid, to_stored
from artstream.replay.metrics import accuracy
from artstream.settings import LEARNERS


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_item_counts_in_a_bounded_memory(learner, shuffle):
    X, y = blobs(5, 400, shuffle=shuffle)
    model = StreamClusterer(refiner="none", memory=128, learner=learner).fit(X)
    memory = model.engine_.model.memory
    assert model.n_categories_ <= 128
    assert memory.table["count"].sum() >= len(X)
    assert accuracy(y, model.labels_) > 0.99
    kinds = np.eye(48)[y[memory.table["row"]]]
    centroid_error, exemplar_error = (
        memory.table["count"] @ ((to_stored(vectors) - kinds) ** 2).sum(axis=1)
        for vectors in (memory.centroids, memory.exemplars)
    )
    assert centroid_error < exemplar_error / 3


def test_a_fixed_vigilance_decides_how_many_items_found_categories():
    X, overflows = blobs(3, 300)[0], {}
    for vigilance in (0.0, 1.0):
        model = StreamClusterer(refiner="none", memory=128, vigilance=vigilance).partial_fit(X[:16])
        sizes = [model.partial_fit(block).n_categories_ for block in np.split(X[16:896], 55)]
        overflows[vigilance] = np.sum(np.diff(sizes) <= 0)
    assert overflows[1.0] > 1.5 * overflows[0.0]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("stop", [300, 777])
def test_a_snapshot_carries_on_exactly(learner, stop):
    X = blobs(6, 200, noise=0.12, shuffle=False)[0]
    engine = StreamClusterer(refiner="none", memory=128, learner=learner).partial_fit(X[:stop]).engine_
    entries = snapshot.to_entries(engine.model, engine.ids)
    entries = {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in entries.items()}
    model, next_id = snapshot.from_entries(entries, engine.model.settings)
    restored, G = Engine(model, Ids(next_id, dict(engine.ids.aliases))), to_grid(to_stored(X[stop:]))
    assert np.array_equal(restored.learn(G).cluster, engine.learn(G).cluster)
    assert np.array_equal(restored.model.memory.centroids, engine.model.memory.centroids)


def test_a_kind_that_arrives_one_variant_after_another_is_announced_once():
    old, random = blobs(4, 100)[0], np.random.default_rng(0)
    variants = np.append(np.zeros(48, int), random.integers(2, size=64))
    new = np.eye(48)[10] + 0.5 * np.eye(48)[20 + variants] + random.normal(0, 0.05, (len(variants), 48))
    model = StreamClusterer(refiner="none").fit(old).partial_fit(new)
    assert [event.kind for event in model.events_] == ["appear"]
    assert set(model.predict(new)) == {model.events_[0].cluster}


def test_many_true_links_do_not_join_kinds_that_overlap():
    X, y = blobs(3, 400, noise=0.3)
    model, random = StreamClusterer(refiner="none").fit(X), np.random.default_rng(0)
    before = accuracy(y, model.labels_)
    for a, b in random.integers(len(y), size=(1500, 2)):
        if y[a] == y[b] and a != b:
            model.link(a, b)
    assert 0.85 < before < 0.99
    assert accuracy(y, model.refine().predict(X)) >= before


def test_confidence_is_lower_for_wrongly_placed_rows():
    X, y = blobs(3, 400, noise=0.3)
    model = StreamClusterer(refiner="none").fit(X)
    kinds = {cluster: np.bincount(y[model.labels_ == cluster]).argmax() for cluster in set(model.labels_)}
    is_right, confidence = np.array([kinds[cluster] for cluster in model.labels_]) == y, model.confidence(X)
    assert 0 <= confidence.min() <= confidence.max() <= 1
    assert np.median(confidence[~is_right]) < np.quantile(confidence[is_right], 0.25)
