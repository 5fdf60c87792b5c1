import numpy as np
import pytest

from artstream import DualVigilanceART, FuzzyART, HypersphereART


def in_parts(model, X):
    parts = np.split(X, np.unique(np.random.default_rng(0).integers(1, len(X), 30)))
    return np.concatenate([model.partial_fit(part).labels_ for part in parts]).tolist()


@pytest.mark.parametrize(("width", "vigilance", "beta"), [(2, 0.95, 1.0), (9, 0.6, 1.0), (40, 0.25, 0.4)])
def test_hyperspheres_equal_the_reference(width, vigilance, beta):
    X, largest = np.random.default_rng(width).random((400, width)), width**0.5 / 2
    centres, radii, labels = np.empty((0, width)), np.empty(0), []
    for x in X:
        distances = np.linalg.norm(x - centres, axis=1)
        needed = np.maximum(radii, distances)
        for j in np.argsort(-(largest - needed) / (largest - radii + 1e-3), kind="stable"):
            if 1 - needed[j] / largest >= vigilance:
                centres[j] += beta / 2 * (1 - min(radii[j], distances[j]) / distances[j]) * (x - centres[j])
                radii[j] += beta / 2 * (needed[j] - radii[j])
                break
        else:
            j, centres, radii = len(radii), np.vstack([centres, x]), np.append(radii, 0)
        labels.append(j)
    model = HypersphereART(vigilance, beta=beta)
    assert in_parts(model, X) == labels
    assert np.allclose(model.cluster_centers_, centres)
    assert 0 < model.radii_.max() <= largest * (1 - vigilance)


@pytest.mark.parametrize(("width", "upper", "lower"), [(2, 0.96, 0.92), (9, 0.85, 0.78), (64, 0.7, 0.68)])
def test_dual_vigilance_equals_the_reference(width, upper, lower):
    X = np.random.default_rng(width).random((400, width))
    weights, clusters, labels = np.empty((0, 2 * width)), [], []
    for x in np.hstack([X, 1 - X]):
        overlaps = np.minimum(x, weights).sum(axis=1)
        order = np.argsort(-overlaps / (1e-3 + weights.sum(axis=1)), kind="stable")
        j = next((j for j in order if overlaps[j] / width >= lower), None)
        labels.append(len(set(clusters)) if j is None else clusters[j])
        if j is not None and overlaps[j] / width >= upper:
            weights[j] = np.minimum(x, weights[j])
        else:
            weights, clusters = np.vstack([weights, x]), [*clusters, labels[-1]]
    model = DualVigilanceART(upper, lower)
    assert in_parts(model, X) == labels
    assert 1 < model.n_clusters_ < model.n_categories_
    assert np.array_equal(DualVigilanceART(upper, upper).fit(X).labels_, FuzzyART(upper).fit(X).labels_)


def test_the_lower_vigilance_must_be_lower():
    with pytest.raises(ValueError, match=r"lower_vigilance.*0\.9"):
        DualVigilanceART(0.5, 0.9).fit([[0.5]])
