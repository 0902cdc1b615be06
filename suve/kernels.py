"""Compiling the loops over pixels."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, releasing the GIL, and cached on disk if there is anywhere to write."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # a read-only install, and no home
            return njit(nogil=True, **options)(function)

    return decorate
