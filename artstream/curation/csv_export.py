"""Results as CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
from collections.abc import Iterable
from typing import Any, TextIO

from artstream.metadata import renamed
from artstream.results import OWN_FIELDS, Result

_COLUMNS = ("id", "cluster", "name", "confidence", "novelty", "outlier")
_STRAY_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # half of a character, standing for no byte
_NUMBER = re.compile(r" *[+-]([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)? *")
_FORMULA_START = re.compile(r'[ "]*[=+\-@]|[\t\r]')
_INNER_FORMULA_START = re.compile(r'[;\t\r\n](?=[ "]*([=+\-@]))')
_CALL = re.compile(r"\w\(|\||!\S")  # of a function, of another program, or to another file


def write_csv(results: Iterable[Result], meta_keys: list[str], file: TextIO, *, errors: bool = False) -> None:
    """A column for each of artstream's fields, and then for each metadata key."""
    own = [*_COLUMNS, "error"] if errors else _COLUMNS
    writer = csv.writer(file)
    writer.writerow(map(_cell, [*own, *renamed(dict.fromkeys(meta_keys), OWN_FIELDS)]))
    for result in results:
        values = [getattr(result, name) for name in own]
        values += map((result.meta or {}).get, meta_keys)
        writer.writerow(map(_cell, values))


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe. A signed number is no formula."""
    if isinstance(value, list | dict | bool):
        value = json.dumps(value)
    if not isinstance(value, str) or _NUMBER.fullmatch(value):
        return value
    text = _guard_inner_formulas(_STRAY_SURROGATE.sub("\ufffd", value))
    return f"'{text}" if _FORMULA_START.match(text) else text


def _guard_inner_formulas(text: str) -> str:
    """A spreadsheet that expects semicolons or tabs begins a new cell inside ours.

    Since ordinary text has dashes there too, a sign or @ counts as a formula only if something after it could be run.
    """
    if not _INNER_FORMULA_START.search(text):
        return text
    last_call = max((call.start() for call in _CALL.finditer(text)), default=-1)

    def guarded(start: re.Match[str]) -> str:
        is_formula = start[1] == "=" or start.start() < last_call
        return f"{start[0]}'" if is_formula else start[0]

    return _INNER_FORMULA_START.sub(guarded, text)
