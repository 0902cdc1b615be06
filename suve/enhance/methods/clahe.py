"""Contrast-limited adaptive histogram equalisation of the lightness."""

from collections.abc import Iterable, Iterator
from functools import partial

import cv2
import numpy as np

from suve.enhance.methods import Method
from suve.enhance.smoothing import with_smoothed
from suve.errors import SuveError
from suve.images import Size, resize_nearest
from suve.settings import Positive, Schema

TILES, SAMPLES = 8, 48  # down and across the frame, and each tile


class Settings(Schema, frozen=True):
    clip_limit: Positive = 2
    """How many times the even share a level may have of a tile."""


def _curves(clip_limit: float, lab: np.ndarray) -> np.ndarray:
    """Each tile's new lightness for each old one, as (256, TILES, TILES)."""
    grid = resize_nearest(lab, Size(TILES * SAMPLES, TILES * SAMPLES))[..., 0].astype(int)
    tile = np.arange(len(grid)) // SAMPLES
    bins = (grid * TILES + tile[:, None]) * TILES + tile
    counts = np.bincount(bins.ravel(), minlength=256 * TILES**2).reshape(256, TILES, TILES)
    shares = np.minimum(counts / SAMPLES**2, clip_limit / 256)
    return 255 * (shares + (1 - shares.sum(0)) / 256).cumsum(0, dtype=np.float32)


def _enhance(frames: Iterable[np.ndarray], clip_limit: float) -> Iterator[np.ndarray]:
    """OpenCV's own CLAHE hides its curves, so they could not be smoothed over time."""
    labs = (cv2.cvtColor(frame, cv2.COLOR_RGB2Lab) for frame in frames)
    for lab, curves in with_smoothed(partial(_curves, clip_limit), labs):
        if max(lab.shape) >= 2**15 - 1:
            raise SuveError("clahe takes pictures of up to 32,766 pixels a side")
        down, across = (
            (np.arange(n, dtype=np.float32) * TILES / n - 0.5).clip(0, TILES - 1)
            for n in Size.of(lab)
        )
        rows = lab[..., 0] * np.float32(TILES) + down[:, None]
        columns = np.tile(across, (len(lab), 1))
        lightness = cv2.remap(curves.reshape(-1, TILES), columns, rows, cv2.INTER_LINEAR)
        lab[..., 0] = cv2.convertScaleAbs(lightness)
        yield cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)


PART = Method(enhance=_enhance, settings=Settings, credits={"Zuiderveld 1994": "The method."})
