"""The neural refiners: VaDE fitted to the proposed clusters, and DC-GMM carrying on from it with the user's pairs.

The graph knows each row's surroundings, and a mixture knows each cluster's overall shape. So the models do not replace
the graph's clusters: their probabilities are added to the votes of a row's neighbours, and tip the doubtful rows.
"""

from typing import Any

import numpy as np

from artstream.estimators.neural.dcgmm import DCGMM
from artstream.estimators.neural.vade import VaDE
from artstream.grouping.neighbours import NEIGHBOURS
from artstream.grouping.proposal import Proposal
from artstream.numeric.arrays import members
from artstream.numeric.pairs import Pairs
from extractors.devices import one_thread

_STEPS, _BATCH = 120, 256  # of each stage, whatever the memory's size
_NETWORK = {"latent": 64, "noise": 0.0, "batch_size": _BATCH, "device": "cpu"}
_HIDDEN = (128,)  # only with pairs to learn from; without them, a hidden layer learns the graph's errors too
_UNSUPERVISED_SHARE = 1 / 8  # of a stage; left to itself for longer, VaDE drifts from the kinds to what reconstructs
_WEIGHT_PER_PAIR = 4  # of DC-GMM's probabilities, with as many pairs as rows; VaDE's and the neighbours' weigh 1


def vade(proposal: Proposal, labels: np.ndarray, pairs: Pairs, random: np.random.Generator) -> np.ndarray:
    return vade_then_dcgmm(proposal, labels, Pairs(pairs.ends[:0], pairs.weights[:0]), random)


@one_thread()  # the networks are too small to gain from more, and the backbone wants the cores
def vade_then_dcgmm(proposal: Proposal, labels: np.ndarray, pairs: Pairs, random: np.random.Generator) -> np.ndarray:
    """A cluster smaller than a neighbourhood is left as it is, since a component fitted to it would swell or vanish."""
    is_fitted = np.bincount(labels)[labels] >= NEIGHBOURS
    clusters, start = np.unique(labels[is_fitted], return_inverse=True)
    if len(clusters) < 2:
        return labels.copy()
    usable = is_fitted[pairs.ends].all(axis=1)
    space, epochs = proposal.space[is_fitted], _STEPS / max(10, len(start) // _BATCH)
    settings: dict[str, Any] = {"n_clusters": len(clusters), "init": start, "pretrain_epochs": epochs, **_NETWORK}
    settings["hidden"] = _HIDDEN if usable.any() else ()
    model = VaDE(epochs=epochs * _UNSUPERVISED_SHARE, random_state=random.integers(2**31), **settings).fit(space)
    probabilities = model.predict_proba(space)

    if usable.any():  # with no pairs, DC-GMM is VaDE
        ends, is_link = (np.cumsum(is_fitted) - 1)[pairs.ends[usable]], pairs.weights[usable] > 0
        model = DCGMM(epochs=epochs, warm_start=True, random_state=random.integers(2**31), **settings).continuing(model)
        model.fit(space, must_link=ends[is_link], cannot_link=ends[~is_link])
        probabilities += _WEIGHT_PER_PAIR * len(ends) / len(space) * model.predict_proba(space)

    votes = (proposal.graph @ members(labels).T).toarray()[is_fitted]
    refined = labels.copy()
    refined[is_fitted] = clusters[
        (votes[:, clusters] / votes.sum(axis=1, keepdims=True) + probabilities).argmax(axis=1)
    ]
    broken = pairs.ends[pairs.satisfied(labels) & ~pairs.satisfied(refined)]
    refined[broken] = labels[broken]
    return refined
