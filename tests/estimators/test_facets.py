import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from artstream import MFCVAE
from artstream.estimators.neural.facets import FacetLadder
from artstream.estimators.neural.mixture import MixturePrior
from artstream.numeric.arrays import crosstab
from artstream.replay.metrics import accuracy


def test_worked_example():
    prior, half = MixturePrior(torch.tensor([[-1.0], [1.0]]), torch.ones(2, 1)), torch.tensor([[0.5]])
    assert prior.sampled_divergence(half, torch.tensor([[0.25]]).log(), half).item() == pytest.approx(1.19803, abs=1e-5)


def test_a_facet_that_is_faded_out_has_no_effect():
    network, deep = FacetLadder(torch.rand(9, 4), (8, 8), (2, 2), False, torch.Generator()), torch.rand(3, 2)
    for fade in (0, 1):
        one, other = (network.decode([torch.rand(3, 2), deep], [fade, 1]) for _ in range(2))
        assert torch.equal(one, other) == (not fade)


def test_each_facet_finds_a_property_and_a_swap_swaps_it():
    grey, digit = load_digits(return_X_y=True)
    grey, colour = grey / 16, np.random.default_rng(0).integers(0, 3, len(digit))
    X = (grey[:, :, None] * (0.4 + 0.6 * np.eye(3))[colour, None]).reshape(len(digit), -1)
    settings = {"latent": (8, 1), "hidden": (64, 64), "batch_size": 64, "reconstruction_weight": 3, "random_state": 0}
    model = MFCVAE((20, 3), decoder="bernoulli", epochs=4, **settings).fit(X)
    assert crosstab(model.labels_[:, 0], digit).max(axis=1).sum() > 0.7 * len(digit)
    assert accuracy(colour, model.labels_[:, 1]) > 0.95
    swapped = model.swap(X, X[::-1], 1).reshape(-1, 64, 3)
    assert np.mean(swapped.sum(axis=1).argmax(axis=1) == colour[::-1]) > 0.95
    assert np.abs(swapped.max(axis=2) - grey).mean() < 0.7 * np.abs(swapped.max(axis=2) - grey[::-1]).mean()


def test_the_facets_must_line_up():
    with pytest.raises(ValueError, match="one entry per facet"):
        MFCVAE((2, 2, 2)).fit(np.eye(5))
