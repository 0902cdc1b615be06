"""Bringing a frame to the dataset's size."""

from collections.abc import Callable

import numpy as np

from suve.images import Size

KINECT = Size(480, 640)
KINECT_CROP = Size(460, 620)  # free of the white border that undistortion leaves


def fit(
    image: np.ndarray, size: Size, scale: Callable[[np.ndarray, Size], np.ndarray]
) -> np.ndarray:
    """A Kinect frame is cropped, then scaled; any other is scaled to cover `size`, then cropped."""
    own = Size.of(image)
    if own == KINECT:
        return np.ascontiguousarray(scale(_centre(image, KINECT_CROP), size))
    factor = max(size.height / own.height, size.width / own.width)
    cover = Size(round(own.height * factor), round(own.width * factor))
    return np.ascontiguousarray(_centre(scale(image, cover), size))


def _centre(image: np.ndarray, size: Size) -> np.ndarray:
    top, left = (image.shape[0] - size.height) // 2, (image.shape[1] - size.width) // 2
    return image[top : top + size.height, left : left + size.width]
