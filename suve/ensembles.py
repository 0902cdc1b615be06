"""Small networks whose outputs are averaged, written for NumPy and torch alike."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any


def layer_shapes(members: int, layers: Mapping[str, tuple[int, int]]) -> dict[str, tuple[int, ...]]:
    """The shapes of the weights and biases, from each layer's inputs and outputs."""
    return {
        f"{name}_{part}": (members, rows, outputs)
        for name, (inputs, outputs) in layers.items()
        for part, rows in (("weight", inputs), ("bias", 1))
    }


def sigmoid(xp: ModuleType, x: Any) -> Any:
    return xp.sigmoid(x) if hasattr(xp, "sigmoid") else (1 + xp.tanh(x / 2)) / 2
