"""Moving a depth map's ragged edges onto the colour frame's, for rendering water."""

import cv2
import numpy as np

from suve.kernels import kernel

CELLS = 115  # along the frame's shorter side
REACH = 2  # cells each way
# Softening starts where neighbouring cells' depths differ by this share, and is full at twice that.
LEAST_STEP = 0.06
# A cell's weight falls to a quarter at this distance in red, green and blue.
COLOUR_SCALE = 20


def soften_edges(millimetres: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """Uint16 depth in which each pixel near an edge is the mean of nearby cells of its colour."""
    height, width = millimetres.shape
    side = max(round(min(height, width) / CELLS), 1)
    depth, colour = (
        cv2.copyMakeBorder(image, 0, -height % side, 0, -width % side, cv2.BORDER_REPLICATE)
        for image in (millimetres, colour)
    )
    cell_depth, cell_colour = _cells(depth, side), _cells(colour, side)
    steps = cv2.morphologyEx(cell_depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    strength = (steps / (LEAST_STEP * cell_depth + 1) - 1).clip(0, 1)
    offsets = (np.arange(side) + 0.5) / side - 0.5 - np.arange(-REACH, REACH + 1)[:, None]
    bell = np.cos(offsets * np.pi / (2 * REACH + 1)).astype(np.float32)
    _soften(depth, colour, cell_depth, cell_colour, strength, np.kron(bell, bell))
    return np.ascontiguousarray(depth[:height, :width])


def _cells(image: np.ndarray, side: int) -> np.ndarray:
    """The mean of each cell's middle, which a neighbouring surface seldom reaches."""
    return cv2.resize(image, (image.shape[1] // side, image.shape[0] // side)).astype(np.float32)


@kernel(fastmath=True, error_model="numpy")
def _soften(
    depth: np.ndarray,
    colour: np.ndarray,
    cell_depth: np.ndarray,
    cell_colour: np.ndarray,
    strength: np.ndarray,
    closeness: np.ndarray,
) -> None:
    """Change `depth`. `closeness` has a row for each cell in reach, a column for each pixel."""
    (rows, columns), count = strength.shape, closeness.shape[1]
    side, span = len(depth) // rows, 2 * REACH + 1
    own, sums = np.empty((3, count), np.float32), np.empty((2, count), np.float32)
    for row in range(rows):
        for column in range(columns):
            if strength[row, column] == 0:
                continue
            top, left = np.uint32(row * side), np.uint32(column * side)
            for i in range(side):
                for j in range(side):
                    at = np.uint32(i * side + j)
                    sums[0, at] = sums[1, at] = 0
                    for channel in range(3):
                        own[channel, at] = colour[np.uint32(top + i), np.uint32(left + j), channel]
            for i in range(span):
                for j in range(span):
                    y = np.uint32(min(max(row + i - REACH, 0), rows - 1))
                    x = np.uint32(min(max(column + j - REACH, 0), columns - 1))
                    red, green, blue = cell_colour[y, x]
                    value = cell_depth[y, x]
                    for k in range(count):
                        r, g, b = own[0, k] - red, own[1, k] - green, own[2, k] - blue
                        gap = np.float32(COLOUR_SCALE**2) + r * r + g * g + b * b
                        weight = closeness[i * span + j, k] / (gap * gap)
                        sums[0, k] += weight * value
                        sums[1, k] += weight
            for i in range(side):
                for j in range(side):
                    y, x, at = np.uint32(top + i), np.uint32(left + j), np.uint32(i * side + j)
                    change = sums[0, at] / sums[1, at] - depth[y, x]
                    depth[y, x] += strength[row, column] * change + 0.5
