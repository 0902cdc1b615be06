"""Labelled grids of pictures, for looking at results."""

from collections.abc import Sequence

import cv2
import numpy as np

from suve.images.sizes import Size, resize

GAP = 4
BACKGROUND = 24


def fit_width(image: np.ndarray, width: int) -> np.ndarray:
    height = max(1, round(image.shape[0] * width / image.shape[1]))
    return resize(image, Size(height, width))


def labelled(image: np.ndarray, text: str) -> np.ndarray:
    """The RGB uint8 image below a strip that holds `text`."""
    strip = np.full((20, image.shape[1], 3), BACKGROUND, np.uint8)
    cv2.putText(strip, text, (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.42, (240,) * 3, 1, cv2.LINE_AA)
    return np.vstack([strip, image])


def contact_sheet(rows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """RGB uint8 tiles of any sizes, row below row. Both sides are even, as video codecs need."""
    heights = [max(tile.shape[0] for tile in row) + GAP for row in rows]
    step = max(tile.shape[1] for row in rows for tile in row) + GAP
    height, width = sum(heights) + GAP, step * max(map(len, rows)) + GAP
    sheet = np.full((height + height % 2, width + width % 2, 3), BACKGROUND, np.uint8)
    for row, top in zip(rows, np.cumsum([GAP, *heights[:-1]]), strict=True):
        for column, tile in enumerate(row):
            left = GAP + column * step
            sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
    return sheet


def colour_depth(depth: np.ndarray, near: float, far: float) -> np.ndarray:
    """Depth as RGB, from red at `near` to blue at `far`."""
    nearness = np.clip((far - depth.astype(np.float32)) / max(far - near, 1e-6), 0, 1)
    coloured = cv2.applyColorMap((16 + nearness * 224).astype(np.uint8), cv2.COLORMAP_TURBO)
    return cv2.cvtColor(coloured, cv2.COLOR_BGR2RGB)
