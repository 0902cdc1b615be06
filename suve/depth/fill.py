"""Filling depth holes with a cross-bilateral filter, from coarse to fine.

The measured depth is halved until no hole is left. On the way back up, each level's holes take
the coarser level's depth and are then averaged, over and over, with their eight neighbours.
A neighbour counts less the more it differs in colour or depth, so depth spreads far within a
surface and hardly at all across its edge.
"""

import cv2
import numpy as np
from numba import njit

from suve.errors import SuveError
from suve.kernels import kernel

# Passes at full, half and quarter size, and at all coarser levels, where they cost little.
PASSES = (1, 3, 12, 24)
# A neighbour's weight falls to 1/8 at this sum of its differences in red, green and blue,
COLOUR_SCALE = np.float32(6)
# and to 1/2 at this relative difference in depth.
DEPTH_SCALE = np.float32(0.06)
STRAIGHT, DIAGONAL = np.float32(1), np.float32(0.5)


def fill_holes(rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Float32 `depth` (H,W), with 0 for a hole, filled along the edges of uint8 `rgb`."""
    if not depth.any():
        raise SuveError("the frame has no depth reading at all")
    return _fill(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), np.ascontiguousarray(depth), 0)


def _fill(colour: np.ndarray, measured: np.ndarray, level: int) -> np.ndarray:
    if measured.min() > 0:
        return measured
    coarse_measured = _halve(measured)
    coarse_colour = cv2.resize(colour, coarse_measured.shape[::-1], interpolation=cv2.INTER_AREA)
    coarse = _fill(coarse_colour, coarse_measured, level + 1)

    def enlarged(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, measured.shape[::-1], interpolation=cv2.INTER_NEAREST)

    guide = _packed(colour)
    depth = _filter(enlarged(coarse), _packed(enlarged(coarse_colour)), guide, measured)
    for _ in range(PASSES[min(level, len(PASSES) - 1)]):
        depth = _filter(depth, guide, guide, measured)
    return depth


def _packed(rgba: np.ndarray) -> np.ndarray:
    """One int32 a pixel, which lets the filter's rows compile to vector instructions."""
    return rgba.view(np.int32).reshape(rgba.shape[:2])


@kernel(error_model="numpy")
def _halve(depth: np.ndarray) -> np.ndarray:
    """The mean of the measured pixels in each 2x2 block; 0 where there is none."""
    height, width = depth.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    for row in range(half.shape[0]):
        upper, lower = depth[2 * row], depth[min(2 * row + 1, height - 1)]
        for column in range(half.shape[1]):
            left, right = 2 * column, min(2 * column + 1, width - 1)
            a, b, c, d = upper[left], upper[right], lower[left], lower[right]
            half[row, column] = (a + b + c + d) / max(1, (a > 0) + (b > 0) + (c > 0) + (d > 0))
    return half


@njit(inline="always")
def _channel_gap(first: int, second: int, shift: int) -> np.float32:
    return abs(
        np.float32(np.int32(first >> shift & 255)) - np.float32(np.int32(second >> shift & 255))
    )


@njit(inline="always")
def _add(sums: tuple, centre: tuple, depth: float, colour: int, closeness: np.float32) -> tuple:
    own_depth, own_colour = centre
    gap = (
        COLOUR_SCALE
        + _channel_gap(colour, own_colour, 0)
        + _channel_gap(colour, own_colour, 8)
        + _channel_gap(colour, own_colour, 16)
    )
    weight = closeness / (gap * gap * gap * (DEPTH_SCALE + abs(depth / own_depth - np.float32(1))))
    return sums[0] + weight * depth, sums[1] + weight


@njit(inline="always")
def _average(depths: tuple, colours: tuple, colour: int, left: int, here: int, right: int) -> float:
    """The weighted mean of a pixel's eight neighbours, given the three rows that they lie in."""
    centre = (depths[1][here], colour)
    sums = (np.float32(0), np.float32(0))
    sums = _add(sums, centre, depths[0][left], colours[0][left], DIAGONAL)
    sums = _add(sums, centre, depths[0][here], colours[0][here], STRAIGHT)
    sums = _add(sums, centre, depths[0][right], colours[0][right], DIAGONAL)
    sums = _add(sums, centre, depths[1][left], colours[1][left], STRAIGHT)
    sums = _add(sums, centre, depths[1][right], colours[1][right], STRAIGHT)
    sums = _add(sums, centre, depths[2][left], colours[2][left], DIAGONAL)
    sums = _add(sums, centre, depths[2][here], colours[2][here], STRAIGHT)
    sums = _add(sums, centre, depths[2][right], colours[2][right], DIAGONAL)
    return sums[0] / sums[1]


@kernel(fastmath=True, error_model="numpy")
def _filter(
    depth: np.ndarray, depth_colour: np.ndarray, colour: np.ndarray, measured: np.ndarray
) -> np.ndarray:
    """One pass. `depth_colour` is the colour that each of `depth`'s values belongs to."""
    height, width = depth.shape
    result = np.empty_like(depth)
    for row in range(height):
        above, below = max(row - 1, 0), min(row + 1, height - 1)
        depths = depth[above], depth[row], depth[below]
        colours = depth_colour[above], depth_colour[row], depth_colour[below]
        own, known, out = colour[row], measured[row], result[row]
        # Averaging every pixel and keeping the holes' is faster than branching round the rest.
        for left in range(width - 2):
            mean = _average(depths, colours, own[left + 1], left, left + 1, left + 2)
            out[left + 1] = known[left + 1] if known[left + 1] > 0 else mean
        for end in (0, width - 1):
            mean = _average(
                depths, colours, own[end], max(end - 1, 0), end, min(end + 1, width - 1)
            )
            out[end] = known[end] if known[end] > 0 else mean
    return result
