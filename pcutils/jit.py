"""Compile with numba, keeping the result on disk where that is possible."""

from collections.abc import Callable
from typing import Any

from numba import njit


def cached(**options: Any) -> Callable[[Any], Any]:
    """Return ``njit(cache=True, **options)``, which goes uncached if no folder is writable."""

    def decorate(function: Any) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate
