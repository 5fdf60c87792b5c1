"""Corrections in bulk, from CSV or JSON lines."""

import io
from typing import Any

from artstream.errors import ArtstreamError
from artstream.ingest.sources.opening import open_input
from artstream.ingest.sources.text import csv_records, json_records, simplify
from artstream.verbs import VERBS

_ANSWERS = {"same": "link", "different": "separate"}
_COLUMNS = {"item": ("item", "id", "path"), "cluster": ("cluster",), "name": ("name",), "number": ("number",)}


def read_corrections(path: str) -> list[list[Any]]:
    """Requests of the form (verb, *arguments). A line with an empty verb is an unanswered question, and is left out."""
    requests = []
    with io.BufferedReader(open_input(None if path == "-" else path)) as file:
        is_json = (
            path.lower().endswith((".jsonl", ".ndjson", ".json"))
            or file.peek().lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"{"
        )
        for line, record in json_records(file) if is_json else csv_records(file, path, ("verb",)):
            try:
                if isinstance(record, str):
                    raise ValueError(record)
                requests.append(_request({simplify(key): value for key, value in record.items()}))
            except ValueError as error:
                raise ArtstreamError(f"{path}, line {line}: {error}. Nothing was changed.") from None
    return [request for request in requests if request]


def _request(record: dict[str, Any]) -> list[Any]:
    if "verb" not in record:
        raise ValueError("it has no verb")
    verb = str(record["verb"] or "").strip().lower()
    verb = _ANSWERS.get(verb, verb)
    if not verb:
        return []
    if verb not in VERBS:
        raise ValueError(f"{verb!r} is no correction; the verbs are {', '.join(VERBS)}")
    filled = {key: value for key, value in record.items() if value not in (None, "")}
    arguments = []
    for place, kind in zip((("a",), ("b", "other", "into")), VERBS[verb], strict=False):
        key = next((key for key in (*place, *_COLUMNS[kind]) if key in filled), None)
        if key is not None:
            arguments.append(filled.pop(key))
        elif verb != "undo":
            raise ValueError(f"{verb} needs {' '.join(VERBS[verb]).upper()} in the columns a and b")
    return [verb, *arguments]
