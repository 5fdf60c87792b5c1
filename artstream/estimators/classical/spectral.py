"""Spectral clustering of a sparse graph."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import cluster


def normalised_cut(graph: Any, count: int, seed: int) -> np.ndarray:
    graph = sparse.csr_matrix(graph)
    graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    options = {"eigen_solver": "lobpcg", "eigen_tol": 1e-3, "assign_labels": "cluster_qr", "random_state": seed}
    return cluster.spectral_clustering(graph, n_clusters=count, **options)
