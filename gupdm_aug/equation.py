"""Eq. (1) of the GUPDM paper."""

from typing import Any


def scatter(scene: Any, transmission: Any, atmosphere: Any) -> Any:
    """I = J T + A (1 - T) as bare arithmetic, for numbers, arrays, tensors and Numba kernels."""
    return atmosphere + (scene - atmosphere) * transmission
