"""Following a clip: each frame's transform, smoothed so that it neither flickers nor lags."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from suve.enhance.methods.realtime.model import (
    PIECES_OF_A_PRODUCT,
    THUMBNAIL,
    colour_terms,
    features_of,
    member_outputs,
    quantiles_of,
)

# A line of the thumbnail whose mean is below this is a bar. No mean equals it.
BLACK = 4.002 / 255
# Of the widest channel. A frame is left alone below the first, and fully enhanced above the second.
BLANK_SPANS = 0.04, 0.2
LEVELS = np.arange(256, dtype=np.float32) / 255
CELLS = 8  # along a side of the grid that changes of scene are judged on
# Curves, matrix, the cells that they suit, the last frame's cells, recent motion, and "has begun".
STATE_SHAPES = ((3, 256), (3, 3), (3, CELLS**2), (3, CELLS**2), (1,), (1,))
STATE_SIZE = sum(int(np.prod(shape)) for shape in STATE_SHAPES)
# The share of the way to a frame's own transform that is gone in one frame.
STILL_RATE, MOVING_RATE, RELIT_RATE = 0.0005, 0.006, 0.4


def without_bars(xp: ModuleType, thumbnail: Any) -> Any:
    """Black rows and columns give way to the others: a letterbox says nothing about the water."""
    wanted = np.arange(1, 2 * THUMBNAIL, 2, dtype=np.float32)[:, None]
    up_to = np.tri(THUMBNAIL, dtype=np.float32)

    def picker(means: Any) -> Any:
        lit = xp.ceil(means - BLACK).clip(0, 1)
        # These are whole numbers, and so exact.
        beyond = 2 * THUMBNAIL * (up_to @ lit) - wanted * (up_to[-1:] @ lit)
        return beyond.clip(0, 1) - (beyond - 2 * THUMBNAIL * lit).clip(0, 1)

    rows = thumbnail.reshape(THUMBNAIL, -1)
    columns = picker(rows.mean(0).reshape(THUMBNAIL, 3).mean(1))
    lines = picker(rows.mean(1)).reshape(PIECES_OF_A_PRODUCT, -1, THUMBNAIL)
    return columns @ (lines @ rows).reshape(THUMBNAIL, THUMBNAIL, 3)


def step(
    xp: ModuleType, weights: Mapping[str, Any], thumbnail: Any, state: Any
) -> tuple[Any, Any, Any]:
    """A frame's curves (3,256) and matrix (3,3), in levels, and the next state.

    A pixel becomes matrix @ (its three values on the curves) + 127.5.
    """
    ends = np.cumsum([0, *map(np.prod, STATE_SHAPES)]).tolist()
    curves, matrix, suited, last, motion, begun = (
        state[start:end].reshape(*shape)
        for start, end, shape in zip(ends, ends[1:], STATE_SHAPES, strict=False)
    )
    thumbnail = without_bars(xp, thumbnail)
    quantiles = quantiles_of(xp, thumbnail)[None]
    outputs = member_outputs(xp, weights, features_of(xp, quantiles)[None]).mean(0)
    new_curves, new_matrix = colour_terms(xp, outputs, quantiles, LEVELS)
    # A blank frame, such as a fade or empty water, has nothing to reveal but its codec's steps.
    detail = _ramp(xp.sort(quantiles[0, :3, -2] - quantiles[0, :3, 1])[-1:], *BLANK_SPANS)
    new_curves = detail * new_curves[0] + (1 - detail) * (LEVELS - 0.5)
    new_matrix = detail * new_matrix[0] + (1 - detail) * np.eye(3, dtype=np.float32)

    # Ranks over the cells ignore whatever happens in one corner.
    rows = thumbnail.reshape(CELLS, THUMBNAIL // CELLS, -1).mean(1)
    cells = 255 * rows.reshape(CELLS**2, -1, 3).mean(1).T
    jump = _median(xp, xp.abs(cells - last).mean(0)[None])
    moved = _median(xp, xp.abs(cells - suited).mean(0)[None])
    shifts = xp.sort(cells - suited)  # New light moves most cells one way, which a pan does not.
    fifth = CELLS**2 // 5
    relit = xp.maximum(shifts[:, fifth], 0 - shifts[:, -1 - fifth]).clip(0, 255).mean(0)
    cut = _ramp(jump / (motion + 1), 2.5, 4)
    rate = STILL_RATE + MOVING_RATE * _ramp(moved, 1.5, 8) + RELIT_RATE * _ramp(relit, 1, 10)
    rate = xp.maximum(xp.maximum(rate, cut), 1 - begun)

    curves = curves + rate * (new_curves - curves)
    matrix = matrix + rate * (new_matrix - matrix)
    suited = suited + rate * (cells - suited)
    motion = begun * (motion + 0.2 * (jump - motion))
    parts = (curves, matrix, suited, cells, motion, begun * 0 + 1)
    return 255 * curves, matrix, xp.concatenate([part.reshape(-1) for part in parts], 0)


def _median(xp: ModuleType, rows: Any) -> Any:
    return xp.sort(rows)[:, CELLS**2 // 2]


def _ramp(x: Any, start: float, end: float) -> Any:
    return ((x - start) / (end - start)).clip(0, 1)
