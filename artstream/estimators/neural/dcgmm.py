"""DC-GMM, as a scikit-learn estimator."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from torch import Tensor

from artstream.estimators.neural.vade import VaDE
from artstream.numeric.pairs import Pairs
from artstream.numeric.validation import unfit

_OVERLAP = 16.0  # a pair has no gradient where probabilities are already 0 or 1, so components start wide


class DCGMM(VaDE):
    """Deep conditional Gaussian mixture (Manduchi et al., 2021): VaDE with a prior that rewards satisfied pairs.

    Pairs are (m, 2) row numbers. A confidence, from 0.5 to 1, is the chance that a pair is right; it is 1 by default.
    The prior is soft, so a pair may still be broken. Mixture weights stay uniform. Settings are those of `VaDE`.

    >>> X = np.random.default_rng(0).normal(size=(200, 8)) + 6 * (np.arange(200) % 2)[:, None]
    >>> labels = DCGMM(2, epochs=2, random_state=0).fit(X, must_link=[(0, 2)], cannot_link=[(0, 1)]).labels_
    >>> bool(labels[0] == labels[2] != labels[1])
    True
    """

    _learns_weights = False

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        *,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
        must_link_confidence: ArrayLike = 1.0,
        cannot_link_confidence: ArrayLike = 1.0,
    ) -> Self:
        if not self.warm_start:
            unfit(self)
        rows = self._begin(X)
        together = Pairs.checked("must_link", must_link, must_link_confidence, len(rows))
        apart = Pairs.checked("cannot_link", cannot_link, cannot_link_confidence, len(rows))
        pairs = Pairs(np.vstack([together.ends, apart.ends]), np.append(together.weights, -apart.weights))
        if not len(pairs.ends):
            return self._train(rows)
        matrix = pairs.closed(len(rows)).matrix(len(rows))
        ends = np.transpose(sparse.triu(matrix).nonzero())

        def constraint_batches() -> list[np.ndarray]:
            """As many as the ordinary ones, which rarely hold both ends of a pair."""
            size, count = max(1, self.batch_size // 2), max(10, len(rows) // self.batch_size)
            draws = self.random_.integers(0, len(ends), (count, size)) if len(ends) else ()
            return [np.unique(ends[draw]) for draw in draws]

        def reward(batch: np.ndarray, gamma: Tensor) -> Tensor:
            return pair_reward(matrix[batch][:, batch], gamma)

        return self._train(rows, reward, constraint_batches, _OVERLAP)


def pair_reward(weights: sparse.csr_array, gamma: Tensor) -> Tensor:
    """The sum of each pair's weight times its chance of sharing a cluster, both ways round, per row of the batch."""
    return (torch.tensor(weights.toarray()).to(gamma) @ gamma * gamma).sum() / len(gamma)
