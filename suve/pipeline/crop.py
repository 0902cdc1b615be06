"""Bringing a frame to the dataset's size."""

from collections.abc import Callable

import numpy as np

from suve.images import Size

KINECT = Size(480, 640)
KINECT_CROP = Size(460, 620)  # free of the white border that undistortion leaves


def fit(
    image: np.ndarray, size: Size, scale: Callable[[np.ndarray, Size], np.ndarray], squeeze: bool
) -> np.ndarray:
    """Scale a frame to cover `size` and crop it, or `squeeze` a Kinect's into that shape."""
    if Size.of(image) == KINECT:
        image = _centre(image, KINECT_CROP)
        if squeeze:
            return np.ascontiguousarray(scale(image, size))
    return np.ascontiguousarray(_centre(scale(image, covering(Size.of(image), size)), size))


def magnification(own: Size, size: Size) -> float:
    """By how much `fit` scales a frame."""
    return float(max(np.divide(size, KINECT_CROP if own == KINECT else own)))


def covering(own: Size, size: Size) -> Size:
    """The smallest size of the shape of `own` that covers `size`."""
    factor = max(size.height / own.height, size.width / own.width)
    return Size(round(own.height * factor), round(own.width * factor))


def _centre(image: np.ndarray, size: Size) -> np.ndarray:
    top, left = (image.shape[0] - size.height) // 2, (image.shape[1] - size.width) // 2
    return image[top : top + size.height, left : left + size.width]
