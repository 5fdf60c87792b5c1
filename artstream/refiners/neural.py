"""The neural refiners: VaDE fitted to the proposed clusters, and DC-GMM carrying on from it."""

from typing import Any

import numpy as np

from artstream.estimators.neural.dcgmm import DCGMM
from artstream.estimators.neural.vade import VaDE
from artstream.grouping.proposal import Proposal
from artstream.numeric.arrays import members
from artstream.numeric.pairs import Pairs
from extractors.devices import one_thread

_STEPS, _BATCH = 120, 256  # of each stage, whatever the memory's size
_TRUSTED = 0.8  # the share of its edges that a row must have in its own cluster
_NEIGHBOUR = 0.9  # the confidence that two trusted neighbours belong together
_MODEL_WEIGHT = 0.5  # of its probabilities, where the votes of a row's neighbours sum to 1


def _settings(labels: np.ndarray, random: np.random.Generator) -> dict[str, Any]:
    count, epochs = int(labels.max()) + 1, _STEPS / max(10, len(labels) // _BATCH)
    shape = {"n_clusters": count, "latent": int(np.clip(count, 32, 64)), "hidden": (128,), "noise": 0.0}
    schedule = {"pretrain_epochs": epochs, "epochs": epochs, "batch_size": _BATCH}
    return shape | schedule | {"init": labels, "device": "cpu", "random_state": random.integers(2**31)}


@one_thread()  # the networks are too small to gain from more, and the backbone wants the cores
def vade(proposal: Proposal, labels: np.ndarray, pairs: Pairs, random: np.random.Generator) -> np.ndarray:
    return VaDE(**_settings(labels, random)).fit_predict(proposal.space)


@one_thread()
def vade_then_dcgmm(proposal: Proposal, labels: np.ndarray, pairs: Pairs, random: np.random.Generator) -> np.ndarray:
    """Rows that the graph is sure of are tied to each other, and the model tips the balance for the doubtful ones."""
    settings = _settings(labels, random)
    first = VaDE(**settings | {"epochs": settings["epochs"] / 8}).fit(proposal.space)
    votes = (proposal.graph @ members(labels).T).toarray() / proposal.graph.sum(axis=1)[:, None]
    trusted = votes[np.arange(len(labels)), labels] >= _TRUSTED
    edges = np.transpose(proposal.graph.nonzero())
    edges = edges[trusted[edges].all(axis=1) & (labels[edges[:, 0]] == labels[edges[:, 1]])]
    neighbours, linked = random.permutation(edges)[: 2 * len(labels)], pairs.ends[pairs.weights > 0]
    model = DCGMM(warm_start=True, **settings).continuing(first)
    model.fit(
        proposal.space,
        must_link=np.vstack([neighbours, linked]),
        cannot_link=pairs.ends[pairs.weights < 0],
        must_link_confidence=np.repeat([_NEIGHBOUR, 1.0], [len(neighbours), len(linked)]),
    )
    # With many answers the model knows more than the graph does.
    weight = _MODEL_WEIGHT + 4 * len(pairs.ends) / len(labels)
    return (votes + weight * model.predict_proba(proposal.space)).argmax(axis=1)
