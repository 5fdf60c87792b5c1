"""The space in which rows are compared, learned without labels.

Neighbours mostly share a class, so the directions in which they differ (pose, light, stroke width) are mostly noise.
Whitening those differences is linear discriminant analysis with neighbours in place of classes.
"""

import numpy as np
from scipy import sparse

from artstream.grouping.neighbours import nearest, symmetric
from artstream.numeric.arrays import unit

_MAX_WIDTH = 256
_ROUNDS = 3


def principal_axes(centred: np.ndarray, width: int) -> np.ndarray:
    """The (d, at most width) directions of most variance."""
    n, d = centred.shape
    if min(n, d) > 2 * max(width, _MAX_WIDTH):  # a randomised sketch spares a large decomposition
        sketch = np.random.default_rng(0).standard_normal((d, width + 64), np.float32)
        for _ in range(2):
            sketch = np.linalg.qr(centred.T @ (centred @ sketch))[0]
        return sketch @ principal_axes(centred @ sketch, width)
    if n < d:
        return np.linalg.svd(centred, full_matrices=False)[2][:width].T
    return np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1][:, :width].astype(np.float32)


def axes_for(centred: np.ndarray) -> np.ndarray:
    """As many principal axes as this many rows can support."""
    return principal_axes(centred, min(_MAX_WIDTH, max(8, len(centred) // 4)))


def whitening(scatter: np.ndarray, shrinkage: float) -> np.ndarray:
    """The map that makes `scatter` round, after adding `shrinkage` times its mean variance to every direction."""
    variances, axes = np.linalg.eigh(scatter.astype(np.float64))
    variances = np.maximum(variances, 0)
    return (axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-10)).astype(np.float32)


def discriminate(Z: np.ndarray, alike: np.ndarray | None = None) -> np.ndarray:
    """Unit rows with the differences between neighbours whitened. `alike` lists further partners for each row.

    Neighbours are found again in each new space, since they are more often right there.
    """
    n, width = Z.shape
    Z = space = unit(Z)
    for _ in range(_ROUNDS):
        partners = nearest(space, int(np.clip(np.sqrt(n) / 4, 2, 8)))[0]
        graph = symmetric(partners if alike is None else np.hstack([partners, alike])).astype(np.float32)
        scatter = Z.T @ ((sparse.diags_array(graph.sum(axis=1)) - graph) @ Z) / graph.sum()
        space = unit(Z @ whitening(scatter, 0.05 + width / n))
    return space
