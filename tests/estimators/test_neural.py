import numpy as np
import pytest
import torch
from making import blobs
from scipy import sparse

from artstream import DCGMM, VaDE
from artstream.estimators.neural.dcgmm import pair_reward
from artstream.estimators.neural.mixture import MixturePrior
from artstream.numeric.pairs import Pairs
from artstream.replay.metrics import accuracy

SMALL = {"hidden": (32,), "latent": 4, "pretrain_epochs": 8, "epochs": 5, "random_state": 0}


def test_worked_examples():
    prior, half = MixturePrior(torch.tensor([[-1.0], [1.0]]), torch.ones(2, 1)), torch.tensor([[0.5]])
    loss, gamma = prior(half, torch.tensor([[0.25]]).log(), half)
    assert gamma[0].tolist() == pytest.approx([0.26894, 0.73106], abs=1e-5)
    assert loss.item() == pytest.approx(0.82303, abs=1e-5)
    assert prior.log_posterior(torch.tensor([[1e3]])).argmax() == 1
    weights = sparse.csr_array([[0, 10.0], [10.0, 0]])
    assert pair_reward(weights, torch.tensor([[0.9, 0.1], [0.8, 0.2]])).item() == pytest.approx(7.4)
    assert Pairs.checked("pairs", [(0, 1)] * 3, [0.9, 0.5, 1], 2).weights == pytest.approx(
        [2197.22, 0, 10_000], abs=0.01
    )


def test_certain_pairs_are_closed_and_repeats_add_nothing():
    pairs = Pairs(np.array([(0, 1), (1, 0), (1, 2), (2, 3)]), np.array([1e4, 1e4, 1e4, -1e4]))
    expected = [[0, 1, 1, -1], [1, 0, 1, -1], [1, 1, 0, -1], [-1, -1, -1, 0]]
    assert np.array_equal(pairs.closed(4).matrix(4).toarray() / 1e4, expected)


@pytest.mark.parametrize("decoder", ["gaussian", "bernoulli"])
@pytest.mark.parametrize("init", ["graph", "gmm"])
def test_generates_from_each_cluster(decoder, init):
    X, y = blobs(3, 80, width=8, noise=0.03)
    X, state = X.clip(0, 1), torch.get_rng_state()
    model = VaDE(3, decoder=decoder, init=init, **SMALL | {"pretrain_epochs": 25}).fit(X)
    assert torch.equal(state, torch.get_rng_state())
    assert accuracy(y, model.labels_) == 1
    assert model.transform(X).shape == (240, 4)
    assert np.allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-5)
    assert all((model.predict(model.sample(k, 10, random_state=0)) == k).mean() >= 0.9 for k in range(3))
    assert model.predict(model.interpolate(0, 2, 5))[[0, -1]].tolist() == [0, 2]


def test_a_warm_start_keeps_the_network_while_the_count_changes():
    X, y = blobs(4, 60, width=8)
    model = VaDE(2, warm_start=True, **SMALL).fit(X)
    encoder = model.network_.encoder
    model.set_params(n_clusters=4).fit(X)
    assert model.network_.encoder is encoder
    assert accuracy(y, model.labels_) > 0.95


def test_dcgmm_without_pairs_is_vade_with_uniform_weights():
    class Uniform(VaDE):
        _learns_weights = False

    X, _ = blobs(2, [150, 30], width=8)
    model = DCGMM(2, **SMALL).fit(X)
    assert np.array_equal(model.predict_proba(X), Uniform(2, **SMALL).fit(X).predict_proba(X))
    assert not model.network_.prior.logits.any()
    assert VaDE(2, **SMALL).fit(X).network_.prior.logits.any()


@pytest.mark.parametrize("target", [lambda y: y // 2, lambda y: y % 2])
def test_pairs_choose_between_two_equally_good_groupings(target):
    X, y = blobs(4, 100, width=8)
    wanted, pairs = target(y), np.random.default_rng(0).integers(0, 300, (200, 2))
    same = wanted[pairs[:, 0]] == wanted[pairs[:, 1]]
    model = DCGMM(2, **SMALL | {"epochs": 12}).fit(X[:300], must_link=pairs[same], cannot_link=pairs[~same])
    assert accuracy(wanted[300:], model.predict(X[300:])) > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"must_link": [(0, 999)]}, "row 999"),
        ({"cannot_link": [0, 1]}, r"\(m, 2\)"),
        ({"must_link": [(0, 1)], "must_link_confidence": 0.2}, "0.5 to 1"),
    ],
)
def test_bad_pairs_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        DCGMM(2).fit(blobs(2, 10)[0], **arguments)
