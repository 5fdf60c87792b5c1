import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_circles

from artstream import LatentAffinity, ScaledAffinity
from artstream.estimators.affinity.latent import Mixture, gradient, objective
from artstream.replay.metrics import accuracy


def test_latent_affinity_agrees_with_spectral_clustering_on_rings():
    X, y = make_circles(400, noise=0.03, factor=0.4, random_state=0)
    labels = LatentAffinity(2, random_state=0).fit_predict(X)
    assert accuracy(SpectralClustering(2, gamma=100, random_state=0).fit_predict(X), labels) == accuracy(y, labels) == 1


@pytest.mark.parametrize("seed", range(4))
def test_the_objective_never_rises(seed):
    model = LatentAffinity(2 + seed, random_state=seed).fit(np.random.default_rng(seed).random((120, 3)))
    assert np.diff(model.objectives_).max() <= 1e-9
    assert model.objectives_[-1] < model.objectives_[0]


def test_the_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    U, L, direction = random.normal(size=(12, 2)), np.cov(random.normal(size=(12, 30))), random.normal(size=(12, 2))
    mixture = Mixture.fitted(U, random.dirichlet([1, 1], 12), 0.01)
    slope = gradient(L, U, 0.5, mixture, objective(L, U, 0.5, mixture)[1])
    ahead, behind = (objective(L, U + step * direction, 0.5, mixture)[0] for step in (1e-6, -1e-6))
    assert (slope * direction).sum() == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


def test_constant_blocks_are_reconstructed_exactly():
    A = block_diag(np.ones((3, 3)), 2 * np.ones((5, 5)))
    model = LatentAffinity(2, precomputed=True, max_iter=0, random_state=0).fit(A)
    assert np.allclose(model.embedding_ @ model.embedding_.T, A / A.sum(axis=1))
    assert accuracy(np.repeat([0, 1], [3, 5]), model.predict(A)) == 1


def energy(D, labels, scales, links):
    total = 0
    for label, scale in enumerate(scales):
        own = D[labels == label][:, labels == label]
        edges = np.sort(own, axis=1)[:, 1 : links + 1] if links else minimum_spanning_tree(own).data
        total += (np.log(scale) + edges / scale).sum()
    return total


@pytest.mark.parametrize(("prior", "links"), [("connected", 0), ("neighbours", 4)])
@pytest.mark.parametrize("seed", range(3))
def test_scaled_affinity_ends_where_no_single_move_helps(prior, links, seed):
    random = np.random.default_rng(seed)
    D = cdist(*[random.normal(size=(40, 2)) ** 3] * 2)
    model = ScaledAffinity(3, prior=prior, precomputed=True, init=random.integers(0, 3, 40), random_state=0).fit(D)
    labels, final = model.labels_, model.energies_[-1]
    assert np.diff(model.energies_).max() < 0
    assert energy(D, labels, model.scales_, links) == pytest.approx(final)
    for point in np.flatnonzero(np.bincount(labels)[labels] > links + 1):
        for label in range(3):
            assert energy(D, np.where(np.arange(40) == point, label, labels), model.scales_, links) > final - 1e-6


@pytest.mark.parametrize("prior", ["connected", "neighbours"])
def test_a_dense_cluster_inside_a_sparse_one(prior):
    y, random = np.arange(300) % 2, np.random.default_rng(0)
    X = np.where(y[:, None], random.normal(0, 0.2, (300, 2)), random.uniform(-5, 5, (300, 2)))
    assert accuracy(y, ScaledAffinity(2, prior=prior, random_state=0).fit_predict(X)) > 0.93


@pytest.mark.parametrize("kind", [LatentAffinity, ScaledAffinity])
def test_repeated_points_and_bad_matrices(kind):
    assert accuracy(np.arange(40) % 2, kind(2, random_state=0).fit_predict(np.arange(40)[:, None] % 2)) == 1
    with pytest.raises(ValueError, match="symmetric"):
        kind(2, precomputed=True).fit(np.tri(4))
