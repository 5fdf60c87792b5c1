"""How much work a backbone takes at once."""

from typing import NamedTuple


class Pace(NamedTuple):
    """How a backbone is kept busy: `lanes` threads, each with up to `batch` pictures."""

    batch: int = 8
    lanes: int = 1
