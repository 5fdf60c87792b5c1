"""Decoding and embedding on Ray Data actors.

One endless dataset lasts as long as the embedder. Its source takes numbered batches of bytes from a queue, and a
thread hands each result to the lane that waits for that number. So order and backpressure are the caller's own, and a
batch that Ray runs twice counts once.
"""

import logging
import pickle
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from extractors.embedder import Embedded, LocalEmbedder
from extractors.errors import BackboneError, PictureError
from extractors.pace import Pace
from extractors.ray_cluster import connected
from extractors.spec import BackboneSpec

_PATIENCE = 300.0  # seconds without any result, after which the workers are taken for lost
_ATTEMPTS = 3  # at one batch; a picture that crashes the decoder would otherwise be tried for ever
_GAVE_UP = f"a batch crashed its worker {_ATTEMPTS} times; all that was printed is saved"

logger = logging.getLogger(__name__)


class RayEmbedder:
    """One actor per GPU of the cluster, or else per CPU. Pictures and weights travel as bytes."""

    def __init__(self, spec: BackboneSpec, device: str, address: str) -> None:
        self.spec, self.pace, self._device, self._address = spec, Pace(), device, address
        self._lock, self._resources, self._numbers = threading.Lock(), ExitStack(), count()
        self._waiting: dict[int, Future[list[Embedded]]] = {}
        self._queue: Any = None
        self._failure: BackboneError | None = None
        self._delivered = 0
        self._resources.enter_context(connected(address))  # here, since Ray ties itself to the thread that starts it

    def load(self) -> None:
        with self._lock:
            if self._queue is None and self._failure is None:
                self._start()

    def _start(self) -> None:
        import ray
        from ray.util.queue import Queue

        from extractors.backbone import Backbone
        from extractors.weights import locate

        self.spec = Backbone(self.spec, "cpu", exact=True).spec
        file, resources = locate(self.spec).weights, ray.cluster_resources()
        # A pickled reference keeps its object for as long as the driver lives, which restarted actors rely on.
        weights = file and ray.cloudpickle.dumps(ray.put((Path(file).name, Path(file).read_bytes())))
        on_gpu = self._device.startswith("cuda") or (self._device == "auto" and "GPU" in resources)
        actors = int(resources.get("GPU" if on_gpu else "CPU", 0))
        if not actors:
            raise BackboneError(f"The Ray cluster at {self._address} has no {'GPU' if on_gpu else 'CPU'} to work with.")
        worker_device = "cpu" if not on_gpu else "auto" if self._device == "auto" else "cuda"
        self.pace = Pace(64 if on_gpu else 16, 3 * actors)  # one batch at work, one waiting, and one on its way
        here = {"num_cpus": 0, "label_selector": {"ray.io/node-id": ray.get_runtime_context().get_node_id()}}
        self._queue = Queue(actor_options=here)
        attempts = ray.remote(_Attempts).options(**here).remote()
        data: Any = ray.data.from_items([0])
        data.context.enable_progress_bars = False
        data.context.target_max_block_size = 1  # so that no batch waits for another
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        data = data.map_batches(_source, fn_args=(self._queue,), batch_size=None, **here).map_batches(
            _Worker,
            fn_constructor_args=(self.spec, weights, worker_device, attempts),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors, initial_size=actors),
            num_cpus=int(not on_gpu),
            num_gpus=int(on_gpu),
        )
        collector = threading.Thread(target=self._collect, args=(data,), name="artstream-ray", daemon=True)
        collector.start()
        self._resources.callback(collector.join, 10)
        self._resources.callback(self._queue.put, None)

    def _collect(self, data: Any) -> None:
        reason = "it has stopped"
        try:
            for block in data.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow"):
                for number, message in _entries(block):
                    embedded, warnings = pickle.loads(message)
                    self._delivered += 1
                    for warning in warnings:
                        logger.warning("On a Ray worker: %s", warning)
                    if future := self._waiting.pop(number, None):
                        future.set_result(embedded)
        except Exception as error:
            reason = _GAVE_UP if _GAVE_UP in str(error) else str(error).strip().splitlines()[-1]
        self._failure = BackboneError(f"Ray cannot embed: {reason}")

    def prepare(self, content: Any, box: Any) -> Any:
        self.load()
        return content, box

    def finish(self, prepared: list[Any], *, thumbnails: bool, in_lane: bool) -> list[Embedded]:
        number = next(self._numbers)
        future = self._waiting[number] = Future()
        message = pickle.dumps((prepared, thumbnails))
        with self._lock:
            if self._failure is None:
                self._queue.put((number, message))
        delivered, waited = self._delivered, 0
        while not wait([future], 1).done:
            delivered, waited = self._delivered, (waited + 1) * (delivered == self._delivered)
            if waited > _PATIENCE:
                self._failure = BackboneError(
                    f"No Ray worker has answered for {waited} s; all that was printed is saved."
                )
            if self._failure is not None:
                raise self._failure
        return future.result()

    def close(self) -> None:
        with self._lock:
            self._failure = BackboneError("The connection to Ray is closed.")
        self._resources.close()


def _block(entries: list[tuple[int, bytes]]) -> Any:
    """A block of the dataset, with a row for each batch: its number, and its pictures or results as a pickle."""
    import pyarrow

    numbers, messages = zip(*entries, strict=True)
    return pyarrow.table({"number": numbers, "message": pyarrow.array(messages, pyarrow.large_binary())})


def _entries(block: Any) -> Iterator[tuple[int, bytes]]:
    return zip(block["number"].to_pylist(), block["message"].to_pylist(), strict=True)


def _source(_: Any, queue: Any) -> Iterator[Any]:
    while (entry := queue.get()) is not None:
        yield _block([entry])


class _Attempts:
    """An actor beside the driver that counts how often each unfinished batch was begun.

    Ray's own `max_task_retries` cannot serve: it is also spent on calls to a dead node that Ray has not yet noticed.
    """

    def __init__(self) -> None:
        self._begun: Counter[int] = Counter()

    def begin(self, number: int) -> int:
        self._begun[number] += 1
        return self._begun[number]

    def end(self, number: int) -> None:
        del self._begun[number]


class _Worker:
    def __init__(self, spec: BackboneSpec, weights: Any, device: str, attempts: Any) -> None:
        import ray

        self._attempts = attempts
        self._log = BufferingHandler(capacity=sys.maxsize)  # a worker's own output is not shown to the user
        logging.getLogger(__package__).addHandler(self._log)
        with tempfile.TemporaryDirectory() as folder:
            if weights is not None:
                name, data = ray.get(pickle.loads(weights))
                Path(folder, name).write_bytes(data)
                spec = replace(spec, weights=str(Path(folder, name)))
            self._embedder = LocalEmbedder(spec, device)
            self._embedder.load()

    def __call__(self, block: Any) -> Any:
        import ray

        results = []
        for number, message in _entries(block):
            if ray.get(self._attempts.begin.remote(number)) > _ATTEMPTS:
                raise BackboneError(_GAVE_UP)
            results.append((number, self._embed(*pickle.loads(message))))
            self._attempts.end.remote(number)
        return _block(results)

    def _embed(self, pictures: list[Any], thumbnails: bool) -> bytes:
        decoded: list[Any] = []
        for content, box in pictures:
            try:
                decoded.append(self._embedder.prepare(content, box))
            except PictureError as error:
                decoded.append(Embedded(None, error=str(error)))
        good = [pixels for pixels in decoded if not isinstance(pixels, Embedded)]
        done = iter(self._embedder.finish(good, thumbnails=thumbnails, in_lane=True) if good else ())
        embedded = [entry if isinstance(entry, Embedded) else next(done) for entry in decoded]
        warnings = [record.getMessage() for record in self._log.buffer]
        self._log.flush()
        return pickle.dumps((embedded, warnings))
