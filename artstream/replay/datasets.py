"""Labelled data as features: by name through torchvision, from class folders, or from an .npz file."""

import hashlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from artstream.errors import ArtstreamError
from artstream.ingest.sources.folders import is_hidden, walk
from artstream.ingest.sources.item import Item
from artstream.ingest.sources.text import simplify
from artstream.numeric.grid import usable
from artstream.pipeline import Pipeline
from artstream.replay.names import DATASETS

_TORCHVISION = ("MNIST", "FashionMNIST", "CIFAR10", "CIFAR100", "Imagenette")


@dataclass
class Dataset:
    """Features, and one label of any kind per row."""

    name: str
    X: np.ndarray
    y: np.ndarray

    def __post_init__(self) -> None:
        self.X, self.y = np.asarray(self.X, np.float32), np.ravel(self.y)
        if self.X.ndim != 2 or len(self.X) != len(self.y) or not len(self.y):
            raise ArtstreamError(
                f"{self.name} needs one label per row, but has {self.X.shape} rows and {len(self.y)} labels."
            )
        if not usable(self.X).all():
            raise ArtstreamError(
                f"Row {usable(self.X).argmin()} of {self.name} is all zeros, or holds NaN or infinity."
            )


def load(source: str | os.PathLike[str], *, cache: str | os.PathLike[str] | None = None, **backbone: Any) -> Dataset:
    """Further keywords choose the backbone, as for `Pipeline`. A named data set is its test split."""
    path = Path(source)
    folder = Path(cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "artstream")
    names = dict(zip(map(simplify, DATASETS), _TORCHVISION, strict=True))
    if path.is_dir():
        identity, pictures = _class_folders(path)
    elif path.is_file():
        x, y = _arrays(path)
        if x.ndim == 2:
            return Dataset(path.stem, x, y)
        identity, pictures = (
            repr((x.shape, hashlib.sha256(x.tobytes() + y.tobytes()).digest())),
            lambda: zip(x, y, strict=True),
        )
    elif name := names.get(simplify(str(source))):
        identity, pictures = name, lambda: _named(name, folder / "data")
    else:
        raise ArtstreamError(f"{source} is no file or folder, and none of {', '.join(DATASETS)}.")
    return Dataset(path.stem, *_features(identity, pictures, folder / "features", backbone))


def _arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with np.load(path) as arrays:
            x, y = arrays["x"], arrays["y"].ravel()
    except Exception as error:
        raise ArtstreamError(f"{path} is not an .npz file with the arrays x and y: {error}") from None
    if x.shape[:1] != y.shape or x.ndim < 2:
        raise ArtstreamError(f"{path} has x of shape {x.shape} and {len(y)} labels.")
    return x, y


def _class_folders(root: Path) -> tuple[str, Callable[[], Iterable[tuple[Any, Any]]]]:
    classes = sorted(path for path in root.absolute().iterdir() if path.is_dir() and not is_hidden(path.name))
    files = [(item.image, folder.name) for folder in classes for item in walk(str(folder), lambda: None)]
    files = [(path, label) for path, label in files if isinstance(path, str) and os.path.isfile(path)]
    if not files:
        raise ArtstreamError(f"{root} has no class folders with pictures in them.")
    return repr([(path, os.path.getsize(path), os.path.getmtime(path)) for path, _ in files]), lambda: files


def _named(name: str, root: Path) -> Iterable[tuple[Any, Any]]:
    import torchvision

    split = {"split": "val", "size": "320px"} if name == "Imagenette" else {"train": False}
    try:
        data = getattr(torchvision.datasets, name)(root, download=True, **split)
    except Exception as error:
        raise ArtstreamError(
            f"Cannot download {name} ({str(error).splitlines()[0]}); put torchvision's files under {root}."
        ) from None
    return (data[i] for i in range(len(data)))


def _features(
    identity: str, pictures: Callable[[], Iterable[tuple[Any, Any]]], folder: Path, backbone: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Cached by the data's identity and the backbone's, weights included."""
    with Pipeline(**backbone) as pipeline:
        file = folder / f"{hashlib.sha256(ascii((identity, pipeline.load_backbone())).encode()).hexdigest()[:24]}.npz"
        if not file.exists():
            vectors, labels = [], []
            for result, vector in pipeline.embed(Item(None, image, {"y": label}) for image, label in pictures()):
                if vector is None or result.meta is None:
                    raise ArtstreamError(f"Cannot use {result.id}: {result.error}.")
                vectors.append(vector)
                labels.append(result.meta["y"])
            folder.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(f".{os.getpid()}.npz")
            np.savez(draft, x=vectors, y=labels)
            draft.replace(file)
    return _arrays(file)
