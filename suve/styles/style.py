"""A style: one underwater photo's light-field map, and the mean colour that the map discards."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np

from suve.images import Size, resize

PHOTO_SIZE = Size(256, 256)
FIELD_SIDE = 77
BLUR_SIGMAS = (15, 60, 90)
SHADING_SIDE = 16


@dataclass(frozen=True, eq=False)
class Style:
    """`light_field` is (77,77,3) uint8; `mean_colour` is RGB in 0..1.

    `seed` decides whatever a renderer draws because the two leave it open. A condition's style
    also has its `water`, as the terms of Eq. (1).
    """

    name: str
    light_field: np.ndarray
    mean_colour: np.ndarray
    seed: int = 0
    water: Any = None

    @classmethod
    def from_photo(cls, photo: np.ndarray, name: str = "photo") -> "Style":
        photo = resize(photo, PHOTO_SIZE)
        mean_colour = np.array(cv2.mean(photo)[:3], np.float32) / 255
        return cls(name, light_field(cv2.resize(photo, None, fx=0.3, fy=0.3)), mean_colour)

    def light_field_at(self, size: Size) -> np.ndarray:
        return cv2.resize(self.light_field, size[::-1])

    @cached_property
    def coarse_field(self) -> np.ndarray:
        """The map as (16,16,3) floats in 0..1. Averaging removes its 8-bit steps."""
        return resize(self.light_field.astype(np.float32) / 255, Size(SHADING_SIDE, SHADING_SIDE))

    def stretch(self) -> float:
        """The range of log brightness that the map was stretched from.

        The map is a scaled log of the blurred photo, so the gaps between its channels, against
        those between the logs of the mean colour's, give the scale back.
        """
        in_map = self.coarse_field.mean((0, 1))
        in_photo = np.log(self.mean_colour + 1 / 255)
        in_map, in_photo = in_map - in_map.mean(), in_photo - in_photo.mean()
        doubt, usual = 0.003, 0.4  # a grey photo's channels have no gaps to go by
        return float(np.clip((in_map @ in_photo + doubt * usual) / (in_map @ in_map + doubt), 0, 5))

    def log_shading(self) -> np.ndarray:
        """(16,16,3): the log of how much brighter than its mean the photo is at each place."""
        field = self.coarse_field
        return self.stretch() * (field - field.mean((0, 1)))


def light_field(small_photo: np.ndarray) -> np.ndarray:
    """UWNR's map of a 77x77 photo: the mean log of three blurs, stretched to 0..255."""
    planes = small_photo.transpose(2, 0, 1).astype(np.float64)
    blurs = [np.floor(blur @ planes @ blur.T + 0.5) for blur in blur_matrices()]
    logs = np.log10(np.maximum(blurs, 1)).mean(axis=0)
    stretched = (logs - logs.min()) / (np.ptp(logs) + 1e-4)
    return np.ascontiguousarray((255 * stretched).astype(np.uint8).transpose(1, 2, 0))


@cache
def blur_matrices() -> tuple[np.ndarray, ...]:
    """OpenCV's 8-bit Gaussian blurs as matrices: the same result, many times sooner.

    Its kernels are whole 256ths, which for blurs this wide is far from the true Gaussian.
    """
    matrices = []
    for sigma in BLUR_SIGMAS:
        radius = 3 * sigma
        rising = cv2.getGaussianKernel(2 * radius + 1, sigma).ravel()[:radius]
        half = np.diff(np.rint(256 * np.cumsum(rising)), prepend=0)
        kernel = np.r_[half, 256 - 2 * half.sum(), half[::-1]] / 256
        matrices.append(cv2.sepFilter2D(np.eye(FIELD_SIDE), -1, np.ones(1), kernel))
    return tuple(matrices)
