"""The report as one file."""

import os
import tempfile
from pathlib import Path

from artstream.errors import ArtstreamError
from artstream.pipeline import Pipeline
from artstream.report.pages import Pages

_MARK = b'<meta name="generator" content="artstream">'


def check_destination(path: str | os.PathLike[str]) -> None:
    if not Path(path).absolute().parent.is_dir():
        raise ArtstreamError(f"The report {path} must be a file in a folder that exists.")
    if os.path.lexists(path) and not (os.path.isfile(path) and _is_report(path)):
        raise ArtstreamError(f"{path} exists and is not an artstream report; name another file.")


def _is_report(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        return _MARK in file.read(256)


def write_report(pipeline: Pipeline, path: str | os.PathLike[str]) -> None:
    """Write a self-contained HTML page of a pipeline's clusters. It replaces only an earlier report."""
    check_destination(path)
    with tempfile.TemporaryDirectory(prefix=".artstream-", dir=Path(path).absolute().parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(Pages(pipeline, live=False).overview())
        draft.replace(path)
