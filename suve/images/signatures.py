"""Recognising a picture again after it was re-encoded, resized or slightly shifted.

A signature is the picture's coarse pattern of light and dark: its lowest cosine waves, scaled so
that all count alike. Datasets and checkpoints store them, so never change how one is made.
"""

from collections.abc import Iterator

import cv2
import numpy as np

SIDE, WAVES = 64, 12
LENGTH = WAVES * WAVES
FULL_NORM = 127
# Resized JPEG copies correlate by over 0.93, and real pictures of different rooms by under 0.5.
LEAST_CORRELATION = 0.75
LEAST_DETAIL = 0.5
BLOCK = 2048

_WEIGHTS = np.hypot(*np.mgrid[:WAVES, :WAVES]).astype(np.float32) / SIDE


def signature(rgb: np.ndarray) -> np.ndarray:
    """The `LENGTH` int8 values that stand for an RGB uint8 picture of any size."""
    sampled = cv2.resize(rgb, (4 * SIDE, 4 * SIDE), interpolation=cv2.INTER_LINEAR)
    grey = cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    waves = (cv2.dct(small)[:WAVES, :WAVES] * _WEIGHTS).ravel()
    if (detail := np.linalg.norm(waves)) < LEAST_DETAIL:
        return np.zeros(LENGTH, np.int8)
    # Blank walls and lone edges look alike everywhere. Their signatures are shorter, so that they
    # match only their exact copies, or nothing.
    waves_in_use = 1 / np.sum((waves / detail) ** 4)
    norm = FULL_NORM * np.interp(waves_in_use, (2, 4, 16), (0, 0.88, 1))
    return np.rint(waves * (norm / detail)).astype(np.int8)


def find_matches(these: np.ndarray, those: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The places in two stacks of signatures that show the same picture, a block at a time."""
    for top in range(0, len(these), BLOCK):
        block = these[top : top + BLOCK].astype(np.float32)
        for left in range(0, len(those), BLOCK):
            products = block @ those[left : left + BLOCK].astype(np.float32).T
            places = np.flatnonzero(products >= LEAST_CORRELATION * FULL_NORM**2)
            if len(places):
                rows, columns = np.divmod(places, products.shape[1])
                yield top + rows, left + columns


def any_match(these: np.ndarray, those: np.ndarray) -> bool:
    return next(find_matches(these, those), None) is not None


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    return float(one.astype(np.float32) @ other) / FULL_NORM**2
