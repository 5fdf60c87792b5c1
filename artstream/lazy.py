"""Package attributes that load on first use, so that importing the package costs nothing."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(homes: dict[str, str]) -> tuple[Callable[[str], Any], list[str]]:
    """A package's `__getattr__` and `__all__`, from each name's module."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"the package has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)

    return find, list(homes)
