"""The online learners that say which category an item joins, or that it founds one.

They work on *codes*: vectors in the learned metric, mapped into [0, 1]. A learner keeps nothing of its own. Each
category is placed around its centroid's code, as wide as its `extent`, so a learner can be made again from the memory.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from artstream.estimators.art import art_kernels, hypersphere_kernels
from artstream.numeric.arrays import half_norms

_BETA = 0.05
"""ART's learning rate. With fast learning, boxes in hundreds of dimensions swallow anything."""


class Learner(ABC):
    """Has room for `capacity` categories, numbered by their places in the memory."""

    def __init__(self, capacity: int, width: int) -> None:
        self.capacity, self._width = capacity, width

    @abstractmethod
    def place(self, places: np.ndarray, codes: np.ndarray, extents: np.ndarray) -> None:
        """Put these categories around these codes."""

    @abstractmethod
    def present(self, codes: np.ndarray, count: int, vigilance: float) -> np.ndarray:
        """Learn, with `count` categories in use. Returns each code's category; new ones are numbered from `count`."""

    @abstractmethod
    def extents(self, places: np.ndarray) -> np.ndarray:
        """How wide these categories have become."""

    @abstractmethod
    def match(self, codes: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How well each code would match a new category at the other: 1 if they are equal."""


class FuzzyArt(Learner):
    """A category is a box, and its extent is half of its mean side.

    The choice parameter is four times an input's norm. With the usual tiny one, the widest boxes win most items, and
    grow into hubs that span kinds.
    """

    _lower_vigilance_gap: ClassVar[float] = 0.0

    def __init__(self, capacity: int, width: int) -> None:
        super().__init__(capacity, width)
        self._alpha = 4.0 * width
        self._boxes = art_kernels.allocate(np.empty((0, 2 * width)), capacity, self._alpha)

    def place(self, places: np.ndarray, codes: np.ndarray, extents: np.ndarray) -> None:
        self._boxes.weights[places] = np.maximum(np.hstack([codes, 1 - codes]) - extents[:, None], 0)
        art_kernels.reindex(self._boxes, places, self._alpha)

    def present(self, codes: np.ndarray, count: int, vigilance: float) -> np.ndarray:
        labels, lower = np.empty((len(codes), 2), np.int64), vigilance - self._lower_vigilance_gap * (1 - vigilance)
        art_kernels.cluster(self._boxes, count, codes, labels, lower, vigilance, self._alpha, _BETA)
        return labels[:, 0]

    def extents(self, places: np.ndarray) -> np.ndarray:
        return np.maximum(1 - self._boxes.sums[places] / self._width, 0) / 2

    def match(self, codes: np.ndarray, others: np.ndarray) -> np.ndarray:
        return 1 - np.abs(codes - others).mean(axis=1)


class DualVigilanceArt(FuzzyArt):
    """A winner that is a little too far opens a category beside itself. Regrouping, not this rule, makes clusters."""

    _lower_vigilance_gap = 0.05


class HypersphereArt(Learner):
    """A category is a ball, and its extent is its radius."""

    def __init__(self, capacity: int, width: int) -> None:
        super().__init__(capacity, width)
        self._spheres = np.zeros((capacity, width + 1))
        self._largest = np.sqrt(width * np.pi / 2)  # at which a mismatch is about what it is for a box

    def place(self, places: np.ndarray, codes: np.ndarray, extents: np.ndarray) -> None:
        self._spheres[places] = np.column_stack([codes, extents])

    def present(self, codes: np.ndarray, count: int, vigilance: float) -> np.ndarray:
        labels, largest = np.empty(len(codes), np.int64), self._largest
        hypersphere_kernels.cluster(self._spheres, count, codes, labels, largest, vigilance, largest, _BETA)
        return labels

    def extents(self, places: np.ndarray) -> np.ndarray:
        return self._spheres[places, -1]

    def match(self, codes: np.ndarray, others: np.ndarray) -> np.ndarray:
        return 1 - np.linalg.norm(codes - others, axis=1) / self._largest


class OnlineKMeans(HypersphereArt):
    """The nearest centroid wins, and categories never widen."""

    def present(self, codes: np.ndarray, count: int, vigilance: float) -> np.ndarray:
        centres = self._spheres[:count, :-1]
        labels = (codes @ centres.T - half_norms(centres)).argmax(axis=1)
        founding = self.match(codes, centres[labels]) < vigilance
        labels[founding] = count + np.arange(founding.sum())
        return labels
