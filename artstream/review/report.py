"""The report as one file."""

import os

from artstream import atomic
from artstream.errors import ArtstreamError
from artstream.pipeline import Pipeline
from artstream.review.pages import Pages
from artstream.store.files import refuse_open_state

_MARK = b'<meta name="generator" content="artstream">'


def check_destination(path: str | os.PathLike[str]) -> None:
    atomic.check_folder(path)
    if os.path.lexists(path) and not (os.path.isfile(path) and _is_report(path)):
        raise ArtstreamError(f"{path} exists and is not an artstream report; name another file.")


def _is_report(path: str | os.PathLike[str]) -> bool:
    try:
        with open(path, "rb", opener=refuse_open_state) as file:
            return _MARK in file.read(256)
    except OSError:
        return False


def write_report(pipeline: Pipeline, path: str | os.PathLike[str]) -> None:
    """Write a self-contained HTML page of a pipeline's clusters. It replaces only an earlier report."""
    check_destination(path)
    with atomic.replacing(path) as draft:
        draft.write_bytes(Pages(pipeline, live=False).overview())
