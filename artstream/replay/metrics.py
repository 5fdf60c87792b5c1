"""Scores for clusters against classes. A label of -1 means no cluster, and is always wrong."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from artstream.numeric.arrays import compact, crosstab


def best_matching(y: np.ndarray, labels: np.ndarray) -> dict[int, int]:
    """The one-to-one map from classes to clusters that gets most rows right."""
    known = labels >= 0
    if not known.any():
        return {}
    classes, clusters = np.unique(y[known]), np.unique(labels[known])
    table = crosstab(compact(y[known]), compact(labels[known]))
    return {
        int(classes[i]): int(clusters[j]) for i, j in zip(*linear_sum_assignment(-table), strict=True) if table[i, j]
    }


def right(y: np.ndarray, labels: np.ndarray, mapping: dict[int, int]) -> np.ndarray:
    return np.array([mapping.get(label, -2) for label in y.tolist()]) == labels


def accuracy(y: np.ndarray, labels: np.ndarray) -> float:
    return float(right(y, labels, best_matching(y, labels)).mean())


def scores(y: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    known = labels >= 0
    apart = np.where(known, labels, -1 - np.arange(len(labels)))  # rows without a cluster share none
    purity = crosstab(compact(labels[known]), y[known]).max(axis=1).sum() / len(y) if known.any() else 0.0
    return {
        "acc": accuracy(y, labels),
        "nmi": float(normalized_mutual_info_score(y, apart)),
        "ari": float(adjusted_rand_score(y, apart)),
        "purity": float(purity),
        "clusters": len(np.unique(labels[known])),
    }


def forgetting(matrix: list[list[float | None]]) -> float:
    """Each task's best accuracy before the last step, less its final one, averaged over the tasks that have both.

    >>> round(forgetting([[0.9], [0.6, 0.8]]), 3)
    0.3
    """
    drops = []
    for task, final in enumerate(matrix[-1]):
        earlier = [value for row in matrix[:-1] if task < len(row) and (value := row[task]) is not None]
        if earlier and final is not None:
            drops.append(max(earlier) - final)
    return float(np.mean(drops)) if drops else 0.0
