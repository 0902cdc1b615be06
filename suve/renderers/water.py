"""Rendering by Eq. (1), pixel by pixel, through water that is fixed for the whole video."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from numba import njit

import gupdm_aug
from suve.images import Size
from suve.kernels import kernel
from suve.renderers import VideoRenderer
from suve.renderers.terms import WaterTerms, bend
from suve.styles.style import Style


def prepare_water(
    water_for: Callable[[Style], WaterTerms],
    device: str,
    styles: Sequence[Style],
    size: Size,
    _: Any,
) -> VideoRenderer:
    return renderer_of([water_for(style) for style in styles], size, device)


def renderer_of(waters: Sequence[WaterTerms], size: Size, device: str) -> VideoRenderer:
    parameters = [{"attenuation": w.attenuation, **w.parameters} for w in waters]
    if device != "cpu":
        from suve.renderers.water_torch import TensorWaters

        return VideoRenderer(TensorWaters(waters, size, device), parameters)
    return VideoRenderer(partial(_render, [_tables(w, size) for w in waters]), parameters)


def _tables(water: WaterTerms, size: Size) -> tuple[Any, ...]:
    """The terms in levels, with the curve for every level and the maps at full width."""
    light, ambient = (
        cv2.resize(grid.astype(np.float32), (size.width, len(grid))).reshape(len(grid), -1)
        for grid in (water.light, 255 * water.ambient)
    )
    tones = 255 * bend(np.linspace(0, 1, 256)[:, None], water.curve)
    overall = (water.attenuation, tones, water.mixing, 255 * water.lift, 255 * water.brightest)
    return *map(np.float32, overall), light, ambient


def _render(tables: list[tuple[Any, ...]], rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
    result = np.empty((len(tables), *rgb.shape), np.uint8)
    metres = np.arange(int(depth.max(initial=0)) + 1, dtype=np.float32) / 1000
    for variant, (attenuation, *rest) in zip(result, tables, strict=True):
        table = (np.exp(-attenuation[:, None] * metres), *rest)
        for out, frame, millimetres in zip(variant, rgb, depth, strict=True):
            rows = len(frame)
            _render_frame(frame.reshape(rows, -1), millimetres, *table, out.reshape(rows, -1))
    return result


_scatter = njit(gupdm_aug.scatter)


@kernel(fastmath=True)
def _render_frame(
    rgb: np.ndarray,
    depth: np.ndarray,
    transmission: np.ndarray,
    tones: np.ndarray,
    mixing: np.ndarray,
    lift: np.ndarray,
    brightest: np.float32,
    light: np.ndarray,
    ambient: np.ndarray,
    out: np.ndarray,
) -> None:
    """Images are (H, 3W) here, so that each step over a row compiles to vector instructions."""
    height, width = depth.shape
    mixed, passed = np.empty(3 * width, np.float32), np.empty(3 * width, np.float32)
    lifted = np.empty(3 * width, np.float32)
    for i in range(3 * width):
        lifted[i] = lift[i % 3]
    for row in range(height):
        clean, millimetres = rgb[row], depth[row]
        for x in range(width):
            for channel in range(3):
                passed[3 * x + channel] = transmission[channel, millimetres[x]]
        (rr, rg, rb), (gr, gg, gb), (br, bg, bb) = mixing
        for x in range(width):
            r, g, b = tones[clean[3 * x], 0], tones[clean[3 * x + 1], 1], tones[clean[3 * x + 2], 2]
            mixed[3 * x] = rr * r + rg * g + rb * b
            mixed[3 * x + 1] = gr * r + gg * g + gb * b
            mixed[3 * x + 2] = br * r + bg * g + bb * b
        place = max((row + 0.5) * len(light) / height - 0.5, 0)
        upper, lower = int(place), min(int(place) + 1, len(light) - 1)
        down = np.float32(place - upper)
        for i in range(3 * width):
            lit = light[upper, i] + down * (light[lower, i] - light[upper, i])
            water = ambient[upper, i] + down * (ambient[lower, i] - ambient[upper, i])
            scene = min(lit * (mixed[i] + lifted[i]), brightest)
            level = np.int32(_scatter(scene, passed[i], water) + np.float32(0.5))
            out[row, i] = min(max(level, np.int32(0)), np.int32(255))
