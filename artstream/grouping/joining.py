"""The joining rule: how likely the two sides of each join in the hierarchy are to be of one kind.

A join's score is a weighted sum of the `MEASURES`, and is positive where the sides belong together. No measure depends
on how far away the other kinds are, so crowded and far-apart kinds can come out right in one stream.
"""

import numpy as np

from artstream.grouping.hierarchy import Hierarchy
from artstream.grouping.neighbours import NEIGHBOURS
from artstream.numeric.arrays import half_norms, means

MEASURES = {
    "contact": 1.0,
    "completeness": 1.06,
    "width": -0.43,
    "part size": -0.2,
    "inner size": 0.17,
    "constant": 1.89,
}
"""The weight of each measure, as `scripts/fit_joining.py` fits them. `measure_joins` says what they mean."""
_STRAY_CONTACT = 0.06
"""The contact that two kinds have by chance. Less than this says no more."""
SAME_PICTURE = 0.003
"""A variance or half a squared distance between unit vectors, under which any backbone sees the same picture."""


def measure_joins(hierarchy: Hierarchy, X: np.ndarray, close: np.ndarray) -> np.ndarray:
    """(joins, measures) for unit rows X, centred or not, whose close neighbours are listed in the rows of `close`.

    contact        log of the share of close edges that cross between the sides, of which some must start in the
                   smaller; a long, thin shape has few anywhere, so it is scaled by variance over neighbours' spacing
    completeness   the share of its branch that the join holds, since one kind alone is a whole branch
    width          log of the variance over that of a typical part of the first branch
    part size      log of the typical size of its branch's parts; small parts come apart by chance
    inner size     below the first branch, log of the smaller side's size in neighbourhoods; the more rows a kind
                   has, the more of its variants stand apart
    """
    tree, rows = hierarchy.tree, np.repeat(np.arange(len(X)), close.shape[1])
    degrees = close.shape[1] + np.bincount(close.ravel(), minlength=len(X))
    gaps = np.mean([half_norms(X - X[neighbours]) for neighbours in close.T], axis=0)
    squares = 2 * half_norms(X)
    volumes, gap_totals, square_totals = tree.totals(np.stack([degrees, gaps, squares], axis=1)).T
    scatters = square_totals - 2 * half_norms(tree.totals(X)) / tree.sizes
    joins = slice(tree.leaf_count, None)
    sizes = tree.sizes[joins]
    variances = np.maximum(scatters[joins], 0) / (sizes - 1) + SAME_PICTURE
    parts = hierarchy.first_parts
    part_variances = np.bincount(parts, squares) / np.bincount(parts) - 2 * half_norms(means(X, parts))

    crossings, side_sizes = tree.crossings(rows, close.ravel()), tree.sizes[tree.children]
    either_way = crossings.sum(axis=1) / volumes[tree.children].min(axis=1)
    from_smaller = crossings[np.arange(len(sizes)), side_sizes.argmin(axis=1)] / side_sizes.min(axis=1) / close.shape[1]
    crossing_share = np.sqrt(either_way * from_smaller)
    contact = np.log(crossing_share * variances / (gap_totals[joins] / sizes + SAME_PICTURE) + _STRAY_CONTACT)
    width = np.log(variances) - np.log(part_variances + SAME_PICTURE).mean()
    completeness, part_size = sizes / hierarchy.branch_sizes, np.log(hierarchy.part_sizes)
    inner_size = (hierarchy.branch_sizes < len(X)) * np.log(side_sizes.min(axis=1) / NEIGHBOURS)
    return np.stack([contact, completeness, width, part_size, inner_size, np.ones(len(sizes))], axis=1)


def score_joins(measures: np.ndarray) -> np.ndarray:
    return measures @ np.array(list(MEASURES.values()))
