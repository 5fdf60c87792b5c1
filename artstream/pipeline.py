"""Sources, backbone, clusterer and state, as one iterator.

An item's way is: read -> identify -> embed -> learn -> commit. `_embedded` shows the first three steps, and `_learn`
the last two.
"""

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

from artstream.curation import search
from artstream.errors import ArtstreamError, Busy
from artstream.ingest.intake import Intake
from artstream.ingest.prefetch import Prefetch
from artstream.ingest.sources.item import Item
from artstream.ingest.sources.reader import Reader
from artstream.model.engine import warm_up
from artstream.results import Id, Match, Result
from artstream.settings import MAX_NOVELTY, Settings
from artstream.state import correcting, results
from artstream.state.announcer import Announcer
from artstream.state.inputs import Failed, Input, embedded, with_stored_vectors
from artstream.state.learning import learn
from artstream.state.listener import Listener
from artstream.state.space import Space, choose_backbone
from artstream.state.state import State
from artstream.store import erasure, events, inbox, summary
from artstream.store.database import Database
from artstream.store.events import Event
from artstream.store.migration import open_state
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
        if settings and read_only:
            raise ArtstreamError("A read-only pipeline takes its settings from the state.")
        Settings(**settings)  # bad ones are refused before any file is made
        self._read_only, self._pools = read_only, ThreadpoolController()
        with ExitStack() as resources:
            database = resources.enter_context(closing(open_state(state, writer=not read_only)))
            spec = choose_backbone(
                database, preset, {"name": backbone, "size": size, "layer": layer, "weights": weights}
            )
            self._embedder = resources.enter_context(closing(_embedder(spec, device, ray)))
            executor = resources.enter_context(ThreadPoolExecutor(1, "artstream-regroup")) if background else None
            self.state = State(database, read_only=read_only, executor=executor)
            """The store with its model, for this package's other parts."""
            if not read_only:
                self.state.adjust(settings)
            if background:
                warm_up(self.state.settings)
            self._space, self._items = Space(database), self.state.tables.items
            self._intake = Intake(self._embedder, self.state.tables, thumbnails=not read_only)
            self._announce = Announcer(self.state, on_event).announce
            if state is not None and not read_only:
                resources.callback(self.state.save_before_closing)
                resources.callback(database.check_before_closing)
                resources.callback(Listener(self.state, self._announce).close)
            self._resources = resources.pop_all()

    def run(self, images: Any, *, refine: bool = True) -> Iterator[Result]:
        """One result per input, in order, each committed before it is given. The end of the input refines.

        `images` is any iterable of paths, folders, containers, bytes, PIL images, arrays, (image, label) pairs or
        `Item`s. It is read from another thread, ahead of the results.
        """
        for batch in self.run_batches(images, refine=refine):
            yield from batch

    def run_batches(self, images: Any, *, refine: bool = True) -> Generator[list[Result]]:
        """As `run`, giving the results that are ready together."""
        for batch in self._embedded(images):
            yield self._learn(batch)
        if refine:
            self.refine()

    def add(self, image: Any, id: Id | None = None, meta: dict[str, Any] | None = None) -> Result:
        """Learn one item, and answer now."""
        job = self._intake.identify(image if isinstance(image, Item) else Item(id, image, meta))
        return self._learn(self._intake.embed([job() if callable(job) else job]))[0]

    def _embedded(self, images: Any) -> Generator[list[Input]]:
        """Read, identify and embed, in threads that work ahead of the caller."""
        self._items.look_again()
        items = Reader().read(images)
        identified = map(self._intake.identify, items)
        embed = partial(self._intake.embed, in_lane=True)
        return Prefetch(identified, embed, lambda: self._embedder.pace).batches()

    def _learn(self, batch: list[Input]) -> list[Result]:
        """Learn and commit, and only then tell anybody."""
        self._must_write()
        # BLAS threads keep spinning after each small product, on the cores that the backbone needs next.
        threads = 1 if any(entry.is_picture for entry in embedded(batch[:1])) else None
        with self.state.lock, self._pools.limit(limits=threads, user_api="blas"), self.state.writing():
            learned = learn(self.state, self._space.admit(batch, self._embedder.spec, learning=True))
        self._announce()
        return learned

    def refine(self, granularity: float | None = None) -> bool:
        """Regroup and refine now, optionally at a new granularity. Returns whether anything had changed."""
        self._must_write()
        changed = self.state.refine({} if granularity is None else {"granularity": granularity})
        self._announce()
        return changed

    def predict(self, images: Any, *, max_novelty: float = MAX_NOVELTY) -> Iterator[Result]:
        """As `run`, but nothing is learned or stored. New content that is more novel than the limit gets no cluster."""
        for batch in self.predict_batches(images, max_novelty=max_novelty):
            yield from batch

    def predict_batches(self, images: Any, *, max_novelty: float = MAX_NOVELTY) -> Generator[list[Result]]:
        if not 0 <= max_novelty <= 1:
            raise ArtstreamError(f"The most novelty must be from 0 to 1, not {max_novelty}.")
        for batch in self._embedded(images):
            admitted = self._space.admit(batch, self._embedder.spec, learning=False)
            yield results.predict(self.state, admitted, max_novelty)

    def embed(self, images: Any) -> Generator[tuple[Result, np.ndarray | None]]:
        """Each input's id, metadata or error, with its unit vector in float16. Nothing is learned or stored."""
        for batch in self._embedded(images):
            for entry in self._with_stored_vectors(batch):
                if isinstance(entry, Failed):
                    yield entry.result(), None
                else:
                    yield Result(entry.item.id, meta=entry.item.meta), entry.vector

    def _with_stored_vectors(self, batch: list[Input]) -> list[Input]:
        with self.state.reading_tables() as tables:
            return with_stored_vectors(batch, tables.vectors)[0]

    def similar(self, image: Any, n: int = 10) -> list[Match]:
        """The n stored items nearest to one input, or to the stored item with that id, nearest first."""
        if isinstance(image, int | str) and not os.path.exists(str(image)):
            vector = search.vector_of(self.state, image, os.getcwd())
        else:
            with closing(self._embedded(islice(Reader().read([image]), 2))) as batches:
                batch = self._space.admit(list(chain.from_iterable(batches)), self._embedder.spec, learning=False)
            vector = search.only_vector(self._with_stored_vectors(batch))
        return search.similar(self.state, vector, n)

    def export(self) -> Iterator[Result]:
        """Every item's cluster as of now, with its outlier score, in order of arrival."""
        return (result for result, _ in results.export(self.state))

    def pictures(self) -> Iterator[tuple[Result, str | bytes | None]]:
        """As `export`, each with its file's path, or a JPEG thumbnail if it has no file."""
        for result, item in results.export(self.state):
            yield result, item.file or self._items.thumbnail(item.row)

    def meta_keys(self) -> list[str]:
        """The metadata fields that any item has."""
        return self._items.meta_keys()

    def load_backbone(self) -> BackboneSpec:
        """Load the backbone now, rather than with the first new picture, and return its identity."""
        self._embedder.load()
        return self._embedder.spec

    @property
    def n_clusters(self) -> int:
        """As of the latest commit. It is read from the tables, without loading the model."""
        return len(self.info()["clusters"])

    def failures(self) -> list[Result]:
        """The items whose latest attempt failed."""
        return [Result(id, error=error) for id, error in self._items.failures()]

    def info(self) -> dict[str, Any]:
        """Clusters with their sizes and names, the settings, and the backbone."""
        with self.state.reading_tables():
            return summary.describe(self.state.database)

    def events(self, after: int = 0) -> list[Event]:
        with self.state.reading_tables():
            return list(events.after(self.state.database, after))

    def resolve(self, cluster: int) -> int:
        """The id that a cluster goes by now, following merges."""
        with self.state.reading() as engine:
            return engine.resolve(cluster) if engine else cluster

    def questions(self, n: int = 10) -> list[tuple[Id, Id]]:
        """The n pairs of items for which "same or different?" would help most. Answer with `link` or `separate`."""
        with self.state.reading() as engine:
            named = [(self._items.id_at(a), self._items.id_at(b)) for a, b in (engine.questions(n) if engine else [])]
        return [(a, b) for a, b in named if a is not None and b is not None]

    def name(self, cluster: Cluster, name: str) -> None:
        """The name follows the cluster as the model improves it. Two named clusters are never merged."""
        self.correct([("name", cluster, name)])

    def confirm(self, cluster: Cluster) -> None:
        """Say that a cluster is right as it stands: it keeps its members, and takes in later ones of their kind."""
        self.correct([("confirm", cluster)])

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
        """Withdraw the correction with this number, or else all those of the latest call."""
        self.correct([("undo",) if number is None else ("undo", number)])

    def corrections(self) -> list[dict[str, Any]]:
        """The corrections in force, each with its number."""
        return correcting.in_force(self.state)

    def correct(self, requests: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
        """Carry out corrections given as (verb, *arguments): all of them or, if one is refused, none.

        Returns a reply to each. The last has `followed`: how many other items changed their cluster.
        """
        self._must_write()
        requests = list(requests)
        replies = correcting.apply(self.state, requests, os.getcwd())
        self._announce()
        if erasure.is_asked_for(requests):
            erasure.complete(self.state.database, self.state.lock)
        return replies

    def _must_write(self) -> None:
        if self._read_only:
            raise ArtstreamError("This pipeline is read-only.")

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()


def _embedder(spec: BackboneSpec, device: str, ray: str | None) -> Embedder:
    if not ray:
        return LocalEmbedder(spec, device)
    from extractors.remote import RayEmbedder

    return RayEmbedder(spec, device, ray)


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
