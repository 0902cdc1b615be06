"""Each channel scaled so that the mean colour is grey."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from suve.enhance.methods import Method
from suve.enhance.smoothing import with_smoothed


def _enhance(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for frame, mean in with_smoothed(lambda frame: np.array(cv2.mean(frame)[:3]), frames):
        table = np.arange(256)[:, None, None] * mean.mean() / np.maximum(mean, 1)
        yield cv2.LUT(frame, table.round().clip(0, 255).astype(np.uint8))


PART = Method(enhance=_enhance, credits={"Buchsbaum 1980": "The assumption."})
