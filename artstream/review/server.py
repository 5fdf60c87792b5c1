"""The review page's server. It answers only this machine, its own pages, and whoever holds its key."""

import json
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from artstream.errors import ArtstreamError
from artstream.ingest.identity import reopen
from artstream.pipeline import Pipeline, request
from artstream.review.pages import Pages
from artstream.verbs import VERBS
from extractors import PictureError
from extractors.decode import Framing, decode, thumbnail

_LARGE = 480
_MAX_BODY = 2**20
_HTML, _JSON, _TEXT = "text/html; charset=utf-8", "application/json", "text/plain; charset=utf-8"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; "
    "script-src 'self'; connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ReviewServer(ThreadingHTTPServer):
    """`pipeline` is read-only. Corrections go to whichever process holds the state. `url` includes the key."""

    def __init__(self, pipeline: Pipeline, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise ArtstreamError(f"Cannot listen on port {port}: {getattr(error, 'strerror', error)}.") from None
        self.key = secrets.token_urlsafe(16)
        self.hosts = {f"{name}:{self.server_port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self.url = f"http://127.0.0.1:{self.server_port}/{self.key}/"
        self._path, self._items = str(pipeline.state.database.path), pipeline.state.tables.items
        self._pages, self._rendering = Pages(pipeline, live=True), threading.Lock()

    def get(self, path: str, query: dict[str, str]) -> tuple[str, bytes] | None:
        if path == "review.js":
            return "text/javascript", files("artstream.review").joinpath("templates/review.js").read_bytes()
        if path == "version":
            return _TEXT, self._pages.version().encode()
        if path.startswith("picture/"):
            return self._picture(int(path.removeprefix("picture/")), large="large" in query)
        with self._rendering:
            if path == "cluster":
                return _HTML, self._pages.cluster(
                    int(query.get("id", "")), query.get("order", "typical"), int(query.get("page", 1))
                )
            if path == "ask":
                return _HTML, self._pages.question(min(max(int(query.get("skip", 0)), 0), 10_000))
            return None if path else (_HTML, self._pages.overview())

    def _picture(self, number: int, *, large: bool) -> tuple[str, bytes] | None:
        """Always a JPEG made here, never a file's own bytes."""
        jpeg = self._items.numbered([number]).get(number, (None, None))[1]
        if large and (original := self._items.original(number)) and (content := reopen(*original)):
            with suppress(PictureError):
                jpeg = thumbnail(decode(content, Framing(_LARGE)), _LARGE)
        return ("image/jpeg", jpeg) if jpeg else None

    def post(self, path: str, body: Any) -> tuple[str, bytes] | None:
        if path not in ("correct", "refine"):
            return None
        message: Any = (
            {"correct": [self._correction(*entry) for entry in body]} if path == "correct" else {"refine": {}}
        )
        return _JSON, json.dumps(request(self._path, message)).encode()

    def _correction(self, verb: str, *arguments: Any) -> list[Any]:
        """The page names items by number. It cannot forget one, since that cannot be undone."""
        if verb not in VERBS.keys() - {"forget"} or len(arguments) > len(VERBS[verb]):
            raise ArtstreamError(f"The page cannot {verb} like that.")
        return [verb, *(self._id(v) if kind == "item" else v for kind, v in zip(VERBS[verb], arguments, strict=False))]

    def _id(self, number: int) -> Any:
        if not (found := self._items.numbered([int(number)])):
            raise ArtstreamError("That item is no longer in the state.")
        return found[int(number)][0]


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 60

    def _is_welcome(self, key: str) -> bool:
        """The Host check defeats a site that points its own name at 127.0.0.1, and the key, other local users."""
        host = self.headers.get("Host", "").lower()
        return (
            host in self.server.hosts
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and self.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
            and secrets.compare_digest(key.encode(), self.server.key.encode())
        )

    def _answer(self) -> tuple[int, str, bytes]:
        address = urlsplit(self.path)
        key, slash, path = address.path.removeprefix("/").partition("/")
        if not slash or not self._is_welcome(key):
            return 403, _TEXT, b"Open the whole address that artstream review printed."
        if self.command == "GET":
            found = self.server.get(path, dict(parse_qsl(address.query, keep_blank_values=True)))
        elif 0 <= (length := int(self.headers.get("Content-Length", -1))) <= _MAX_BODY:
            found = self.server.post(path, json.loads(self.rfile.read(length)))
        else:
            return 413, _TEXT, b"That is too much at once."
        return (200, *found) if found else (404, _TEXT, b"There is no such page or picture.")

    def do_GET(self) -> None:
        try:
            status, kind, body = self._answer()
        except ArtstreamError as error:
            status, kind, body = 409, _TEXT, str(error).encode(errors="backslashreplace")
        except ValueError, TypeError, OverflowError, RecursionError:
            status, kind, body = 400, _TEXT, b"That request makes no sense."
        with suppress(ConnectionError):  # the browser has moved on
            self.send_response(status)
            for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *arguments: Any) -> None:
        """Paths hold the key, so nothing is logged."""
