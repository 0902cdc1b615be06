"""Applying to a large frame what a network did to a small copy of it.

Water changes colours by a map that is affine at each point (Eq. 1) and varies with depth. So fit
such a map around each pixel of the small pair, as a guided filter does (He et al. 2010), and
interpolate the maps rather than the pixels: the large frame keeps its own detail.
"""

import cv2
import numpy as np

from suve.kernels import kernel

RADIUS = 4
# In levels squared. Where a window varies less than this, detail passes through unchanged.
RIDGE = 4.0


def transfer_colours(frame: np.ndarray, small: np.ndarray, enhanced: np.ndarray) -> np.ndarray:
    """All are RGB uint8; `enhanced` is what became of `small`, a shrunk `frame`."""
    guide = small.astype(np.float64)
    moments = _window_mean(_products(guide, enhanced - guide))
    maps = _window_mean(_fit(moments, RIDGE))
    return _apply(maps, np.ascontiguousarray(frame))


def _window_mean(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, (2 * RADIUS + 1,) * 2)


@kernel()
def _products(guide: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Per pixel: the guide (3), the change (3), guide x guide (9) and change x guide (9)."""
    height, width, _ = guide.shape
    products = np.empty((height, width, 24), np.float64)
    for y in range(height):
        for x in range(width):
            for i in range(3):
                products[y, x, i], products[y, x, 3 + i] = guide[y, x, i], change[y, x, i]
                for j in range(3):
                    products[y, x, 6 + 3 * i + j] = guide[y, x, i] * guide[y, x, j]
                    products[y, x, 15 + 3 * i + j] = change[y, x, i] * guide[y, x, j]
    return products


@kernel(error_model="numpy")
def _fit(moments: np.ndarray, ridge: float) -> np.ndarray:
    """Per pixel and channel: the change's three slopes and its offset, by ridge regression."""
    height, width, _ = moments.shape
    maps = np.empty((height, width, 12), np.float32)
    for y in range(height):
        for x in range(width):
            m = moments[y, x]
            r, g, b = m[0], m[1], m[2]
            rr, gg, bb = m[6] - r * r + ridge, m[10] - g * g + ridge, m[14] - b * b + ridge
            rg, rb, gb = m[7] - r * g, m[8] - r * b, m[11] - g * b
            # The covariance is symmetric, and so are its cofactors.
            c00, c01, c02 = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
            c11, c12, c22 = rr * bb - rb * rb, rg * rb - rr * gb, rr * gg - rg * rg
            scale = 1 / (rr * c00 + rg * c01 + rb * c02)
            for i in range(3):
                mean, at = m[3 + i], 15 + 3 * i
                u, v, w = m[at] - mean * r, m[at + 1] - mean * g, m[at + 2] - mean * b
                by_r = (c00 * u + c01 * v + c02 * w) * scale
                by_g = (c01 * u + c11 * v + c12 * w) * scale
                by_b = (c02 * u + c12 * v + c22 * w) * scale
                maps[y, x, 4 * i], maps[y, x, 4 * i + 1], maps[y, x, 4 * i + 2] = by_r, by_g, by_b
                maps[y, x, 4 * i + 3] = mean - by_r * r - by_g * g - by_b * b
    return maps


@kernel(inline="always")
def _between(index: int, length: int, small_length: int) -> tuple[int, int, np.float32]:
    position = min(max((index + 0.5) * small_length / length - 0.5, 0), small_length - 1)
    low = int(position)
    return low, min(low + 1, small_length - 1), np.float32(position - low)


@kernel(fastmath=True)
def _apply(maps: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Interpolates as it goes: a 4K frame's maps would take 400 MB."""
    height, width, _ = frame.shape
    result = np.empty_like(frame)
    columns = [_between(x, width, maps.shape[1]) for x in range(width)]
    for y in range(height):
        top, bottom, down = _between(y, height, maps.shape[0])
        row = maps[top] + down * (maps[bottom] - maps[top])
        for x in range(width):
            left, right, across = columns[x]
            r, g, b = (
                np.float32(frame[y, x, 0]),
                np.float32(frame[y, x, 1]),
                np.float32(frame[y, x, 2]),
            )
            for i in range(3):
                k = 4 * i
                one = (
                    row[left, k] * r
                    + row[left, k + 1] * g
                    + row[left, k + 2] * b
                    + row[left, k + 3]
                )
                other = (
                    row[right, k] * r
                    + row[right, k + 1] * g
                    + row[right, k + 2] * b
                    + row[right, k + 3]
                )
                value = frame[y, x, i] + one + across * (other - one)
                result[y, x, i] = min(max(value + 0.5, 0), 255)
    return result
