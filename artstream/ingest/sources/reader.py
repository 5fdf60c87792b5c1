"""Whatever a user hands over, as one lazy stream of items."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from artstream.errors import ArtstreamError
from artstream.ingest.sources import folders
from artstream.ingest.sources.item import Item, failure
from artstream.ingest.sources.opening import open_input

FORMATS = {
    "paths": (".txt", ".lst", ".list"),
    "paths0": (),
    "jsonl": (".jsonl", ".ndjson"),
    "csv": (".csv", ".tsv"),
    "tar": (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
    "zip": (".zip",),
    "video": (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".3gp"),
    "npy": (".npy", ".npz"),
}
_LISTS = ("paths", "paths0", "jsonl", "csv")
_SEEKING = ("zip", "npy")


@dataclass
class Reader:
    """`format` overrides file extensions, and says what "-" holds. `fps` samples video; 0 takes every frame."""

    format: str | None = None
    fps: float = 1.0
    passed_over: int = field(default=0, init=False)
    """Files in folders and archives that were hidden, sidecars or not pictures."""
    stop: Event = field(default_factory=Event, init=False)
    """Set it to end `watch`."""

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ArtstreamError(f"The format must be one of {', '.join(FORMATS)}, not {self.format!r}.")
        if not 0 <= self.fps < 1e6:
            raise ArtstreamError(f"The sampling rate must be 0 or more frames a second, not {self.fps}.")

    def read(self, inputs: Any) -> Iterator[Item]:
        """`inputs` is an iterable of inputs, or a single one."""
        for entry in [inputs] if _is_single(inputs) else _entries(inputs):
            if isinstance(entry, str | os.PathLike):
                yield from self._source(os.fsdecode(entry))
            elif isinstance(entry, Item):
                yield entry
            elif isinstance(entry, tuple | list) and len(entry) == 2 and _is_image(entry[0]):
                yield from _labelled(*entry)
            elif getattr(entry, "ndim", 0) == 4:
                yield from (Item(None, picture) for picture in entry)
            else:
                yield Item(None, entry)

    def watch(self, folder: str | os.PathLike[str]) -> Iterator[Item]:
        """The pictures in a folder, and then each new one once it has settled."""
        if not os.path.isdir(folder):
            raise ArtstreamError(f"Cannot watch {os.fsdecode(folder)}: it is not a folder.")
        return folders.watch(os.path.abspath(folder), self.stop)

    def _pass_over(self) -> None:
        self.passed_over += 1

    def _source(self, name: str) -> Iterator[Item]:
        if name == "-":
            if self.format in _SEEKING:
                raise ArtstreamError(f"The {self.format} format cannot be read from a pipe; name the file instead.")
            return self._container(None, self.format or "paths")
        path = os.path.abspath(name)
        if name and os.path.isdir(path):
            return folders.walk(path, self._pass_over)
        kind = None if folders.is_picture(os.path.basename(path)) else self.format or _format_of(path)
        return iter([Item(None, path)]) if kind is None else self._container(path, kind)

    def _container(self, path: str | None, kind: str) -> Iterator[Item]:
        try:
            with open_input(path) as raw:
                yield from self._contents(raw, path, kind)
        except (OSError, ArtstreamError) as error:
            yield failure(path or "stdin", error)

    def _contents(self, raw: io.FileIO, path: str | None, kind: str) -> Iterator[Item]:
        """Unbuffered, so that a pipe gives what it has without waiting for more."""
        from artstream.ingest.sources import archives, manifests, text, vectors

        name = path or "stdin"
        if kind == "video":
            from artstream.ingest.sources.video import read_video

            yield from read_video(raw, path, self.fps)
        elif kind in ("tar", "zip"):
            yield from (archives.read_tar if kind == "tar" else archives.read_zip)(raw, path, self._pass_over)
        elif kind == "npy":
            yield from vectors.read_arrays(io.BufferedReader(raw), name)
        elif kind == "jsonl":
            yield from manifests.manifest_items(text.json_records(io.BufferedReader(raw)), path)
        elif kind == "csv":
            yield from manifests.manifest_items(
                text.csv_records(io.BufferedReader(raw), name, manifests.PATH_KEYS), path
            )
        else:
            folder = path and os.path.dirname(path)
            for entry in manifests.listed_paths(io.BufferedReader(raw), name, folder, kind == "paths0"):
                if isinstance(entry, Item):
                    yield entry
                elif (inner := _format_of(entry)) in (None, *_LISTS) or "\0" in entry:
                    yield Item(None, entry)
                else:
                    yield from self._container(entry, str(inner))


def _format_of(path: str) -> str | None:
    name = path.lower()
    return next((kind for kind, extensions in FORMATS.items() if name.endswith(extensions)), None)


def _is_image(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike) or getattr(value, "ndim", 0) > 0 or hasattr(value, "getpixel")


def _is_single(value: Any) -> bool:
    """An array is a stack of inputs, unless it is a vector or has the shape of a colour picture."""
    if hasattr(value, "ndim") and getattr(value.dtype, "kind", "f") not in "OUS" if hasattr(value, "dtype") else False:
        channels = value.shape[0 if hasattr(value, "detach") else -1] if value.ndim else 0
        return value.ndim < 2 or (value.ndim == 3 and channels in (3, 4))
    return isinstance(value, str | bytes | os.PathLike | Item) or hasattr(value, "getpixel")


def _entries(inputs: Any) -> Iterable[Any]:
    """A torch Dataset need not end its iteration by itself, so it is read by its length."""
    if hasattr(inputs, "__iter__") or not hasattr(inputs, "__len__"):
        return inputs
    return (inputs[i] for i in range(len(inputs)))


def _labelled(image: Any, label: Any) -> Iterator[Item]:
    """A dataset's pair, or a DataLoader's batch of them."""
    batched = getattr(image, "ndim", 0) in (2, 4) and getattr(label, "shape", ())[:1] == image.shape[:1]
    for picture, name in (
        zip(image, label, strict=True) if batched or getattr(image, "ndim", 0) == 4 else [(image, label)]
    ):
        yield Item(None, picture, {"label": name.tolist() if hasattr(name, "tolist") else name})
