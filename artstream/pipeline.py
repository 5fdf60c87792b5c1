"""Sources, backbone, clusterer and state, as one iterator."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from functools import partial
from itertools import chain, islice
from types import TracebackType
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from artstream.continual.engine import warm_up
from artstream.continual.questions import questions
from artstream.errors import ArtstreamError, Busy
from artstream.intake import Intake
from artstream.prefetch import Prefetch
from artstream.results import Id, Match, Result
from artstream.sources.item import Item
from artstream.sources.reader import Reader
from artstream.store import correcting, erasure, inbox, lookup, summary
from artstream.store.announcer import Announcer
from artstream.store.database import Database
from artstream.store.items import Arrival
from artstream.store.journal import Journal
from artstream.store.listener import Listener
from artstream.store.space import Space, choose_backbone
from artstream.store.summary import Event
from extractors import BackboneSpec
from extractors.embedder import Embedder, LocalEmbedder

Cluster = int | str
"""A cluster's id or its name."""


class Pipeline:
    """Clusters a stream of pictures or vectors, and keeps what it learns in the SQLite file `state`, if one is given.

    `preset` (fast, balanced or accurate), or `backbone` (a timm name), `size`, `layer` and `weights`, say how pictures
    are embedded, and are fixed by the first.
    Further keywords are the settings of `StreamClusterer`. Whatever is left out comes from the state.

    ray: "local", or the address of a Ray cluster, on which pictures are then decoded and embedded.
    on_event: called with each `Event`, once it is committed, in the thread that caused it. What it raises is logged.
    background: regroup in a thread, so that answers never wait for it. Results then depend on timing.
    read_only: look at a state without learning, also while another process writes to it.

    Every method may be called from any thread.
    """

    def __init__(
        self,
        state: str | os.PathLike[str] | None = None,
        *,
        preset: str | None = None,
        backbone: str | None = None,
        size: int | None = None,
        layer: int | None = None,
        weights: str | os.PathLike[str] | None = None,
        device: str = "auto",
        ray: str | None = None,
        on_event: Callable[[Event], object] | None = None,
        background: bool = False,
        read_only: bool = False,
        **settings: Any,
    ) -> None:
        Journal.check(settings, read_only=read_only)
        self._read_only, self._pools = read_only, ThreadpoolController()
        with ExitStack() as self._resources:
            self._database = Database(state, writer=not read_only)
            self._resources.callback(self._database.close)
            given = {"name": backbone, "size": size, "layer": layer, "weights": weights}
            spec = choose_backbone(self._database, preset, given)
            self._embedder: Embedder
            if ray:
                from extractors.remote import RayEmbedder

                self._embedder = RayEmbedder(spec, device, ray)
            else:
                self._embedder = LocalEmbedder(spec, device)
            self._resources.callback(self._embedder.close)
            self._space = Space(self._database)
            executor = self._resources.enter_context(ThreadPoolExecutor(1, "artstream-regroup")) if background else None
            self._journal = Journal(self._database, settings, executor)
            if background:
                warm_up(self._journal.settings)
            self._intake = Intake(self._embedder, self._journal.items, thumbnails=not read_only)
            self._announce = Announcer(self._journal, on_event).announce
            if state is not None and not read_only:
                self._resources.callback(self._journal.save_if_behind)
                self._resources.callback(self._database.check_before_closing)
                self._resources.callback(Listener(self._journal, self._announce).close)
            self._resources = self._resources.pop_all()

    def run(self, images: Any, *, refine: bool = True) -> Iterator[Result]:
        """One result per input, in order, each committed before it is given. The end of the input refines.

        `images` is any iterable of paths, folders, containers, bytes, PIL images, arrays, (image, label) pairs or
        `Item`s. It is read from another thread, ahead of the results.
        """
        for batch in self.run_batches(images, refine=refine):
            yield from batch

    def run_batches(self, images: Any, *, refine: bool = True) -> Generator[list[Result]]:
        """As `run`, giving the results that are ready together."""
        for batch in self._arrivals(images):
            yield self._learn(batch)
        if refine:
            self.refine()

    def add(self, image: Any, id: Id | None = None, meta: dict[str, Any] | None = None) -> Result:
        """Learn one item, and answer now."""
        job = self._intake.begin(image if isinstance(image, Item) else Item(id, image, meta))
        batch = [job() if callable(job) else job]
        self._intake.embed(batch)
        return self._learn(batch)[0]

    def _arrivals(self, images: Any) -> Generator[list[Arrival]]:
        self._journal.items.look_again()
        jobs, finish = map(self._intake.begin, Reader().read(images)), partial(self._intake.embed, in_lane=True)
        return Prefetch(jobs, finish, lambda: self._embedder.pace).batches()

    def _learn(self, batch: list[Arrival]) -> list[Result]:
        self._must_write()
        # BLAS threads keep spinning after each small product, on the cores that the backbone needs next.
        threads = 1 if batch[0].is_picture else None
        with self._journal.changing(), self._pools.limit(limits=threads, user_api="blas"):
            self._space.admit(batch, self._embedder.spec, learning=True)
            results = self._journal.learn(batch)
        self._announce()
        return results

    def refine(self, granularity: float | None = None) -> bool:
        """Regroup and refine now, optionally at a new granularity. Returns whether anything had changed."""
        self._must_write()
        changed = self._journal.refine({} if granularity is None else {"granularity": granularity})
        self._announce()
        return changed

    def predict(self, images: Any) -> Iterator[Result]:
        """As `run`, but nothing is learned or stored."""
        for batch in self.predict_batches(images):
            yield from batch

    def predict_batches(self, images: Any) -> Generator[list[Result]]:
        for batch in self._arrivals(images):
            self._space.admit(batch, self._embedder.spec, learning=False)
            yield lookup.predict(self.journal(), batch)

    def embed(self, images: Any) -> Generator[tuple[Result, np.ndarray | None]]:
        """Each input's id, metadata or error, with its unit vector in float16. Nothing is learned or stored."""
        for batch in self._arrivals(images):
            lookup.fill_vectors(self._journal, batch)
            yield from ((Result(a.id, error=a.error, meta=a.meta), a.vector) for a in batch)

    def similar(self, image: Any, n: int = 10) -> list[Match]:
        """The n stored items nearest to one input, or to the stored item with that id, nearest first."""
        if isinstance(image, int | str) and not os.path.exists(str(image)):
            vector = lookup.vector_of(self._journal, image, os.getcwd())
        else:
            with closing(self._arrivals(islice(Reader().read([image]), 2))) as arrivals:
                batch = list(chain.from_iterable(arrivals))
            self._space.admit(batch, self._embedder.spec, learning=False)
            vector = lookup.only_vector(self._journal, batch)
        return lookup.similar(self.journal(), vector, n)

    def export(self) -> Iterator[Result]:
        """Every item's cluster as of now, in order of arrival."""
        return (result for result, _ in lookup.export(self.journal()))

    def pictures(self) -> Iterator[tuple[Result, str | bytes | None]]:
        """As `export`, each with its file's path, or a JPEG thumbnail if it has no file."""
        for result, item in lookup.export(self.journal()):
            yield result, item.file or self._journal.items.thumbnail(item.row)

    def meta_keys(self) -> list[str]:
        """The metadata fields that any item has."""
        return self._journal.items.meta_keys()

    def load_backbone(self) -> BackboneSpec:
        """Load the backbone now, rather than with the first new picture, and return its identity."""
        self._embedder.load()
        return self._embedder.spec

    @property
    def n_clusters(self) -> int:
        return self.journal().count_clusters()

    def failures(self) -> list[Result]:
        """The items whose latest attempt failed."""
        return [Result(id, error=error) for id, error in self._journal.items.failures()]

    def info(self) -> dict[str, Any]:
        """Clusters with their sizes and names, the settings, and the backbone."""
        with self._journal.lock:
            return summary.describe(self._database)

    def events(self, after: int = 0) -> list[Event]:
        with self._journal.lock:
            return list(summary.events(self._database, after))

    def resolve(self, cluster: int) -> int:
        """The id that a cluster goes by now, following merges."""
        with self.journal().lock:
            return self._journal.engine.model.ids.resolve(cluster) if self._journal.engine else cluster

    def questions(self, n: int = 10) -> list[tuple[Id, Id]]:
        """The n pairs of items for which "same or different?" would help most. Answer with `link` or `separate`."""
        with self.journal().lock:
            pairs = questions(self._journal.engine.model, n) if self._journal.engine else []
            named = [(self._journal.items.id_of(a), self._journal.items.id_of(b)) for a, b in pairs]
        return [(a, b) for a, b in named if a is not None and b is not None]

    def name(self, cluster: Cluster, name: str) -> None:
        self.correct([("name", cluster, name)])

    def merge(self, keep: Cluster, drop: Cluster) -> int:
        """Join two clusters under the first one's id, and return it."""
        return self.correct([("merge", keep, drop)])[0]["cluster"]

    def split(self, cluster: Cluster) -> int:
        """Cut a cluster in two, and return the new part's id."""
        return self.correct([("split", cluster)])[0]["cluster"]

    def move(self, item: Id, cluster: Cluster) -> None:
        self.correct([("move", item, cluster)])

    def reject(self, item: Id) -> None:
        """Keep an item out of the cluster that it is in now."""
        self.correct([("reject", item)])

    def link(self, a: Id, b: Id) -> None:
        self.correct([("link", a, b)])

    def separate(self, a: Id, b: Id) -> None:
        self.correct([("separate", a, b)])

    def forget(self, item: Id) -> None:
        """Erase an item's record, vector and thumbnail. This cannot be undone."""
        self.correct([("forget", item)])

    def undo(self, number: int | None = None) -> None:
        """Withdraw a correction: by default, the latest."""
        self.correct([("undo",) if number is None else ("undo", number)])

    def corrections(self) -> list[dict[str, Any]]:
        """The corrections in force, each with its number."""
        with self.journal().lock:
            return correcting.describe_all(self._journal)

    def correct(self, requests: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
        """Carry out corrections given as (verb, *arguments): all of them or, if one is refused, none."""
        self._must_write()
        requests = list(requests)
        results = correcting.apply(self._journal, requests, os.getcwd())
        self._announce()
        if erasure.is_asked_for(requests):
            erasure.complete(self._database, self._journal.lock)
        return results

    def journal(self) -> Journal:
        """The state as of now, for this package's report."""
        if self._read_only:
            self._journal.follow()
        return self._journal

    def _must_write(self) -> None:
        if self._read_only:
            raise ArtstreamError("This pipeline is read-only.")

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()


def request(state: str | os.PathLike[str], message: dict[str, Any]) -> Any:
    """Have whichever process holds a state carry out {"correct": requests} or {"refine": settings}, and wait for it."""
    with closing(Database(state, writer=False)) as database:
        with inbox.posted(database, message | {"folder": os.getcwd()}) as number:
            while (outcome := inbox.reply_to(database, number)) is None:
                database.check_in_place()
                try:
                    Pipeline(state).close()  # a writer serves the inbox as it opens
                except Busy:
                    time.sleep(inbox.POLL)
        if erasure.is_asked_for(message.get("correct", ())):
            erasure.complete(database, nullcontext())
        return outcome
