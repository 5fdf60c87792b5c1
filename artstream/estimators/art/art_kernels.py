"""The Fuzzy ART search and the sample loops built on it.

The search is exact, but reads few weights. Since |I ^ w| = (|I| + |w| - |I - w|) / 2, the L1 distance between 8-bit
copies of I and w, less their known rounding errors, bounds the overlap from above. Only categories whose bound could
win have their float64 overlap summed.
"""

from typing import NamedTuple

import numpy as np

from artstream.estimators.art.simd import LANES, block_distances
from extractors.jit import kernel

_TOLERANCE = 1e-12  # a sample matches itself at vigilance 1, however the sum rounds


class Boxes(NamedTuple):
    """Category weights, and what the search derives from them. Rows past the count in use are spare."""

    weights: np.ndarray  # (capacity, 2d) float64
    sums: np.ndarray  # |w|
    codes: np.ndarray  # 8-bit weights, in blocks
    reach: np.ndarray  # (|w| + rounding error) / 2
    inverse: np.ndarray  # 1 / (alpha + |w|)


class Probe(NamedTuple):
    """Working space for one sample."""

    coded: np.ndarray
    code: np.ndarray
    distances: np.ndarray
    bounds: np.ndarray


def allocate(weights: np.ndarray, capacity: int, alpha: float) -> Boxes:
    """Boxes that hold `weights`, with room for `capacity` categories."""
    blocks, width = -(-capacity // LANES), weights.shape[1]
    boxes = Boxes(
        np.zeros((capacity, width)),
        np.zeros(capacity),
        np.zeros((blocks, -(-width // 8), LANES), np.uint64),
        np.zeros(capacity, np.float32),
        np.zeros(capacity, np.float32),
    )
    boxes.weights[: len(weights)] = weights
    reindex(boxes, np.arange(len(weights)), float(alpha))
    return boxes


@kernel
def _probe(boxes: Boxes) -> Probe:
    rows = len(boxes.codes) * LANES
    code = np.zeros(boxes.codes.shape[1], np.uint64)
    return Probe(np.empty(boxes.weights.shape[1]), code, np.empty(rows, np.int32), np.empty(rows, np.float32))


@kernel
def _encode(values: np.ndarray, code: np.ndarray) -> float:
    """Round to 8 bits. Returns half of the values' sum and the rounding error, with a margin for float32."""
    octets = code.view(np.uint8)
    total = 0.0
    for i in range(len(values)):
        level = np.int32(values[i] * 255.0 + 0.5)
        octets[i] = level
        total += values[i] + abs(values[i] - level * (1.0 / 255.0))
    return 0.5 * total + 1e-6 * len(values)


@kernel
def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] if a[i] < b[i] else b[i]
    return total


@kernel
def _index(boxes: Boxes, j: int, code: np.ndarray, alpha: float) -> None:
    weight = boxes.weights[j]
    boxes.sums[j] = _overlap(weight, weight)
    boxes.inverse[j] = 1.0 / (alpha + boxes.sums[j])
    boxes.reach[j] = _encode(weight, code)
    block = boxes.codes[j // LANES]
    for word in range(len(code)):
        block[word, j % LANES] = code[word]


@kernel
def reindex(boxes: Boxes, categories: np.ndarray, alpha: float) -> None:
    """Call after writing to these categories' weights."""
    probe = _probe(boxes)
    for j in categories:
        _index(boxes, j, probe.code, alpha)


@kernel
def _present(boxes: Boxes, count: int, x: np.ndarray, probe: Probe) -> float:
    """Complement-code a sample and measure its 8-bit distance to every category. Returns the sample's reach."""
    width = len(x)
    coded, code, codes, distances = probe.coded, probe.code, boxes.codes, probe.distances
    complement = coded[width:]
    for i in range(width):
        coded[i] = x[i]
        complement[i] = 1.0 - x[i]
    reach = _encode(coded, code)
    for block in range((count + LANES - 1) // LANES):
        block_distances(code, codes, block, distances)  # type: ignore[call-arg]
    return reach


@kernel
def _search(boxes: Boxes, count: int, probe: Probe, reach: float, vigilance: float, alpha: float) -> tuple[int, float]:
    """The category with the largest choice among those that pass vigilance, and its match; -1 if there is none."""
    width = len(probe.coded) // 2
    needed = (vigilance - _TOLERANCE) * width
    own, floor, step = np.float32(reach), np.float32(needed), np.float32(0.5 / 255.0)
    bounds, distances, reaches, inverse = probe.bounds, probe.distances, boxes.reach, boxes.inverse
    for j in range(count):
        most = own + reaches[j] - step * np.float32(distances[j])
        bounds[j] = most * inverse[j] if most >= floor else np.float32(-1.0)

    # Positive floats order like their bits, and integer maxima vectorise.
    bits = bounds.view(np.int32)
    top = np.int32(-1)
    for j in range(count):
        top = max(top, bits[j])
    if top < 0:
        return -1, 0.0
    first = np.int32(count)
    for j in range(count):
        first = min(first, np.int32(j if bits[j] == top else count))

    winner, best, match = -1, 0.0, 0.0
    overlap = _overlap(probe.coded, boxes.weights[first])
    if overlap >= needed:
        winner, best, match = int(first), overlap / (alpha + boxes.sums[first]), overlap / width
    bounds[first] = -1.0
    rivals, bar = 0, np.float32(best * (1 - 1e-6))
    for j in range(count):  # this vectorises, and usually spares the scan below
        rivals += bounds[j] >= bar
    for j in range(count if rivals else 0):
        if bounds[j] >= best:
            overlap = _overlap(probe.coded, boxes.weights[j])
            choice = overlap / (alpha + boxes.sums[j])
            if overlap >= needed and (winner < 0 or choice > best or (choice == best and j < winner)):
                winner, best, match = j, choice, overlap / width
    return winner, match


@kernel
def _learn(boxes: Boxes, j: int, probe: Probe, alpha: float, beta: float) -> None:
    weight, coded = boxes.weights[j], probe.coded
    for i in range(len(weight)):
        if coded[i] < weight[i]:
            weight[i] = beta * coded[i] + (1.0 - beta) * weight[i]
    _index(boxes, j, probe.code, alpha)


@kernel
def _commit(boxes: Boxes, j: int, probe: Probe, alpha: float) -> None:
    weight = boxes.weights[j]
    for i in range(len(weight)):
        weight[i] = probe.coded[i]
    _index(boxes, j, probe.code, alpha)


@kernel
def cluster(
    boxes: Boxes,
    count: int,
    X: np.ndarray,
    labels: np.ndarray,
    lower: float,
    vigilance: float,
    alpha: float,
    beta: float,
) -> tuple[int, int]:
    """Learn samples until they end or the boxes are full. Returns how many were learned, and the category count.

    A winner needs a match of `lower`, and learns only with one of `vigilance`; Fuzzy ART makes them equal. Each row of
    `labels` gets the sample's category, and the winner or -1.
    """
    probe = _probe(boxes)
    for i in range(len(X)):
        if count == len(boxes.weights):
            return i, count
        j, match = _search(boxes, count, probe, _present(boxes, count, X[i], probe), lower, alpha)
        labels[i, 1] = j
        if j < 0 or (lower < vigilance and match < vigilance - _TOLERANCE):
            j, count = count, count + 1
            _commit(boxes, j, probe, alpha)
        else:
            _learn(boxes, j, probe, alpha, beta)
        labels[i, 0] = j
    return len(X), count


@kernel
def classify(
    boxes: Boxes,
    count: int,
    X: np.ndarray,
    y: np.ndarray,
    classes: np.ndarray,
    vigilance: float,
    alpha: float,
    beta: float,
    epsilon: float,
) -> tuple[int, int]:
    """As `cluster`, with match tracking: a winner of the wrong class raises vigilance just past its own match."""
    probe = _probe(boxes)
    for i in range(len(X)):
        if count == len(boxes.weights):
            return i, count
        reach = _present(boxes, count, X[i], probe)
        j, match = _search(boxes, count, probe, reach, vigilance, alpha)
        while j >= 0 and classes[j] != y[i]:
            j, match = _search(boxes, count, probe, reach, match + epsilon + 2 * _TOLERANCE, alpha)
        if j < 0:
            classes[count] = y[i]
            _commit(boxes, count, probe, alpha)
            count += 1
        else:
            _learn(boxes, j, probe, alpha, beta)
    return len(X), count


@kernel
def choose(boxes: Boxes, count: int, X: np.ndarray, alpha: float) -> np.ndarray:
    """The category with the largest choice for each sample."""
    probe = _probe(boxes)
    labels = np.empty(len(X), np.int64)
    for i in range(len(X)):
        labels[i], _ = _search(boxes, count, probe, _present(boxes, count, X[i], probe), 0.0, alpha)
    return labels
