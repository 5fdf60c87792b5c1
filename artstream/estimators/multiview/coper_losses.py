"""What deep COPER computes on a batch: correlation between views, reliable labels, and permutations."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_RIDGE = 1e-3


def correlation(embeddings: list[Tensor], count: int) -> Tensor:
    """The mean of the `count` largest canonical correlations, over every pair of views."""
    white = []
    for H in embeddings:
        H = H.cpu().double() - H.mean(0).cpu()  # not every device has float64
        covariance = H.T @ H / max(len(H) - 1, 1) + _RIDGE * torch.eye(H.shape[1])
        white.append(torch.linalg.solve_triangular(torch.linalg.cholesky(covariance), H.T, upper=False))
    pairs = [torch.linalg.svdvals(a @ b.T / max(a.shape[1] - 1, 1))[:count].mean() for a, b in combinations(white, 2)]
    return torch.stack(pairs).mean().to(embeddings[0])


@torch.no_grad()
def reliable_targets(embeddings: list[Tensor], probabilities: Tensor, threshold: float) -> list[Tensor]:
    """For each view, a (rows, clusters) matrix of targets, all zero for a row that has no reliable label."""
    share = max(1, len(probabilities) // probabilities.shape[1])
    surest, targets = probabilities.topk(share, dim=0).indices, []
    for H in embeddings:
        cosines = functional.normalize(H) @ functional.normalize(H[surest].mean(0)).T
        values, rows = cosines.topk(share, dim=0)
        kept = (values > threshold) | ~(values > threshold).any(0)
        claims = torch.zeros_like(cosines).scatter_(0, rows, kept * (1 + values) / 2)
        targets.append(functional.normalize(claims, p=1))
    stack = torch.stack(targets)
    differing = (stack.argmax(2) != stack[0].argmax(1)) & stack.any(2).all(0)
    differing[0] = differing.any(0)
    return list(stack * ~differing[..., None])


def permutations(targets: list[Tensor], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Artificial pairs: (views, pairs) row numbers, each pair from one cluster; and the pairs' clusters."""
    labels = [torch.where(target.any(1), target.argmax(1), -1).cpu().numpy() for target in targets]
    rows, clusters = [np.empty((len(targets), 0), np.int64)], []
    for cluster in range(targets[0].shape[1]):
        own = [np.flatnonzero(view == cluster) for view in labels]
        if all(map(len, own)):
            size = 2 * max(map(len, own))
            rows.append(np.array([random.permutation(np.resize(view, size)) for view in own]))
            clusters += [cluster] * size
    return np.hstack(rows), np.array(clusters, np.int64)
