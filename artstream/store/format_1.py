"""Converting the contents of format 1, read as plain JSON and arrays.

Format 1 kept ids and corrections inside its snapshot, a tree of {"class", "fields"}, {"items"} and {"array"} nodes. A
correction had two `ends`, each a row or, if negative, the cluster -1 - end. It listed the rows that it had moved
(`before`), and those of each cluster that it mentioned (`confirmed`). `format_1_model` converts the model's arrays.
"""

import json
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from artstream.corrections.entry import Correction
from artstream.corrections.log import CorrectionLog
from artstream.store import format_1_model
from artstream.store.database import Database
from artstream.store.snapshots import read_arrays
from artstream.store.tables import Tables

_ANCHORS = 64  # for each cluster
_MODEL_VERSION = 2


class Contents(NamedTuple):
    facts: dict[str, Any]
    model: dict[str, Any] | None
    """The snapshot's tree as plain dictionaries and lists, with None for each array unless they are all intact."""


def read(database: Database) -> Contents:
    try:
        facts = {name: json.loads(value) for name, value in database.all("SELECT name, value FROM main.facts")}
    except ValueError as error:
        raise database.damaged("its settings or corrections cannot be read") from error
    snapshot = facts.pop("snapshot", None)
    if snapshot is None:
        return Contents(facts, None)
    try:
        arrays = read_arrays(database, "main.arrays", snapshot["arrays"])
    except ValueError:  # the model is then rebuilt from the facts
        arrays = {}
    return Contents(facts, _plain(snapshot["values"], arrays))


def write(old: Contents, database: Database) -> None:
    """Fill the tables that format 2 adds."""
    tables = Tables(database)
    tables.counters.set(**tables.counters.in_use())
    for name, value in old.facts.items():
        if name not in ("saves", "overview"):
            tables.facts.set("sizes" if name == "tally" else name, value)
    if (model := old.model) is None:
        return
    tables.facts.set("refinements", model["refinements"])
    announced = dict(database.all("SELECT cluster, min(seen) FROM events GROUP BY cluster"))
    count = max(model["ids"]["count"], max(announced, default=-1) + 1)  # clusters may have appeared after the snapshot
    tables.clusters.register({cluster: announced.get(cluster, model["seen"]) for cluster in range(count)})
    tables.counters.set(rows=max(tables.counters.value("rows"), model["seen"]), corrections=model["corrections_made"])

    log = CorrectionLog(_entries(model["corrections"], database))
    by_user = log.constraints.merged_into
    lasting = {cluster: target for cluster, target in model["ids"]["aliases"].items() if cluster not in by_user}
    tables.clusters.save_aliases(lasting, by_user)
    tables.clusters.save_names(log.constraints.names())
    members = _announced_members(model, database)
    if model["pending"] is None:  # the arrays are damaged
        opened = _announced_for_corrections(log, database)
        members = [(cluster, row) for cluster, row in members if cluster not in opened]
    else:
        entries, opened = format_1_model.convert(model, log, lasting)
        tables.snapshots.save(_MODEL_VERSION, entries)
        members = [(cluster, row) for cluster, row in members if cluster >= model["ids"]["count"]]
        members += zip(entries["memory.cluster"].tolist(), entries["memory.row"].tolist(), strict=True)
    tables.corrections.save(log.entries, log.constraints.replaced, opened)
    tables.clusters.add_anchors(_sample(members, lasting))


def _plain(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case {"array": name}:
            return arrays.get(name)
        case {"fields": fields}:
            return {name: _plain(value, arrays) for name, value in fields.items()}
        case {"items": items}:
            return dict(items)
        case [dict(), *_]:
            return [_plain(value, arrays) for value in node]
    return node


def _entries(corrections: list[dict[str, Any]], database: Database) -> list[Correction]:
    """A correction of content that has since been edited goes to the item that had it.

    In format 1 every correction confirmed the clusters that it mentioned, so these entries still do.
    """
    owners = {
        row: number
        for number, earlier in database.all("SELECT number, earlier FROM items WHERE earlier IS NOT NULL")
        for row in json.loads(earlier)
    }

    def locate(row: int) -> tuple[int, int] | None:
        found = database.one("SELECT number, row FROM items WHERE row = ? ORDER BY number", row)
        return found or database.one("SELECT number, row FROM items WHERE number = ?", owners.get(row))

    entries = []
    for old in corrections:
        number, verb, ends = old["number"], old["verb"], old["ends"]
        located = [locate(end) for end in ends if end >= 0]
        if None in located:  # it spoke of an item that has been forgotten
            continue
        items, rows = (tuple(found[column] for found in located if found) for column in (0, 1))
        clusters = tuple(-1 - end for end in ends if end < 0)
        details: dict[str, Any] = {"clusters": clusters, "name": old["name"]}
        if verb == "split":  # it has no anchors, since its part is one of the model's own clusters
            details = {"clusters": clusters[1:], "created": clusters[0]}
        elif verb in ("link", "separate"):
            details = {"scopes": tuple((old["standings"] * 2)[:2]), "surprising": bool(old["before"])}
        entries.append(Correction(number, number, verb, old["seen"], items, rows, confirms=bool(clusters), **details))
    return entries


def _announced_members(model: dict[str, Any], database: Database) -> list[tuple[int, int]]:
    """Pairs of a cluster and a row, from events and corrections. Only these are left if the arrays are damaged."""
    events = database.all("SELECT cluster, examples FROM events WHERE kind IN ('appear', 'split') ORDER BY number")
    cluster_of = {row: cluster for cluster, examples in events for row in json.loads(examples)}
    for correction in model["corrections"]:
        cluster_of.update((row, cluster) for cluster, *rows in correction["confirmed"] for row in rows)
    for correction in reversed(model["corrections"]):
        if correction["verb"] != "split":
            cluster_of.update(correction["before"])
    return [(cluster, row) for row, cluster in cluster_of.items()]


def _announced_for_corrections(log: CorrectionLog, database: Database) -> dict[int, tuple[int, int]]:
    """The clusters that were announced with corrected rows alone, each with such a correction's number and its row."""
    latest, opened = log.latest_by_row(), {}
    for cluster, seen, examples in database.all("SELECT cluster, seen, examples FROM events WHERE other IS NULL"):
        rows = json.loads(examples)
        if rows and all(row in latest and log.entries[latest[row]].seen <= seen for row in rows):
            opened[cluster] = latest[rows[0]], rows[0]
    return opened


def _sample(members: list[tuple[int, int]], aliases: dict[int, int]) -> list[tuple[int, int]]:
    """Up to `_ANCHORS` of each cluster's rows, evenly spread over the stream."""
    rows_of = defaultdict(list)
    for cluster, row in sorted(members):
        if cluster >= 0:
            rows_of[format_1_model.resolve(cluster, aliases)].append(row)
    return [(cluster, row) for cluster, rows in rows_of.items() for row in rows[:: -(-len(rows) // _ANCHORS)]]
