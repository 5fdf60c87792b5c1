"""The pages, rendered from a table of all items. Items are known to the templates by their numbers."""

import os
from base64 import b64encode
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from artstream.errors import ArtstreamError
from artstream.numeric.arrays import NONE
from artstream.pipeline import Pipeline
from artstream.results import Id
from artstream.review import charts
from artstream.review.item_table import ORDERS, ItemTable, distinct, ranked
from artstream.review.near_duplicates import near_duplicates

TEMPLATES = Environment(
    loader=PackageLoader("artstream.review"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["count"] = "{:,}".format
_PICTURES = 2400  # on all the cards together, which keeps a report small
_PAGE, _NOVEL, _GROUPS, _DUPLICATES, _FAILURES, _LABELLED = 120, 24, 30, 6, 500, 60


class Picture(NamedTuple):
    number: int
    id: Id
    source: str | None
    """None for a ready-made vector."""


class Label(NamedTuple):
    id: int
    name: str | None
    size: int

    @property
    def title(self) -> str:
        return "In no cluster" if self.id == NONE else self.name or f"Cluster {self.id}"

    @property
    def colour(self) -> str:
        """Hues a golden angle apart, so that neighbouring ids differ most."""
        return "#999" if self.id == NONE else f"hsl({(210 + 137.508 * self.id) % 360:.0f} 62% {46 + self.id % 3 * 6}%)"


class Pages:
    """`live` pages link to their pictures, which are otherwise inlined. For one thread at a time."""

    def __init__(self, pipeline: Pipeline, *, live: bool) -> None:
        self._pipeline, self._live, self._table = pipeline, live, ItemTable(pipeline.state)
        self._layout: dict[int, np.ndarray] = {}
        self._laid_out, self._version = 0, ""

    def version(self) -> str:
        """It changes whenever the pages would. Any thread may ask."""
        with self._pipeline.state.reading_tables() as tables:
            return "-".join(map(str, (*tables.counters.get().values(), tables.items.last_failure())))

    def _refresh(self) -> tuple[dict[int, np.ndarray], dict[int, Label]]:
        self._version = self.version()
        self._table.update()
        groups = self._table.by_cluster()
        return groups, {id: Label(id, self._table.names.get(id), len(items)) for id, items in groups.items()}

    def _render(self, template: str, labels: dict[int, Label], **values: Any) -> bytes:
        state = os.path.basename(self._pipeline.state.database.path or "")
        shared = {"live": self._live, "labels": labels, "state": state}
        return (
            TEMPLATES.get_template(template)
            .render(shared | values, version=self._version)
            .encode(errors="backslashreplace")
        )

    def _pictures(self, numbers: Any) -> list[Picture]:
        numbers = [int(number) for number in numbers]
        found, pictures = self._pipeline.state.tables.items.numbered(numbers), []
        for number in filter(found.__contains__, numbers):
            id, jpeg = found[number]
            source = f"picture/{number}" if self._live else f"data:image/jpeg;base64,{b64encode(jpeg or b'').decode()}"
            pictures.append(Picture(number, id, source if jpeg else None))
        return pictures

    def overview(self) -> bytes:
        groups, labels = self._refresh()
        items, each = self._table.items, int(np.clip(_PICTURES // (3 * len(groups) or 1), 1, 6))
        cards = {
            id: {order: self._pictures(distinct(ranked(group, order))["number"][:each]) for order in ORDERS}
            for id, group in groups.items()
        }
        late = distinct(items)[min(32, len(items) // 4) :]  # the first items are all new
        novel = late[np.argsort(-late["novelty"], kind="stable")[:_NOVEL]]
        duplicates, failures = near_duplicates(self._table), self._pipeline.failures()
        return self._render(
            "overview.html",
            labels,
            info=self._pipeline.info(),
            total=len(items),
            cards=cards,
            across=max(each, 3),
            map=self._map(groups),
            timeline=self._timeline(groups),
            tree=self._tree(groups),
            novel=self._pictures(novel["number"]),
            novelty=dict(novel[["number", "novelty"]].tolist()),
            duplicates=[(len(group), self._pictures(group[:_DUPLICATES])) for group in duplicates[:_GROUPS]],
            duplicate_groups=len(duplicates),
            failures=failures[:_FAILURES],
            failed=len(failures),
        )

    def _map(self, groups: dict[int, np.ndarray]) -> dict[int, tuple[str, np.ndarray | None]]:
        """For each cluster, a path of its dots, and where its label goes. Dots stay put until the stream has grown."""
        items = self._table.items
        if len(items) > 1.25 * self._laid_out:
            self._layout, self._laid_out = charts.lay_out(self._table, groups), len(items)
        shown, result = items[np.isin(items["number"], list(self._layout))], {}
        ids, sizes = np.unique(shown["cluster"], return_counts=True)
        for rank, id in enumerate(ids[np.argsort(-sizes, kind="stable")].tolist()):
            points = np.array([self._layout[number] for number in shown["number"][shown["cluster"] == id].tolist()])
            middle = points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
            dots = "".join(f"M{x:.1f},{y:.1f}h0" for x, y in points)
            result[id] = dots, middle if rank < _LABELLED and id != NONE else None
        return result

    def _timeline(self, groups: dict[int, np.ndarray]) -> list[tuple[int, int | None, float, str]]:
        """Each cluster with the item at which it appeared, that as a percentage, and its growth."""
        total = int(self._table.items["row"].max(initial=0)) + 1
        born = {e.cluster: e.seen for e in reversed(self._pipeline.events()) if e.kind in ("appear", "split")}
        ids = sorted(groups.keys() - {NONE}, key=lambda id: (born.get(id, total), id))
        return [
            (id, born.get(id), min(100, 100 * born.get(id, 0) / total), charts.growth(groups[id]["row"], total))
            for id in ids
        ]

    def _tree(self, groups: dict[int, np.ndarray]) -> tuple[list[int], str] | None:
        used = np.isin(self._table.clusters, list(groups))
        if used.sum() < 2:
            return None
        leaves, branches = charts.dendrogram(self._table.centres[used])
        return self._table.clusters[used][leaves].tolist(), branches

    def cluster(self, id: int, order: str, page: int) -> bytes:
        """A merged id shows the cluster that it became."""
        groups, labels = self._refresh()
        id = id if id == NONE else self._pipeline.resolve(id)
        if order not in ORDERS:
            raise ArtstreamError(f"The order must be one of {', '.join(ORDERS)}.")
        numbers = ranked(groups.get(id, self._table.items[:0]), order)["number"]
        pages = max(1, -(-len(numbers) // _PAGE))
        page = int(np.clip(page, 1, pages))
        pictures, label = self._pictures(numbers[(page - 1) * _PAGE : page * _PAGE]), labels.get(id, Label(id, None, 0))
        return self._render(
            "cluster.html", labels, label=label, pictures=pictures, order=order, orders=ORDERS, page=page, pages=pages
        )

    def question(self, skipped: int) -> bytes:
        self._version = self.version()
        pair = self._pipeline.questions(skipped + 1)[skipped:]
        located = filter(None, (self._pipeline.state.tables.items.locate(id) for ids in pair for id in ids))
        return self._render("question.html", {}, pair=self._pictures(number for number, _ in located), skipped=skipped)
