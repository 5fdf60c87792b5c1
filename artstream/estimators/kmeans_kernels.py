"""The sample loop of online k-means.

Each centre also runs two-means on its own samples. Now and then, if splitting one centre into its halves would save
more squared error than merging the two closest would add, both happen. That moves centres to classes that come late.
"""

from typing import NamedTuple

import numpy as np

from extractors.jit import kernel

_OUTLIER = 3.0  # times a centre's variance
_HYSTERESIS = 1.25


class Centres(NamedTuple):
    means: np.ndarray  # (k, 3, d): the first half, the second half, the whole
    counts: np.ndarray  # (k, 3)
    points: np.ndarray  # (k rounded up to four, d): the means, at unit length if spherical
    offsets: np.ndarray  # |point|^2 / 2
    variances: np.ndarray
    origin: np.ndarray  # subtracted from every sample, to keep float32 accurate far from zero
    tally: np.ndarray  # centres in use, samples seen


def allocate(k: int, origin: np.ndarray) -> Centres:
    width, padded = len(origin), -(-k // 4) * 4
    return Centres(
        np.zeros((k, 3, width), np.float32),
        np.zeros((k, 3)),
        np.zeros((padded, width), np.float32),
        np.full(padded, np.inf, np.float32),
        np.zeros(k),
        origin.astype(np.float32),
        np.zeros(2, np.int64),
    )


@kernel
def _squared(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0.0)
    for i in range(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return float(total)


@kernel
def _move(mean: np.ndarray, x: np.ndarray, share: float) -> None:
    rate = np.float32(share)
    for i in range(len(mean)):
        mean[i] += rate * (x[i] - mean[i])


@kernel
def _place(source: np.ndarray, target: np.ndarray, spherical: bool) -> float:
    """Copy, at unit length if spherical. Returns the copy's squared length."""
    total = np.float32(0.0)
    for i in range(len(source)):
        target[i] = source[i]
        total += source[i] * source[i]
    if not spherical or total == 0:
        return float(total)
    scale = np.float32(1.0 / np.sqrt(total))
    for i in range(len(source)):
        target[i] *= scale
    return 1.0


@kernel
def _take(centres: Centres, sample: np.ndarray, x: np.ndarray, spherical: bool) -> None:
    origin = centres.origin
    for i in range(len(x)):
        x[i] = sample[i] - origin[i]
    if spherical:
        _place(x, x, True)


@kernel
def _nearest(points: np.ndarray, offsets: np.ndarray, count: int, x: np.ndarray) -> int:
    winner, best = 0, np.float32(-np.inf)
    for j in range(0, count, 4):
        a = b = c = d = np.float32(0.0)
        for i in range(len(x)):
            a += points[j, i] * x[i]
            b += points[j + 1, i] * x[i]
            c += points[j + 2, i] * x[i]
            d += points[j + 3, i] * x[i]
        for step, dot in enumerate((a, b, c, d)):
            if dot - offsets[j + step] > best:
                winner, best = j + step, dot - offsets[j + step]
    return winner


@kernel
def _reset(centres: Centres, j: int, mean: np.ndarray, count: float, spherical: bool) -> None:
    """Put centre j at `mean`, with all its mass in the first half."""
    _place(mean, centres.means[j, 2], False)
    _place(centres.means[j, 2], centres.means[j, 0], False)
    centres.counts[j, 0], centres.counts[j, 1], centres.counts[j, 2] = count, 0.0, count
    centres.offsets[j] = 0.5 * _place(centres.means[j, 2], centres.points[j], spherical)


@kernel
def _ward(a: np.ndarray, b: np.ndarray, m: float, n: float) -> float:
    return m * n / (m + n) * _squared(a, b) if m > 0 and n > 0 else 0.0


@kernel
def _rebalance(centres: Centres, spherical: bool) -> None:
    means, counts = centres.means, centres.counts
    split, gain = -1, 0.0
    for j in range(len(means)):
        saving = _ward(means[j, 0], means[j, 1], counts[j, 0], counts[j, 1])
        if saving > gain:
            split, gain = j, saving
    keep, free, cost = -1, -1, gain / _HYSTERESIS
    for a in range(len(means)):
        for b in range(a):
            if a != split and b != split:
                loss = _ward(means[a, 2], means[b, 2], counts[a, 2], counts[b, 2])
                if loss < cost:
                    keep, free, cost = (a, b, loss) if counts[a, 2] > counts[b, 2] else (b, a, loss)
    if keep < 0:
        return
    total = counts[keep, 2] + counts[free, 2]
    _move(means[keep, 2], means[free, 2], counts[free, 2] / max(total, 1e-300))
    _reset(centres, keep, means[keep, 2], total, spherical)
    larger = int(counts[split, 1] > counts[split, 0])
    centres.variances[free] = centres.variances[split]
    _reset(centres, free, means[split, 1 - larger], counts[split, 1 - larger], spherical)
    _reset(centres, split, means[split, larger], counts[split, larger], spherical)


@kernel
def cluster(centres: Centres, X: np.ndarray, spherical: bool, forgetting: float) -> np.ndarray:
    means, counts, variances, tally = centres.means, centres.counts, centres.variances, centres.tally
    points, offsets = centres.points, centres.offsets
    labels = np.empty(len(X), np.int64)
    x = np.empty(X.shape[1], np.float32)
    for i in range(len(X)):
        _take(centres, X[i], x, spherical)
        j = _nearest(points, offsets, tally[0], x)
        distance = _squared(x, means[j, 2])
        if forgetting:
            counts *= 1.0 - forgetting
        if tally[0] < len(means) and (distance > 0 or tally[0] == 0):
            j = tally[0]
            tally[0] += 1
            _reset(centres, j, x, 1.0, spherical)
        else:
            first = _squared(x, means[j, 0])
            second = _squared(x, means[j, 1]) if counts[j, 1] else np.inf
            half = int(second < first)
            saving = _ward(means[j, 0], means[j, 1], counts[j, 0], counts[j, 1])
            if distance > saving or min(first, second) > _OUTLIER * variances[j] > 0:
                _reset(centres, j, means[j, 2], counts[j, 2], spherical)
                half = 1
            for part in (half, 2):
                counts[j, part] += 1.0
                _move(means[j, part], x, 1.0 / counts[j, part])
            variances[j] += (distance - variances[j]) / max(counts[j, 2] - 1.0, 1.0)
            offsets[j] = 0.5 * _place(means[j, 2], points[j], spherical)
        labels[i] = j
        tally[1] += 1
        # Each check costs k^2 / 2 distances, so they thin out as the stream grows.
        k = len(means)
        every = 1 + k // 16 if tally[1] < 64 * k else 2 * k if tally[1] < 256 * k else 16 * k
        if tally[0] == k and tally[1] % every == 0:
            _rebalance(centres, spherical)
    return labels


@kernel
def choose(centres: Centres, X: np.ndarray, spherical: bool) -> np.ndarray:
    labels = np.empty(len(X), np.int64)
    x = np.empty(X.shape[1], np.float32)
    for i in range(len(X)):
        _take(centres, X[i], x, spherical)
        labels[i] = _nearest(centres.points, centres.offsets, centres.tally[0], x)
    return labels
