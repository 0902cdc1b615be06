"""What the build asks of a renderer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from suve.images import Size
from suve.renderers.style import Style
from suve.streams import evenly_spaced

CUDA_BATCH = 8
DEPTH_SAMPLES = 16


class VideoRenderer(NamedTuple):
    """Fixed for one video. Many threads may call `render` at once.

    `render` takes uint8 frames (B,H,W,3) and uint16 millimetres (B,H,W), and gives uint8
    (styles,B,H,W,3). `parameters` are saved with each style's variant.
    """

    render: Callable[[np.ndarray, np.ndarray], np.ndarray]
    parameters: Sequence[Mapping[str, Any]]


class Renderer(Protocol):
    device: str

    def prepare(
        self, styles: Sequence[Style], size: Size, depth_samples: Iterable[np.ndarray]
    ) -> VideoRenderer:
        """`depth_samples` are a few of the video's depth maps, made only if they are read."""


def batch_size(renderer: Renderer) -> int:
    return 1 if renderer.device == "cpu" else CUDA_BATCH


def sample_places(frames: int) -> list[int]:
    """Which frames stand for a whole video."""
    return evenly_spaced(frames, DEPTH_SAMPLES)
