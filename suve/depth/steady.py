"""Steady depth: a frame's holes keep the depth that the same surface had a moment ago.

Optical flow on small copies says where each pixel was. The depth found there is corrected for the
camera's motion and blended into the fill, unless the place looks different now.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from suve.images import Size, resize, resize_nearest
from suve.kernels import kernel
from suve.stages import Frame, Stage, each

# Of the small copies. OpenCV's flow cannot take shorter sides.
LONGEST_SIDE, SHORTEST_SIDE = 124, 32
LONGEST_GAP = 1.0  # seconds
# The past counts fully up to the first difference in grey levels, and not at all from the second.
ALIKE, UNLIKE = 24, 44
# Nor where most measured neighbours differ from it by this share. If most of all do, it is a cut.
FAR_OFF, NEIGHBOURHOOD = 0.04, (7, 7)
# So it is if most grey levels differ by this share of the frame's contrast.
CUT = 0.15
# The share of the way to the new fill that a hole goes in a frame, and the largest such step.
FOLLOW, LARGEST_STEP = np.float32(0.2), np.float32(0.04)


class Small(NamedTuple):
    """A frame at the flow's size. `depth` is 0 where it was not measured."""

    time: float
    grey: np.ndarray
    depth: np.ndarray


class Link(NamedTuple):
    """How a frame follows from the one before, at the small size.

    `flow` (h,w,2) leads to where each pixel was, and `trust` (h,w) is 1 where that is credible.
    Depth `z` there has become `z * gain + shift`.
    """

    flow: np.ndarray
    trust: np.ndarray
    gain: np.ndarray
    shift: np.float32


def steady_stages() -> list[Stage]:
    """The stages that steady the filled depth of one clip."""
    last = np.empty((0, 0), np.float32)

    def carry(frame: Frame) -> Frame:
        nonlocal last
        if frame.link:
            frame.depth = _carry(frame.depth, frame.measured, last, *frame.link)
        last = frame.depth
        return frame

    return [*link_stages(), each(carry, in_order=True)]


def link_stages() -> list[Stage]:
    """The stages that set `link`, except after a cut or a gap. A second set finds its work done."""
    last: Small | None = None

    def hand_on(frame: Frame) -> Frame:
        nonlocal last
        if last and abs(frame.time - last.time) <= LONGEST_GAP:
            frame.small_before = last
        last = frame.small
        return frame

    return [each(_shrink), each(hand_on, in_order=True), each(_link)]


def _shrink(frame: Frame) -> Frame:
    if frame.small is None:
        scale = min(LONGEST_SIDE / max(frame.depth.shape), 1)
        size = Size(*(max(round(side * scale), SHORTEST_SIDE) for side in frame.depth.shape))
        grey = resize(cv2.cvtColor(frame.colour, cv2.COLOR_RGB2GRAY), size)
        depth = resize_nearest(frame.depth, size) * resize_nearest(frame.measured, size)
        frame.small = Small(frame.time, grey, depth)
    return frame


def _link(frame: Frame) -> Frame:
    now, before = frame.small, frame.small_before
    if frame.link or not before:
        return frame
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    finder.setGradientDescentIterations(6)
    flow = finder.calc(now.grey, before.grey, None)  # type: ignore[call-overload]
    places = flow + _grid(*now.grey.shape)
    old = cv2.remap(before.depth, places, None, cv2.INTER_NEAREST)
    twice = (now.depth > 0) & (old > 0)
    gain, shift = _fit_advance(now.depth, old, twice)
    miss = np.divide(now.depth - shift, old * gain, out=np.ones_like(old), where=twice) - 1
    far_off = abs(miss) > FAR_OFF
    if np.count_nonzero(far_off) >= np.count_nonzero(twice) / 2:
        return frame
    # On blank surfaces the flow slips, which the measured neighbours show.
    slip, wrong, seen = (
        cv2.blur(image.astype(np.float32), NEIGHBOURHOOD)
        for image in (miss * ~far_off, far_off, twice)
    )
    gain *= 1 + slip / (seen - wrong + 0.02)
    old_grey = cv2.remap(before.grey, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    change = now.grey.astype(np.float32) - old_grey
    change -= np.median(change[::4, ::4])  # of the exposure
    if np.median(abs(change[::4, ::4])) > CUT * (now.grey[::2, ::2].std() + 10):
        return frame
    alike = (UNLIKE - cv2.blur(abs(change), (3, 3))) / (UNLIKE - ALIKE)
    trust = np.minimum(alike, 2 - 3 * wrong / (seen + 0.05)).clip(0, 1)
    frame.link = Link(flow, trust, gain, shift)
    return frame


@lru_cache(maxsize=8)
def _grid(height: int, width: int) -> np.ndarray:
    return np.dstack([*np.indices((height, width), np.float32)[::-1]])


def _fit_advance(
    depth: np.ndarray, old: np.ndarray, twice: np.ndarray
) -> tuple[np.ndarray, np.float32]:
    """The gain, linear in x and y, and the shift by which a rigid motion changes the depth."""
    grid = _grid(*depth.shape) / max(depth.shape)
    some = np.s_[1::4, 1::4]
    place, new, was = (image[some][twice[some]].astype(float) for image in (grid, depth, old))
    terms, growth = np.array([np.ones_like(was), *place.T, 1 / was]), new / was - 1
    miss = growth
    for tolerance in (0.1, 0.03, 0.015):
        weighted = terms / (1 + (miss / tolerance) ** 2) ** 2
        fit = np.linalg.solve(weighted @ terms.T + 0.01 * np.eye(4), weighted @ growth)
        miss = growth - fit @ terms
    middle, across, down, shift = fit.astype(np.float32)
    return 1 + middle + across * grid[..., 0] + down * grid[..., 1], shift


@njit(inline="always")
def _mix(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return first + share * (second - first)


@kernel(fastmath=True, error_model="numpy")
def _carry(
    depth: np.ndarray,
    measured: np.ndarray,
    last: np.ndarray,
    flow: np.ndarray,
    trust: np.ndarray,
    gain: np.ndarray,
    shift: np.float32,
) -> np.ndarray:
    """`depth`, with `last` carried into its holes."""
    (height, width), (rows, columns) = depth.shape, trust.shape
    tall, wide = np.float32(height / rows), np.float32(width / columns)
    places = np.clip((np.arange(width) + 0.5) / wide - 0.5, 0, columns - 1.001)
    lefts, shares = places.astype(np.uint32), (places % 1).astype(np.float32)
    result, line = depth.copy(), np.empty((columns, 4), np.float32)
    for row in range(height):
        place = min(max((row + 0.5) * rows / height - 0.5, 0.0), rows - 1.001)
        top, share = int(place), np.float32(place % 1)
        for at in range(columns):
            line[at, 0] = wide * _mix(flow[top, at, 0], flow[top + 1, at, 0], share)
            line[at, 1] = tall * _mix(flow[top, at, 1], flow[top + 1, at, 1], share)
            line[at, 2] = _mix(gain[top, at], gain[top + 1, at], share)
            line[at, 3] = _mix(trust[top, at], trust[top + 1, at], share)
        for column in range(width):
            if measured[row, column]:
                continue
            left, right, share = lefts[column], lefts[column] + np.uint32(1), shares[column]
            x = np.float32(column + 0.5) + _mix(line[left, 0], line[right, 0], share)
            y = np.float32(row + 0.5) + _mix(line[left, 1], line[right, 1], share)
            if not (0 <= x < width and 0 <= y < height):
                continue
            old = last[np.uint32(y), np.uint32(x)] * _mix(line[left, 2], line[right, 2], share)
            old += shift
            if old > 0:
                new, limit = depth[row, column], LARGEST_STEP * old
                steady = old + min(max(FOLLOW * (new - old), -limit), limit)
                result[row, column] = _mix(new, steady, _mix(line[left, 3], line[right, 3], share))
    return result
