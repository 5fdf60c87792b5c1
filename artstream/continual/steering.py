"""Carrying corrections over from the rows that they name to the groups around them, during a regrouping."""

import numpy as np
from scipy import sparse

from artstream.batch.arrays import best_of_each, compact, crosstab, members, unit
from artstream.batch.communities import agglomerate, contract
from artstream.continual.memory import NONE
from artstream.continual.questions import Standing

_LONE_VOICE = 0.45  # of a row that stands only for itself
_UNLIKE, _ALIKE = 0.25, 0.65  # cosines between pieces
_ADOPTION = 0.25  # the share of its edges that a piece cut loose must have into another cluster to join it


def hold(labels: np.ndarray, pieces: np.ndarray, confirmed: np.ndarray, witnessed: dict[int, np.ndarray]) -> np.ndarray:
    """Keep each confirmed cluster whole and apart, and let it take in the later rows that group with it.

    `confirmed` is each row's confirmed cluster, or NONE. `witnessed` marks, for each such cluster, the rows that had
    arrived by then: those it does not hold are evidence against it.
    """
    result = labels.copy()
    cells = compact(labels, pieces)
    strength = np.zeros(len(labels))
    for cluster, present in witnessed.items():
        own = confirmed == cluster
        significant = (np.bincount(labels, own) >= min(20, max(own.sum() / 10, 1)))[labels]
        # A cell decides for itself where it has witnesses, and otherwise follows its cluster.
        voters = [np.bincount(part, present)[part] for part in (cells, labels)]
        shares = [
            np.bincount(part, own)[part] / np.maximum(n, 1) for part, n in zip((cells, labels), voters, strict=True)
        ]
        share = np.where(voters[0] > 0, *shares)
        taken = significant & (share >= 0.5) & (share > strength) & ~present
        result[taken], strength[taken] = len(labels) + cluster, share[taken]
    return compact(np.where(confirmed == NONE, result, len(labels) + confirmed))


def steer(
    labels: np.ndarray,
    pieces: np.ndarray,
    graph: sparse.csr_array,
    space: np.ndarray,
    answers: np.ndarray,
    confirmed: np.ndarray,
) -> np.ndarray:
    """Assemble the pieces again so that they respect `answers`: rows of (a, b, sign, a's standing, b's standing).

    Pieces first join where answers say so. The rest then join by their edges, within their cluster, unless an answer
    parts them. Each cluster has a seed piece, and only answers can bring two seeds together.
    """
    cells = compact(labels, pieces)
    count = int(cells.max()) + 1
    owner = labels[np.unique(cells, return_index=True)[1]]
    voices = np.where(answers[:, 3:] == Standing.ITSELF, _LONE_VOICE, 1.0).prod(axis=1)
    evidence = np.zeros((count, count))
    np.add.at(evidence, (cells[answers[:, 0]], cells[answers[:, 1]]), answers[:, 2] * voices)
    evidence += evidence.T
    sums = members(cells) @ space
    likeness = unit(sums) @ unit(sums).T
    # One answer alone does not carry over against what the vectors plainly say.
    evidence[(np.abs(evidence) < 1.5) & np.where(evidence > 0, likeness < _UNLIKE, likeness > _ALIKE)] *= 0.25

    weight = (sums * unit(members(labels) @ space)[owner]).sum(axis=1)
    weight[cells[answers[:, :2][answers[:, 3:] == Standing.CLUSTER]]] += len(labels)
    seeds = np.isin(np.arange(count), best_of_each(owner, weight))
    fixed = seeds & (crosstab(labels, (confirmed != NONE).astype(int))[:, 1:].sum(axis=1) > 0)[owner]
    kin = owner[:, None] == owner
    stack = np.stack([evidence, contract(graph, cells).toarray(), kin, np.outer(seeds, seeds), np.outer(fixed, fixed)])

    def appeal(stack: np.ndarray) -> np.ndarray:
        evidence, edges, kin, seeded, fixed = stack
        volumes = edges.sum(axis=1) + 1e-9
        outside = volumes - edges.diagonal()
        loose = (seeded == 0) & (evidence > -0.5)
        within = np.where(loose & (kin > 0), 2 + edges / np.minimum.outer(outside, outside), 0)
        across = np.where(loose, edges / np.minimum.outer(volumes, volumes) - _ADOPTION, 0)
        return np.where((evidence >= 0.9) & (fixed == 0), 10 + evidence, np.maximum(within, across))

    return agglomerate(stack, appeal)[cells]
