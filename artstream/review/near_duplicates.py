"""Groups of near-duplicates among all items, without comparing all pairs."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from artstream.grouping.neighbours import nearest
from artstream.numeric.arrays import unit
from artstream.review.item_table import ItemTable, distinct

_WINDOW, _CHECKED = 2048, 8192
_GAP = 0.14  # squared distance, a cosine of 0.93; a photograph resized and saved again is often at 0.96
_SHARE = 0.2  # of the usual spacing; it is the tighter limit where all items are alike, as digits are


def near_duplicates(table: ItemTable) -> list[np.ndarray]:
    """Groups of item numbers, largest first. Copies are all found, and of other pairs the closest few thousand."""
    items, limit = distinct(table.items), min(_GAP, _SHARE * table.spacing)
    sketches, pairs = unit(items["sketch"].astype(np.float32)), [np.empty((0, 2), np.int64)]
    for turn in range(2):
        order = np.lexsort((sketches[:, turn], items["piece"] * (not turn), items["cluster"]))
        for window in np.array_split(order, len(order) // _WINDOW + 1):
            if len(window) > 1:
                others, cosines = nearest(sketches[window], 1)
                pairs.append(np.column_stack([window, window[others]])[cosines[:, 0] > 1 - limit])
    ends = np.unique(np.sort(np.vstack(pairs)), axis=0)
    ends = ends[np.argsort(-(sketches[ends[:, 0]] * sketches[ends[:, 1]]).sum(axis=1), kind="stable")[:_CHECKED]]
    if len(ends):
        ends = ends[((table.vectors(items[ends[:, 0]]) - table.vectors(items[ends[:, 1]])) ** 2).sum(axis=1) < limit]
    rows, size = items["row"][ends], int(table.items["row"].max(initial=0)) + 1
    graph = sparse.coo_array((np.ones(len(rows)), tuple(rows.T)), shape=(size, size))
    groups = connected_components(graph, directed=False)[1][table.items["row"]]
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
    shared = shared[np.argsort(groups[shared], kind="stable")]
    found = np.split(table.items["number"][shared], np.unique(groups[shared], return_index=True)[1][1:])
    return sorted(found, key=len, reverse=True) if len(shared) else []
