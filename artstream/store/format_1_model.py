"""Converting format 1's model to a snapshot of model version 2.

Its memory was a sample of rows, each with the sum of the rows that had been averaged into it. These become the
categories, and its own Fuzzy ART categories, which had no say in any label, are dropped.

Format 1 wrote corrections into the model's own labels. Here they are taken out again, so that they can be undone. The
pieces keep their place and shape, and the log puts the same labels back on top, so items keep their clusters.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from artstream.corrections.log import CorrectionLog

_NONE = -1
_UNEXPLAINED, _MOST_WAITING = 1.15, 96  # as format 1 had them
_COLUMNS = {"row": "row", "cluster": "cluster", "piece": "piece", "scope": "standing"}
_VALUES = ("pending", "seen", "spacing", "next_piece", "regrouped_at", "refined_at", "changed", "refinements")


def resolve(cluster: int, aliases: dict[int, int]) -> int:
    while cluster in aliases:
        cluster = aliases[cluster]
    return cluster


class _Labels(NamedTuple):
    """The model's labels, which are edited in place."""

    rows: np.ndarray
    """The stream row at each place in the memory. The next three arrays run over the same places."""
    clusters: np.ndarray
    pieces: np.ndarray
    entries: np.ndarray
    """The read-out's entry that each row is part of, or NONE."""
    entry_clusters: np.ndarray
    entry_pieces: np.ndarray


def convert(
    model: dict[str, Any], log: CorrectionLog, aliases: dict[int, int]
) -> tuple[dict[str, Any], dict[int, tuple[int, int]]]:
    """The snapshot's entries, and the clusters that had been opened for corrected rows."""
    memory, readout = model["memory"], model["readout"]
    size = memory["size"]
    table = memory["table_store"][:size]
    entries = {name: model[name] for name in _VALUES}
    entries |= {"growing": list(model["young"].items()), "next_id": model["ids"]["count"], "refined_revision": 0}
    entries |= {"settings_changed": False, "vigilance": None}
    entries |= _waiting(table, memory["vector_store"])
    entries |= {f"metric.{name}": value for name, value in (model["lens"] or {}).items()}
    entries |= {f"memory.{new}": table[old] for new, old in _COLUMNS.items()}
    entries |= {f"memory.{name}": np.zeros(size, np.int64) for name in ("extent", "labelled_after", "rare_at")}
    entries |= {"memory.count": 1 + table["echoes"], "memory.support": np.ones(size)}
    latest = log.latest_by_row()
    entries["memory.pinned"] = is_corrected = np.isin(table["row"], list(latest))
    placements = [(row, cluster, latest[row]) for row, cluster in table[is_corrected][["row", "cluster"]].tolist()]
    entries["placements"] = np.array(placements, np.int64).reshape(-1, 3)
    entries["memory.exemplars"] = exemplars = memory["vector_store"][:size]
    centroids = (exemplars + memory["echo_store"][:size]) / entries["memory.count"][:, None]
    entries["memory.centroids"] = np.rint(centroids).astype(np.float32)
    if readout is None:
        return entries, {}

    keys = zip(readout["clusters"].tolist(), readout["pieces"].tolist(), strict=True)
    entry_of = {key: entry for entry, key in enumerate(keys)}
    row_entries = np.array([entry_of.get(key, _NONE) for key in table[["cluster", "piece"]].tolist()])
    labels = _Labels(
        table["row"], table["cluster"], table["piece"], row_entries, readout["clusters"], readout["pieces"]
    )
    _unmerge(model["corrections"], labels)
    opened = _unmove(model["corrections"], log, aliases, labels, model["next_piece"])
    is_member = row_entries != _NONE
    entries |= {f"readout.{name}": value for name, value in readout.items() if name != "softness"}
    entries |= {"readout.member_rows": labels.rows[is_member], "readout.member_pieces": row_entries[is_member]}
    entries["readout.support"] = np.ones(len(entry_of))
    entries |= {"readout.temperature": readout["softness"], "next_piece": model["next_piece"] + len(entry_of)}
    return entries, opened


def _waiting(table: np.ndarray, vectors: np.ndarray) -> dict[str, np.ndarray]:
    """The unexplained rows, so that the rows after the snapshot make the same new clusters again."""
    places = np.flatnonzero((table["excess"] > _UNEXPLAINED) & (table["piece"] == _NONE))
    places = places[np.argsort(table["row"][places])[-_MOST_WAITING:]]
    columns = {"rows": table["row"][places], "vectors": vectors[places], "contexts": np.full(len(places), _NONE)}
    return {f"waiting.{name}": column for name, column in columns.items()}


def _unmerge(corrections: list[dict[str, Any]], labels: _Labels) -> None:
    """Give each merge's second side its id back: to its rows at the time, and to the pieces that are mostly those."""
    is_member = labels.entries != _NONE
    for merge in reversed([correction for correction in corrections if correction["verb"] == "merge"]):
        keep, drop = (-1 - end for end in merge["ends"])
        joined = np.isin(labels.rows, [row for row, _ in merge["before"]])
        voters = (labels.rows < merge["seen"]) & is_member
        votes = np.bincount(labels.entries[voters], np.where(joined[voters], 1, -1), len(labels.entry_clusters))
        leaving = (labels.entry_clusters == keep) & (votes > 0)
        labels.entry_clusters[leaving] = drop
        labels.clusters[(labels.clusters == keep) & (joined | (is_member & leaving[labels.entries]))] = drop


def _unmove(
    corrections: list[dict[str, Any]], log: CorrectionLog, aliases: dict[int, int], labels: _Labels, next_piece: int
) -> dict[int, tuple[int, int]]:
    """Give corrected rows back to the cluster that they came from, where they are all of a piece within a cluster.

    Those that the read-out knew become a piece of their own, so that they still draw their lookalikes. Returns the
    clusters that this leaves empty, which had been opened for those rows.
    """
    latest = log.latest_by_row()
    origin_of: dict[int, int] = {}
    for correction in reversed(corrections):
        if correction["verb"] not in ("merge", "split"):
            origin_of.update(correction["before"])
    is_corrected = np.isin(labels.rows, list(latest))
    placed = np.stack([labels.clusters, labels.pieces], axis=1)
    own_clusters = set(labels.clusters[~is_corrected & (labels.entries != _NONE)].tolist())
    left: dict[int, tuple[int, int]] = {}
    for cluster, piece in np.unique(placed[is_corrected], axis=0).tolist():
        places = np.flatnonzero((placed == (cluster, piece)).all(axis=1))
        rows, entry = labels.rows[places].tolist(), labels.entries[places[0]]
        were_moved = any(row in origin_of for row in rows)
        # A regrouping may have sent rows away that no correction had moved. They share a piece with those they left.
        origins = [resolve(origin_of[row], aliases) for row in rows if row in origin_of]
        origins += placed[(placed[:, 1] == piece) & ~is_corrected, 0].tolist()
        origins = [origin for origin in origins if origin in own_clusters]
        if is_corrected[places].all() and origins and (were_moved or cluster not in own_clusters):
            left.setdefault(cluster, (latest[rows[0]], rows[0]))
            labels.clusters[places] = origin = Counter(origins).most_common(1)[0][0]
            if entry != _NONE:
                labels.pieces[places] = labels.entry_pieces[entry] = next_piece + entry
                labels.entry_clusters[entry] = origin
    existing = {*labels.entry_clusters.tolist(), *log.creators()}
    return {cluster: opened for cluster, opened in left.items() if cluster not in existing}
