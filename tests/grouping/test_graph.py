import numpy as np
import pytest
from making import blobs
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from artstream.grouping.communities import contract
from artstream.grouping.leiden import leiden
from artstream.grouping.neighbours import nearest, neighbour_graph
from artstream.grouping.runs import find_runs
from artstream.numeric.arrays import unit
from artstream.replay.metrics import accuracy


@pytest.mark.parametrize("rows", [2, 40, 1100])
def test_neighbours_equal_a_full_sort(rows):
    X = np.random.default_rng(rows).normal(size=(rows, 9)).astype(np.float32)
    products = X @ X.T - 1e9 * np.eye(rows)
    index, values = nearest(X, 5)
    assert np.allclose(values, -np.sort(-products)[:, : min(5, rows - 1)], atol=1e-4)
    assert np.allclose(np.take_along_axis(products, index, axis=1), values, atol=1e-4)


def test_leiden_finds_a_ring_of_cliques():
    cliques = np.arange(60) // 6
    graph = (cliques[:, None] == cliques) * (1 - np.eye(60)) + np.roll(np.diag(np.arange(60) % 6 == 5), 1, axis=1)
    assert accuracy(cliques, next(leiden(sparse.csr_array(graph + graph.T), [1.0], np.random.default_rng(0)))) == 1


@pytest.mark.parametrize("seed", range(5))
def test_leiden_never_lowers_modularity_and_keeps_communities_connected(seed):
    random = np.random.default_rng(seed)
    graph = neighbour_graph(*nearest(unit(random.normal(size=(300, 6))), 14))
    partitions = list(leiden(graph, [8.0, 2.0, 2.0, 2.0], random))
    weights = [contract(graph, labels) / graph.sum() for labels in partitions]
    assert np.diff([each.trace() - 2.0 * (each.sum(axis=1) ** 2).sum() for each in weights]).min() >= -1e-6
    labels = partitions[-1]
    assert connected_components(graph.multiply(labels[:, None] == labels) > 0)[0] == labels.max() + 1


def test_runs_are_found_in_class_order_and_not_in_a_shuffle():
    X, y = blobs(6, 40, noise=0.15, shuffle=False)
    X = unit(X - X.mean(axis=0))
    assert accuracy(y, find_runs(X)) > 0.97
    assert find_runs(np.random.default_rng(0).permutation(X)).max() == 0
