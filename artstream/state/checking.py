"""Verifying a state from end to end, and repairing what can be made again."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Any, NamedTuple

from tqdm import tqdm

from artstream.errors import Damaged
from artstream.model.snapshot import MODEL_VERSION
from artstream.settings import Settings
from artstream.state import loading
from artstream.state.state import State
from artstream.store import erasure
from artstream.store.migration import open_state
from artstream.store.snapshots import COPIED_FACTS
from artstream.store.tables import Tables
from artstream.store.vectors import PAGE

_PAGE_PROBLEMS = 10  # the most that SQLite is asked to list
_LOST = "its vector was damaged; send it again"


class Problem(NamedTuple):
    part: str
    """One of file, fact, counter, vector, correction and snapshot."""
    subject: Any
    """The fact's or counter's name, the vector's row, or the number of the item that a correction names."""
    description: str
    remedy: str = ""
    """What a repair did about it."""


def check(path: str | os.PathLike[str]) -> list[Problem]:
    """Read every page, vector, fact, counter and array. It changes nothing, and works beside a writer."""
    with closing(open_state(path, writer=False)) as database, database.transaction(writing=False):
        return list(_problems(Tables(database)))


def repair(path: str | os.PathLike[str]) -> list[Problem]:
    """Mend what `check` finds: all of it, or nothing. A sound state is left as it is."""
    with closing(open_state(path, writer=True)) as database, database.transaction():
        tables = Tables(database)
        problems = list(_problems(tables))
        if broken := [problem.description for problem in problems if problem.part == "file"]:
            raise database.damaged(broken[0])
        mended = [problem._replace(remedy=_mend(problem, tables)) for problem in problems]
        state = State(database, read_only=False)
        if any(problem.part == "vector" for problem in problems):  # the model must not keep what the tables lost
            state.rebuild("vectors were lost")
        with state.writing() as engine:  # this rebuilds the model if its snapshot is unusable
            if engine is not None and problems:
                state.sizes.recount_items()
                state.save(snapshot_now=True, counted=None)
        return mended


def _problems(tables: Tables) -> Iterator[Problem]:
    try:
        report = [line for (line,) in tables.database.all(f"PRAGMA main.integrity_check({_PAGE_PROBLEMS})")]
    except Damaged as damage:
        report = [damage.detail]
    if report != ["ok"]:
        yield from (Problem("file", None, f"SQLite reports: {' '.join(line.split())}") for line in report)
        return
    intact, least = tables.counters.intact(), tables.counters.in_use()
    records = [*_counter_problems(intact, least), *_fact_problems(tables, has_rows=least["rows"] > 0)]
    records += _vector_problems(tables, least["rows"])
    records += (
        Problem("correction", item, f"corrections name item number {item}, which is gone")
        for item in tables.corrections.missing_items()
    )
    yield from records
    try:
        if least["rows"] and records:  # a model cannot be loaded over damaged facts, but its arrays can be read
            tables.snapshots.load(MODEL_VERSION)
        elif least["rows"]:
            loading.from_snapshot(tables)
    except Damaged as damage:
        yield Problem("snapshot", None, damage.detail)


def _counter_problems(intact: dict[str, int], least: dict[str, int]) -> Iterator[Problem]:
    for name, needed in least.items():
        if name not in intact:
            yield Problem("counter", name, f"its counter of {name} fails its checksum")
        elif intact[name] < needed:
            yield Problem("counter", name, f"its counter of {name} is {intact[name]}, but {needed} are in use")


def _fact_problems(tables: Tables, *, has_rows: bool) -> Iterator[Problem]:
    for name in sorted({*tables.facts.names(), *COPIED_FACTS} - {"snapshot"}):
        try:
            if tables.facts.get(name) is None and has_rows:
                yield Problem("fact", name, f"the record of its {name} is missing")
        except Damaged as damage:
            yield Problem("fact", name, damage.detail)


def _vector_problems(tables: Tables, rows: int) -> Iterator[Problem]:
    pages = tqdm(tables.vectors.damaged_rows(), "Checking", -(-rows // PAGE), leave=False, unit=" pages", disable=None)
    failing = [(row, "fails its checksum") for damaged in pages for row in damaged]
    for row, fault in failing + [(row, "is missing") for row in tables.items.rows_without_vectors()]:
        id = tables.items.id_at(row)
        yield Problem("vector", row, f"the vector of {f'row {row}' if id is None else f'item {id!r}'} {fault}")


def _mend(problem: Problem, tables: Tables) -> str:
    """Returns what was done."""
    match problem.part:
        case "counter":
            value = max(
                tables.counters.in_use()[problem.subject], _copies(tables).get("counters", {}).get(problem.subject, 0)
            )
            tables.counters.set(**{problem.subject: value})
            return f"set to {value}"
        case "vector":
            tables.items.mark_lost([problem.subject], _LOST)
            tables.vectors.delete([problem.subject])
            return "listed as failed; send it again, and its corrections return"
        case "correction":
            tables.corrections.delete_about([problem.subject])
            return "withdrawn"
        case "fact":
            return _mend_fact(problem.subject, tables)
    return "rebuilt"


def _mend_fact(name: str, tables: Tables) -> str:
    if name not in COPIED_FACTS:
        tables.facts.delete(name)
        erasure.mark_due(tables.database)  # in case that was what it said
        return "made again"
    if (copy := _copies(tables).get(name)) is not None:
        tables.facts.set(name, copy)
        return "restored from the snapshot"
    if name == "space":  # a guess could mix the vectors of two backbones
        raise tables.database.damaged("nothing says any more what made its vectors")
    tables.facts.set(name, asdict(Settings()))
    return "set to the defaults"


def _copies(tables: Tables) -> dict[str, Any]:
    try:
        return (tables.facts.get("snapshot") or {}).get("copies", {})
    except Damaged:
        return {}
