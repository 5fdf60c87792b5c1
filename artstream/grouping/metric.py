"""The space in which rows are compared, learned without labels.

Neighbours mostly share a class, so the directions in which they differ (pose, light, stroke width) are mostly noise.
Whitening those differences is linear discriminant analysis with neighbours in place of classes.
"""

import numpy as np
from scipy import sparse

from artstream.grouping.neighbours import close_count, nearest, symmetric
from artstream.numeric.arrays import unit

_MAX_WIDTH = 256
"""The most principal axes that are kept."""
_ROUNDS = 3
"""How often the neighbours are found again."""
_SHRINKAGE = 0.05
"""The share of the mean variance that is added to every direction, however many rows it was estimated from."""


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
    """As many principal axes as this many rows can support: one for each close neighbourhood."""
    return principal_axes(centred, min(_MAX_WIDTH, len(centred) // close_count(len(centred))))


def whitening(scatter: np.ndarray, rows: int) -> np.ndarray:
    """The map that makes `scatter` round. The fewer `rows` it was estimated from, the more it is shrunk first."""
    shrinkage = _SHRINKAGE + len(scatter) / rows
    variances, axes = np.linalg.eigh(scatter.astype(np.float64))
    variances = np.maximum(variances, 0)
    return (axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-10)).astype(np.float32)


def discriminate(Z: np.ndarray, alike: np.ndarray | None = None) -> np.ndarray:
    """Unit rows with the differences between neighbours whitened. `alike` lists further partners for each row.

    Neighbours are found again in each new space, since they are more often right there. A last, constant coordinate
    lets cosines see how far rows are from the mean. Without it, a kind that is most of the stream would lie in all
    directions, also those of the rare kinds.
    """
    lengths = np.linalg.norm(Z, axis=1, keepdims=True)
    Z = space = unit(Z)
    for _ in range(_ROUNDS):
        partners = nearest(space, close_count(len(Z)))[0]
        graph = symmetric(partners if alike is None else np.hstack([partners, alike])).astype(np.float32)
        scatter = Z.T @ ((sparse.diags_array(graph.sum(axis=1)) - graph) @ Z) / graph.sum()
        space = unit(Z @ whitening(scatter, len(Z)))
    return unit(np.hstack([space * lengths, np.full_like(lengths, np.median(lengths) / 2 + 1e-9)]))
