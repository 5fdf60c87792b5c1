"""Statements that two rows belong together, or apart."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from artstream.numeric.arrays import members

CERTAIN = 10_000.0
_LARGEST_CLOSED = 8  # closing a larger group would add pairs quadratically, and little else


class Pairs(NamedTuple):
    ends: np.ndarray
    weights: np.ndarray
    """Positive for a must-link, negative for a cannot-link."""

    @classmethod
    def checked(cls, name: str, ends: ArrayLike | None, confidence: ArrayLike, rows: int) -> Pairs:
        """A user's pairs, weighted by the log-odds of their confidence."""
        ends = np.empty((0, 2), np.int64) if ends is None or not np.size(ends) else np.asarray(ends)
        if ends.ndim != 2 or ends.shape[1] != 2 or ends.dtype.kind not in "iu":
            raise ValueError(f"{name} must be (m, 2) whole numbers, not {ends.dtype} of shape {ends.shape}")
        if (outside := ends[(ends < 0) | (ends >= rows)]).size:
            raise ValueError(f"{name} names row {outside[0]}, but there are {rows} rows")
        chance = np.asarray(confidence, float)
        if chance.shape not in ((), (len(ends),)) or not ((chance >= 0.5) & (chance <= 1)).all():
            raise ValueError(f"{name}_confidence must be one number, or one for each pair, from 0.5 to 1")
        weights = np.minimum(1000 * np.log(chance / np.maximum(1 - chance, 1e-12)), CERTAIN)
        return cls(ends.astype(np.int64), np.broadcast_to(weights, len(ends)))

    def matrix(self, rows: int) -> sparse.csr_array:
        """Symmetric, with a zero diagonal. A repeated pair counts once, at its strongest; opposite pairs cancel."""
        order = np.argsort(-np.abs(self.weights), kind="stable")
        ends, weights = np.sort(self.ends[order], axis=1), self.weights[order]
        first = np.unique((ends[:, 0] * rows + ends[:, 1]) * 2 + (weights > 0), return_index=True)[1]
        first = first[ends[first, 0] != ends[first, 1]]
        upper = sparse.csr_array((weights[first], tuple(ends[first].T)), shape=(rows, rows))
        return upper + upper.T

    def closed(self, rows: int) -> Pairs:
        """With what follows from the certain pairs, unless they contradict each other and so are not certain."""
        joins, bars = (
            Pairs(self.ends[sure], self.weights[sure]) for sure in (self.weights >= CERTAIN, self.weights <= -CERTAIN)
        )
        groups = connected_components(joins.matrix(rows), directed=False)[1]
        if (groups[bars.ends[:, 0]] == groups[bars.ends[:, 1]]).any():
            return self
        large = np.bincount(groups)[groups] > _LARGEST_CLOSED
        indicator = members(np.where(large, rows + np.arange(rows), groups))
        together = indicator.T @ indicator
        implied = sparse.triu(together + together @ bars.matrix(rows) @ together, 1).tocoo()
        ends = np.vstack([self.ends, np.transpose(implied.coords)])
        return Pairs(ends, np.append(self.weights, np.sign(implied.data) * CERTAIN))

    def satisfied(self, labels: np.ndarray) -> np.ndarray:
        """Marks the statements that `labels` satisfy."""
        return (labels[self.ends[:, 0]] == labels[self.ends[:, 1]]) == (self.weights > 0)

    def agreement(self, labels: np.ndarray) -> float:
        """The share of the statements that `labels` satisfy."""
        return float(self.satisfied(labels).mean()) if len(self.ends) else 1.0
