"""Undistorting a raw NYU frame and moving its depth into the colour camera, as the toolbox does."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from suve.kernels import kernel

HEIGHT, WIDTH = 480, 640


class Camera(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float
    k1: float
    k2: float
    k3: float
    p1: float
    p2: float


COLOUR = Camera(
    518.85790117450188, 519.46961112127485, 325.58244941119034, 253.73616633400465,
    0.20796615318809061, -0.58613825163911781, 0.49856986684705107,
    7.2231363135888329e-4, 1.0479627195765181e-3,
)  # fmt: skip
DEPTH = Camera(
    582.62448167737955, 582.69103270988637, 313.04475870804731, 238.44389626620386,
    -0.099897236553084481, 0.39065324602765344, -0.51031725053400578,
    1.9290592870229277e-3, -1.9422022475975055e-3,
)  # fmt: skip
ROTATION = np.linalg.inv(
    [
        [0.99997798940829263, 5.0518419386157446e-3, 4.3011152014118693e-3],
        [-5.0359919480810989e-3, 0.99998051861143999, -3.6879781309514218e-3],
        [-4.3196624923060242e-3, 3.6662365748484798e-3, 0.99998394948385538],
    ]
)
BASELINE = np.array([2.5031875059141302e-2, -2.9342312935846411e-4, 6.6238747008330102e-4])


def undistort_colour(rgb: np.ndarray) -> np.ndarray:
    """Undo the colour lens's distortion. What it did not see becomes white."""
    return _resample_colour(rgb, *_lens_lookup(COLOUR))


def register_depth(codes: np.ndarray) -> np.ndarray:
    """The Kinect's disparity codes as float32 metres in the colour camera, with 0 for a hole."""
    return _project(_undistorted_metres(codes, codes.max(), *_lens_lookup(DEPTH)))


@cache
def _lens_lookup(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """For each undistorted pixel, its row and column in the camera's own image."""
    x = (np.arange(WIDTH) - camera.cx) / camera.fx
    y = (np.arange(HEIGHT)[:, None] - camera.cy) / camera.fy
    s = x * x + y * y
    radial = 1 + s * (camera.k1 + s * (camera.k2 + s * camera.k3))
    across = x * radial + 2 * camera.p1 * x * y + camera.p2 * (s + 2 * x * x)
    down = y * radial + camera.p1 * (s + 2 * y * y) + 2 * camera.p2 * x * y
    return camera.fy * down + camera.cy, camera.fx * across + camera.cx


@njit
def _taps(row: float, column: float) -> tuple:
    """The four pixels round a point, as (row, column, bilinear weight)."""
    top, left = np.uint32(row), np.uint32(column)
    bottom, right = np.uint32(top + 1), np.uint32(left + 1)
    down, across = row - top, column - left
    return (
        (top, left, (1 - down) * (1 - across)),
        (top, right, (1 - down) * across),
        (bottom, left, down * (1 - across)),
        (bottom, right, down * across),
    )


@kernel()
def _resample_colour(rgb: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    result = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    for v in range(HEIGHT):
        for u in range(WIDTH):
            if 0 <= rows[v, u] < HEIGHT - 1 and 0 <= columns[v, u] < WIDTH - 1:
                taps = _taps(rows[v, u], columns[v, u])
                for channel in range(3):
                    value = 0.5
                    for row, column, weight in taps:
                        value += weight * rgb[row, column, channel]
                    result[v, u, channel] = value
    return result


@kernel(error_model="numpy")
def _undistorted_metres(
    codes: np.ndarray, bad_code: int, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The codes as undistorted metres. Every pixel looks inside the image, so none is checked."""
    noisy = np.zeros((HEIGHT, WIDTH), np.bool_)
    for v in range(HEIGHT):
        for u in range(WIDTH):
            for row, column, weight in _taps(rows[v, u], columns[v, u]):
                noisy[v, u] |= (weight > 0) & (codes[row, column] == bad_code)
    metres = np.zeros((HEIGHT, WIDTH))
    for v in range(HEIGHT):
        for u in range(WIDTH):
            total = weights = 0.0
            for row, column, weight in _taps(rows[v, u], columns[v, u]):
                # The toolbox reads this undistorted mask at distorted places; so must we.
                if not noisy[row, column]:
                    total += weight * codes[row, column]
                    weights += weight
            if not noisy[v, u] and weights > 0 and 600 <= total / weights < 1092.5:
                metres[v, u] = min(351.3 / (1092.5 - total / weights), 10.0)
    return metres


@njit
def _in_colour_camera(axis: int, x: float, y: float, z: float) -> float:
    return ROTATION[axis, 0] * x + ROTATION[axis, 1] * y + ROTATION[axis, 2] * z - BASELINE[axis]


@kernel(error_model="numpy")
def _project(metres: np.ndarray) -> np.ndarray:
    """Move depth to the colour camera: the nearest point wins. The calibration counts from 1."""
    result = np.zeros((HEIGHT, WIDTH), np.float32)
    for v in range(HEIGHT):
        for u in range(WIDTH):
            z = metres[v, u]
            if z == 0:
                continue
            x, y = (u + 1 - DEPTH.cx) * z / DEPTH.fx, (v + 1 - DEPTH.cy) * z / DEPTH.fy
            distance = _in_colour_camera(2, x, y, z)
            column = int(COLOUR.fx * _in_colour_camera(0, x, y, z) / distance + COLOUR.cx + 0.5) - 1
            row = int(COLOUR.fy * _in_colour_camera(1, x, y, z) / distance + COLOUR.cy + 0.5) - 1
            if min(row, column) >= 0 and row < HEIGHT - 1 and column < WIDTH - 1:
                held = result[row, column]
                result[row, column] = z if held == 0 else min(held, z)
    return result
