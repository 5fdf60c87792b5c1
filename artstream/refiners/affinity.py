"""The affinity models as refiners."""

import numpy as np

from artstream.estimators.affinity.latent import MOST_CLUSTERS, LatentAffinity
from artstream.estimators.affinity.scaled import ScaledAffinity
from artstream.grouping.neighbours import nearest, neighbour_graph
from artstream.grouping.proposal import Proposal
from artstream.numeric.arrays import compact, crosstab, means, unit
from artstream.numeric.pairs import Pairs
from artstream.refiners.guard import on_sample


def latent(proposal: Proposal, labels: np.ndarray, _: Pairs, random: np.random.Generator) -> np.ndarray:
    """The affinities are the neighbour graph's, since in hundreds of dimensions Gaussian ones are nearly all alike."""
    if (count := int(labels.max()) + 1) > MOST_CLUSTERS:
        return labels
    model = LatentAffinity(count, precomputed=True, max_iter=5, random_state=random.integers(2**31))
    return on_sample(
        proposal.space, 2048, random, lambda X: model.fit_predict(neighbour_graph(*nearest(X, 15)).toarray())
    )


def scaled(proposal: Proposal, labels: np.ndarray, _: Pairs, random: np.random.Generator) -> np.ndarray:
    """Groups the centroids of the hierarchy's leaves, from the clusters that they are in."""
    count, leaves = int(labels.max()) + 1, compact(proposal.tree.leaves, labels)
    if leaves.max() < count:
        return labels
    model = ScaledAffinity(count, init=crosstab(leaves, labels).argmax(axis=1), random_state=random.integers(2**31))
    return model.fit_predict(unit(means(proposal.space, leaves)))[leaves]
