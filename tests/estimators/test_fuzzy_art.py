import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from artstream import FuzzyART, FuzzyARTMAP


def reference(X, vigilance, beta, y=None, alpha=1e-3):
    """The textbook scan by falling choice, with match tracking if there are classes."""
    weights, classes, labels = np.empty((0, 2 * X.shape[1])), [], []
    for i, x in enumerate(np.hstack([X, 1 - X])):
        overlaps, needed = np.minimum(x, weights).sum(axis=1), vigilance
        for j in np.argsort(-overlaps / (alpha + weights.sum(axis=1)), kind="stable"):
            if overlaps[j] / X.shape[1] >= needed:
                if y is None or classes[j] == y[i]:
                    weights[j] = beta * np.minimum(x, weights[j]) + (1 - beta) * weights[j]
                    break
                needed = overlaps[j] / X.shape[1] + 1e-10
        else:
            j, weights = len(weights), np.vstack([weights, x])
            classes.append(None if y is None else y[i])
        labels.append(j)
    return np.array(labels), weights


@pytest.mark.parametrize("beta", [1.0, 0.3])
@pytest.mark.parametrize(("width", "vigilance"), [(1, 0.99), (2, 0.9), (7, 0.75), (64, 0.55), (385, 0.6), (20, 0.0)])
def test_equals_the_reference_however_the_stream_is_split(width, vigilance, beta):
    random = np.random.default_rng(width)
    X = random.random((400, width))
    labels, weights = reference(X, vigilance, beta)
    model = FuzzyART(vigilance, beta=beta)
    parts = np.split(X, np.unique(random.integers(1, len(X), 40)))
    assert np.array_equal(np.concatenate([model.partial_fit(part).labels_ for part in parts]), labels)
    assert np.allclose(model.weights_, weights)
    Q = np.vstack([random.random((200, width)), np.eye(2, width)])
    choices = np.minimum(np.hstack([Q, 1 - Q])[:, None], weights).sum(axis=2) / (1e-3 + weights.sum(axis=1))
    assert np.array_equal(model.predict(Q), choices.argmax(axis=1))


def test_worked_example():
    model = FuzzyART(0.8).fit([[0.2, 0.4], [0.3, 0.6], [0.9, 0.9]])
    assert np.allclose(model.weights_, [[0.2, 0.4, 0.7, 0.4], [0.9, 0.9, 0.1, 0.1]])


def test_a_repeat_matches_itself_at_full_vigilance():
    X = np.random.default_rng(0).random((30, 100))
    assert np.array_equal(FuzzyART(1.0).fit(np.vstack([X, X])).labels_, np.tile(np.arange(30), 2))


@pytest.mark.parametrize("width", [2, 30])
def test_artmap_equals_the_reference(width):
    random = np.random.default_rng(1)
    X, y = random.random((300, width)), random.integers(0, 4, 300)
    assert np.allclose(FuzzyARTMAP(0.3).fit(X, y).weights_, reference(X, 0.3, 1.0, y)[1])


def test_artmap_takes_classes_that_arrive_late():
    model = FuzzyARTMAP().partial_fit([[0.9]], ["zebra"]).partial_fit([[0.1]], ["ant"])
    assert model.predict([[0.0], [1.0]]).tolist() == ["ant", "zebra"]


def test_errors_name_the_value():
    with pytest.raises(ValueError, match=r"\[0, 1\], not 0 to 3"):
        FuzzyART().fit([[0.0, 3.0]])
    with pytest.raises(ValueError, match=r"vigilance.*1\.5"):
        FuzzyART(1.5).fit([[0.5]])


def test_works_uncached_on_a_plain_processor_and_after_a_fork():
    code = """
import os, numpy as np, numba.core.caching as caching
caching.CacheImpl._locator_classes = []  # as when no folder is writable
from artstream import FuzzyART
from test_fuzzy_art import reference
X = np.random.default_rng(0).random((200, 21))
same = lambda: np.array_equal(FuzzyART(0.7).fit(X).labels_, reference(X, 0.7, 1.0)[0])
assert same()
if not os.fork():
    os._exit(not same())
assert os.wait()[1] == 0
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment, cwd=Path(__file__).parent)
