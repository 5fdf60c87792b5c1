"""Pictures in tar and zip archives, read without unpacking."""

import hashlib
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from artstream.ingest.sources.folders import is_picture
from artstream.ingest.sources.item import MAX_FILE_BYTES, TOO_LARGE, Item, failure

_MAX_HEADER_BYTES = 2**20


def pipe_name(first: bytes) -> str:
    """A name for a container on standard input. It comes from the first picture, so two streams' ids do not collide."""
    return f"stdin-{hashlib.sha256(first).hexdigest()[:8]}"


class _Member(tarfile.TarInfo):
    """tarfile ends silently at a cut or garbled header, and would read an extended header of any size."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError:
            raise tarfile.ReadError("a header or the closing mark is missing") from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        extended = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE)
        if self.size < 0 or (self.type in extended and self.size > _MAX_HEADER_BYTES):
            raise tarfile.ReadError("a header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def read_tar(file: IO[bytes], path: str | None, pass_over: Callable[[], None]) -> Iterator[Item]:
    """In one pass, so `file` may be a pipe. A cut archive gives its complete members, then one failure."""
    name = path
    try:
        with tarfile.open(fileobj=file, mode="r|*", tarinfo=_Member, stream=True) as archive:  # type: ignore[call-overload]
            while member := archive.next():
                if member.isdir():
                    continue
                if not is_picture(member.name):
                    pass_over()
                elif not member.isreg() or member.size > MAX_FILE_BYTES:
                    reason = TOO_LARGE if member.isreg() else "a link in the archive, not a file"
                    yield failure(f"{name or 'stdin'}::{member.name}", reason)
                elif content := archive.extractfile(member):
                    data = content.read()
                    name = name or pipe_name(data)
                    yield Item(f"{name}::{member.name}", data, origin=path)
    except Exception as error:  # each decompressor raises its own kind
        yield failure(name or "stdin", f"the archive is cut short or damaged: {error}")


def read_zip(file: IO[bytes], path: str | None, pass_over: Callable[[], None]) -> Iterator[Item]:
    try:
        archive = zipfile.ZipFile(file)
    except Exception as error:
        yield failure(path or "stdin", f"the archive is cut short or damaged: {error}")
        return
    for member in archive.infolist():
        id = f"{path}::{member.filename}"
        if member.filename.endswith("/"):
            continue
        if not is_picture(member.filename):
            pass_over()
        elif member.file_size > MAX_FILE_BYTES:
            yield failure(id, TOO_LARGE)
        elif member.flag_bits & 1:
            yield failure(id, "the file is encrypted")
        else:
            try:
                with archive.open(member) as content:
                    data = content.read(member.file_size + 1)
            except Exception as error:
                yield failure(id, f"the archive is damaged here: {error}")
            else:
                yield Item(id, data, origin=path)
