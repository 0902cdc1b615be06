"""A tiny bundled network that keeps up with a camera. The default."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from suve.checkpoints import Checkpoint
from suve.enhance.methods import Method
from suve.enhance.methods.realtime.clip import STATE_SIZE, step
from suve.enhance.methods.realtime.model import THUMBNAIL, RealtimeConfig
from suve.images import Size, resize_nearest

STRIP_PIXELS = 32_768  # two float copies of a strip stay in the cache


def thumbnail_of(frame: np.ndarray) -> np.ndarray:
    """A grid of single pixels, which any runtime picks alike."""
    return resize_nearest(frame, Size(THUMBNAIL, THUMBNAIL))


def _enhance(frames: Iterable[np.ndarray], checkpoint: Checkpoint) -> Iterator[np.ndarray]:
    checkpoint.require_shapes(checkpoint.configured(RealtimeConfig).shapes())
    state = np.zeros(STATE_SIZE, np.float32)
    for frame in frames:
        thumbnail = thumbnail_of(frame) / np.float32(255)
        curves, matrix, state = step(np, checkpoint.weights, thumbnail, state)
        yield _apply(frame, curves, matrix)


def _apply(frame: np.ndarray, curves: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Put a frame through the curves and the matrix, with no rounding in between."""
    table = np.ascontiguousarray(curves.T[:, None])
    affine = np.column_stack([matrix, np.full(3, 127.5, np.float32)])
    enhanced = np.empty(frame.shape, np.uint8)
    rows = max(STRIP_PIXELS // frame.shape[1], 1)
    buffers = np.empty((2, rows, *frame.shape[1:]), np.float32)
    for top in range(0, len(frame), rows):
        strip = frame[top : top + rows]
        curved, mixed = buffers[:, : len(strip)]
        cv2.transform(cv2.LUT(strip, table, curved), affine, mixed)
        cv2.threshold(mixed, 0, 0, cv2.THRESH_TOZERO, mixed)
        cv2.convertScaleAbs(mixed, enhanced[top : top + rows])
    return enhanced


_TRAINED = "The bundled weights were trained on its pairs."
PART = Method(
    enhance=_enhance, bundled="realtime.safetensors", credits={"uieb": _TRAINED, "lsui": _TRAINED}
)
