"""Flips, quarter turns and crops that treat every image of an example alike."""

from collections.abc import Mapping

import numpy as np
import torch

from suve.images import Size

TURNS = 8
LEAST_SHOWN = 0.45  # of the longest side that a part can have


def turned(images: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight flips and quarter turns of (...,H,W,C); 0 is none. From 4, H and W swap."""
    images = images[..., :: -1 if turn & 1 else 1, :: -1 if turn & 2 else 1, :]
    return images.swapaxes(-3, -2) if turn & 4 else images


def random_crop(
    images: Mapping[str, np.ndarray], length: int, random: np.random.Generator
) -> dict[str, np.ndarray]:
    height, width = next(iter(images.values())).shape[:2]
    top, left = random.integers(height - length + 1), random.integers(width - length + 1)
    return {key: image[top : top + length, left : left + length] for key, image in images.items()}


def random_part(whole: Size, shape: Size, random: np.random.Generator) -> tuple[slice, ...]:
    """The rows and columns of a random part of a frame, with the proportions of `shape`."""
    scale = min(np.divide(whole, shape)) * random.uniform(LEAST_SHOWN, 1)
    sides = np.maximum(np.multiply(shape, scale).astype(int), 1)
    corner = random.integers(whole - sides + 1)
    return tuple(map(slice, corner, corner + sides))


def enough_for_parts(whole: Size, shape: Size) -> Size:
    """The size to which a frame can shrink before its smallest part is smaller than `shape`."""
    scale = min(max(np.divide(shape, whole)) / LEAST_SHOWN, 1)
    return Size(*(max(round(side * scale), 1) for side in whole))


def as_tensors(images: Mapping[str, np.ndarray], turn: int = 0) -> dict[str, torch.Tensor]:
    """Arrays (...,H,W,C) as tensors (...,C,H,W) of the same type."""
    return {
        key: torch.from_numpy(np.moveaxis(turned(image, turn), -1, -3).copy())
        for key, image in images.items()
    }
