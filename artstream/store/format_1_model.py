"""Converting format 1's model to a snapshot of model version 1.

Format 1 wrote corrections into the model's own labels. Here they are taken out again, so that they can be undone. The
pieces keep their place and shape, and the log puts the same labels back on top, so items keep their clusters.
"""

from collections import Counter
from typing import Any

import numpy as np

from artstream.corrections.log import CorrectionLog

_NONE = -1
_COLUMNS = {name: name for name in ("row", "key", "piece", "excess")} | {"scope": "standing", "blended": "echoes"}
_VALUES = ("pending", "seen", "spacing", "next_piece", "regrouped_at", "refined_at", "changed", "refinements")


def resolve(cluster: int, aliases: dict[int, int]) -> int:
    while cluster in aliases:
        cluster = aliases[cluster]
    return cluster


def convert(
    model: dict[str, Any], log: CorrectionLog, aliases: dict[int, int]
) -> tuple[dict[str, Any], dict[int, tuple[int, int]]]:
    """The snapshot's entries, and the clusters that had been opened for corrected rows."""
    size = model["memory"]["size"]
    table = model["memory"]["table_store"][:size]
    entries = {name: model[name] for name in _VALUES}
    entries |= {"growing": list(model["young"].items()), "next_id": model["ids"]["count"], "refined_revision": 0}
    entries |= {f"categories.{name}": value for name, value in model["categories"].items()}
    entries |= {f"metric.{name}": value for name, value in (model["lens"] or {}).items()}
    entries |= {f"memory.{new}": table[old] for new, old in _COLUMNS.items()}
    entries |= {f"memory.{name}": np.zeros(size, np.int64) for name in ("labelled_after", "pinned", "confirmed")}
    entries["memory.vectors"], entries["memory.evicted"] = (
        model["memory"][n][:size] for n in ("vector_store", "echo_store")
    )
    entries["memory.cluster"] = table["cluster"]
    if (readout := model["readout"]) is None:
        return entries, {}

    index = {
        key: place
        for place, key in enumerate(zip(readout["clusters"].tolist(), readout["pieces"].tolist(), strict=True))
    }
    pieces = np.array([index.get(key, _NONE) for key in table[["cluster", "piece"]].tolist()])
    piece_clusters, row_clusters = readout["clusters"].copy(), table["cluster"].copy()
    _unmerge(model["corrections"], table["row"], pieces, piece_clusters, row_clusters)
    opened = _unmove(model["corrections"], log, aliases, table, pieces, piece_clusters, row_clusters)
    entries |= {f"readout.{name}": value for name, value in readout.items() if name != "softness"}
    entries |= {"readout.temperature": readout["softness"], "readout.clusters": piece_clusters}
    entries |= {"readout.member_rows": table["row"][pieces != _NONE], "readout.member_pieces": pieces[pieces != _NONE]}
    return entries | {"memory.cluster": row_clusters}, opened


def _unmerge(
    corrections: list[dict[str, Any]],
    rows: np.ndarray,
    pieces: np.ndarray,
    piece_clusters: np.ndarray,
    row_clusters: np.ndarray,
) -> None:
    """Give each merge's second side its id back: to its rows at the time, and to the pieces that are mostly those."""
    for merge in reversed([correction for correction in corrections if correction["verb"] == "merge"]):
        keep, drop = (-1 - end for end in merge["ends"])
        joined = np.isin(rows, [row for row, _ in merge["before"]])
        voters = (rows < merge["seen"]) & (pieces != _NONE)
        votes = np.bincount(pieces[voters], np.where(joined[voters], 1, -1), len(piece_clusters))
        leaving = (piece_clusters == keep) & (votes > 0)
        piece_clusters[leaving] = drop
        row_clusters[(row_clusters == keep) & (joined | ((pieces != _NONE) & leaving[pieces]))] = drop


def _unmove(
    corrections: list[dict[str, Any]],
    log: CorrectionLog,
    aliases: dict[int, int],
    table: np.ndarray,
    pieces: np.ndarray,
    piece_clusters: np.ndarray,
    row_clusters: np.ndarray,
) -> dict[int, tuple[int, int]]:
    """Give each piece that consists of corrected rows back to the cluster that they came from.

    Returns the clusters that this leaves empty, which had been opened for those rows.
    """
    latest = {row: entry.number for entry in log.entries.values() for row in entry.rows}
    origin_of: dict[int, int] = {}
    for correction in reversed(corrections):
        if correction["verb"] not in ("merge", "split"):
            origin_of.update(correction["before"])
    is_corrected = np.isin(table["row"], list(latest))
    uncorrected = np.bincount(pieces[(pieces != _NONE) & ~is_corrected], minlength=len(piece_clusters))
    own_clusters = set(piece_clusters[uncorrected > 0].tolist())
    left: dict[int, tuple[int, int]] = {}
    for piece in np.flatnonzero(uncorrected == 0):
        rows = table["row"][pieces == piece].tolist()
        # A regrouping may have sent rows away that no correction had moved. They share a piece with those they left.
        origins = [resolve(origin_of[row], aliases) for row in rows if row in origin_of]
        origins += row_clusters[np.isin(table["piece"], table["piece"][pieces == piece]) & ~is_corrected].tolist()
        origins = [origin for origin in origins if origin in own_clusters]
        if origins and (any(row in origin_of for row in rows) or piece_clusters[piece] not in own_clusters):
            left.setdefault(int(piece_clusters[piece]), (latest[rows[0]], rows[0]))
            piece_clusters[piece] = row_clusters[pieces == piece] = Counter(origins).most_common(1)[0][0]
    existing = {*piece_clusters.tolist(), *log.creators()}
    return {cluster: opened for cluster, opened in left.items() if cluster not in existing}
