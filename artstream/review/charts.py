"""The geometry of the map, the timeline and the dendrogram, in a square from 0 to 100."""

import numpy as np
from scipy.cluster import hierarchy
from sklearn.manifold import TSNE

from artstream.grouping.metric import principal_axes
from artstream.review.item_table import ItemTable, distinct, ranked

_POINTS, _BINS = 1500, 80


def lay_out(table: ItemTable, groups: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    """t-SNE positions by item number, for an even sample and each cluster's most typical items."""
    items = distinct(table.items)
    typical = [ranked(group, "typical")[:2] for group in list(groups.values())[: _POINTS // 3]]
    items = distinct(np.concatenate([*typical, np.random.default_rng(0).permutation(items)[:_POINTS]]))[:_POINTS]
    if len(items) < 4:
        return {}
    X = table.vectors(items)
    X -= X.mean(axis=0)
    X = np.pad(X @ principal_axes(X, 50), ((0, 0), (0, 1)))
    start = 1e-4 * X[:, :2] / (X[:, 0].std() + 1e-12)
    points = TSNE(perplexity=min(20, len(X) / 4), init=start, max_iter=400, angle=0.8, random_state=0).fit_transform(X)
    points = 5 + 90 * (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-12)
    return dict(zip(items["number"].tolist(), points, strict=True))


def growth(rows: np.ndarray, total: int) -> str:
    """The outline of how many of a cluster's items had come by each point of the stream."""
    shares = np.histogram(rows, _BINS, (0, total))[0].cumsum() / len(rows)
    return (
        "M0,100"
        + "".join(f"L{100 * (i + 1) / _BINS:g},{100 - 90 * share:.0f}" for i, share in enumerate(shares))
        + "V100Z"
    )


def dendrogram(centres: np.ndarray) -> tuple[list[int], str]:
    """The leaves' order and the branches, by average cosine distance. Leaf i lies at height i + 0.5."""
    tree = hierarchy.linkage(np.maximum(1 - centres @ centres.T, 0)[np.triu_indices(len(centres), 1)], "average")
    leaves, path = hierarchy.leaves_list(tree), ""
    nodes = [(0.0, place + 0.5) for place in np.argsort(leaves)]
    for a, b, height, _ in tree:
        (left, top), (right, bottom), depth = nodes[int(a)], nodes[int(b)], 98 * height / (tree[-1, 2] + 1e-12)
        path += f"M{left:.1f},{top:.2f}H{depth:.1f}V{bottom:.2f}H{right:.1f}"
        nodes.append((depth, (top + bottom) / 2))
    return leaves.tolist(), path
