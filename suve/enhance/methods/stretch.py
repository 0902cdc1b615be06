"""Each channel stretched between its 0.5 and 99.5 percentiles."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from suve.enhance.methods import Method
from suve.enhance.smoothing import with_smoothed

SHARES = (0.005, 0.995)


def _limits(frame: np.ndarray) -> np.ndarray:
    counts = (cv2.calcHist([frame], [channel], None, [256], [0, 256]) for channel in range(3))
    below = np.array([count.cumsum(dtype=float) for count in counts]) / (frame.size // 3)
    return np.array([np.argmax(below >= share, axis=1) for share in SHARES], float)


def _enhance(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    levels = np.arange(256)[:, None, None]
    for frame, (low, high) in with_smoothed(_limits, frames):
        stretched = 255 * (levels - low) / np.maximum(high - low, 1)
        table = np.where(high - low < 1, levels, stretched)  # a flat channel stays as it is
        yield cv2.LUT(frame, table.round().clip(0, 255).astype(np.uint8))


PART = Method(enhance=_enhance)
