"""Window filters over the last two axes. A window ends where the image does."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gupdm_aug.layout import Array, is_tensor, library_of


def guided_filter(guide: Array, source: Array, radius: int, epsilon: float) -> Array:
    """Smooth `source` while following the edges of `guide` (He et al. 2010)."""
    one_plane = guide[(0,) * (guide.ndim - 2)]
    area = window_sum(library_of(guide).ones_like(one_plane), radius)

    def mean(values: Array) -> Array:
        return window_sum(values, radius) / area

    guide_mean, source_mean = mean(guide), mean(source)
    covariance = mean(guide * source) - guide_mean * source_mean
    variance = mean(guide * guide) - guide_mean * guide_mean
    slope = covariance / (variance + epsilon)
    return mean(slope) * guide + mean(source_mean - slope * guide_mean)


def window_minimum(values: Array, radius: int) -> Array:
    span = 2 * radius + 1
    if not is_tensor(values):
        import cv2

        return _each_plane(values, lambda plane: cv2.erode(plane, np.ones((span, span), np.uint8)))
    from torch.nn.functional import pad

    values = pad(values, (radius,) * 4, value=float("inf"))
    for axis in (-1, -2):
        # Each pass joins two windows, so a span of 15 takes four.
        covered = 1
        while step := min(covered, span - covered):
            length = values.shape[axis] - step
            values = values.narrow(axis, 0, length).minimum(values.narrow(axis, step, length))
            covered += step
    return values


def window_sum(values: Array, radius: int) -> Array:
    span = 2 * radius + 1
    if not is_tensor(values):
        import cv2

        options = {"normalize": False, "borderType": cv2.BORDER_CONSTANT}
        return _each_plane(values, partial(cv2.boxFilter, ddepth=-1, ksize=(span, span), **options))
    from torch.nn.functional import pad

    for _ in range(2):
        running = pad(values, (radius + 1, radius)).cumsum(-1)
        values = (running[..., span:] - running[..., :-span]).mT
    return values


def _each_plane(values: np.ndarray, apply: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    if values.ndim == 2:
        return apply(values)
    return np.stack([_each_plane(part, apply) for part in values])
