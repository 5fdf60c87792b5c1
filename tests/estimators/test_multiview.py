import numpy as np
import pytest
import torch
from making import blobs
from scipy.linalg import subspace_angles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from artstream import COPER, LinearCOPER
from artstream.estimators.multiview.coper_losses import correlation, permutations, reliable_targets
from artstream.replay.metrics import accuracy


def views(count=2, noise=0.3):
    """Each view has the classes, and a nuisance that all views share."""
    nuisance = np.random.default_rng(9).normal(size=(600, 1))
    parts = [blobs(3, 200, 6, noise, seed, shuffle=False) for seed in range(count)]
    return [np.hstack([X, nuisance + X[:, 5:] / 10]) for X, _ in parts], parts[0][1]


def test_worked_example():
    x = np.array([[-3.0], [-1], [1], [3]])
    assert LinearCOPER(2, ridge=0, rounds=0).fit([x, x]).correlations_ == pytest.approx([1])
    assert LinearCOPER(2, ridge=0, copies=np.inf).fit([x, x], groups=list("aabb")).correlations_ == pytest.approx([0.8])


def test_singletons_give_plain_cca_which_the_deep_loss_agrees_with():
    pair, _ = views()
    plain = LinearCOPER(3, rounds=0).fit(pair).correlations_
    assert LinearCOPER(3, sampled=True).fit(pair, groups=np.arange(600)).correlations_ == pytest.approx(plain)
    assert correlation(list(map(torch.tensor, pair)), 2).item() == pytest.approx(plain.mean())


@pytest.mark.parametrize("sampled", [False, True])
def test_shuffling_within_classes_drops_the_nuisance_and_approaches_lda(sampled):
    pair, y = views()
    model = LinearCOPER(3, copies=20, sampled=sampled, random_state=0).fit(pair, groups=y)
    discriminants = LinearDiscriminantAnalysis().fit_transform(pair[0], y)
    assert subspace_angles(model.transform(pair)[:, :2], discriminants).max() < 0.1
    assert accuracy(y, model.labels_) > 0.98 > accuracy(y, LinearCOPER(3, rounds=0, random_state=0).fit_predict(pair))


@pytest.mark.parametrize("head_only", [False, True])
def test_deep_coper_on_three_views(head_only):
    three, y = views(3, 0.15)
    three = [view * [1, 1, 1, 1, 1, 1, 0.2] for view in three]
    model = COPER(3, hidden=(32,), pretrain_epochs=4, epochs=3, batch_size=200, head_only=head_only, random_state=0)
    assert accuracy(y[1::2], model.fit([view[::2] for view in three]).predict([view[1::2] for view in three])) > 0.97


def test_labels_on_which_views_disagree_are_dropped_and_pairs_stay_in_their_cluster():
    first = torch.eye(2)[[0, 0, 0, 1, 1, 1]]
    second = first[[0, 1, 3, 2, 4, 5]]
    targets = reliable_targets([first, second], first, 0.5)
    assert [target.sum(1).tolist() for target in targets] == [[1, 1, 0, 0, 1, 1]] * 2
    rows, clusters = permutations(targets, np.random.default_rng(0))
    assert (rows // 3 == clusters).all()
    assert len(clusters) == 8


@pytest.mark.parametrize("kind", [LinearCOPER, COPER])
def test_bad_views_are_named(kind):
    X = np.ones((5, 2))
    for bad, message in (([X], "two or more"), ([X, X[:4]], "same number of rows"), (X, "cuts")):
        with pytest.raises(ValueError, match=message):
            kind(2).fit(bad)
