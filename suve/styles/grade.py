"""A grade: one white balance and tone curve that make a video as lively as a cleaned photo.

An enhancer learns to restore whatever its targets look like. Rooms are dim and orange, and one
that is taught to restore those makes reefs brown.
"""

from collections.abc import Sequence

import cv2
import numpy as np

MOST_FRAMES, SAMPLED_ROWS = 8, 48
LEVELS = np.linspace(0, 1, 256)[:, None]
# The 0.5, 50 and 99.5 percentiles of cleaned underwater photos, which keep a little of the blue.
USUAL = np.array([[0.035, 0.03, 0.035], [0.41, 0.46, 0.46], [0.91, 0.92, 0.93]])
# How they vary: in all channels alike, and from red to blue. Targets that were all alike would
# teach an enhancer to force every picture to one grey.
BRIGHTNESS_SPREAD = np.array([[0.025], [0.09], [0.05]])
WARMTH_SPREAD = np.array([[0.005], [0.04], [0.015]]) * [1, -0.2, -0.8]
TINT_SPREAD = np.array([[0.003], [0.012], [0.008]])
LEAST_SPAN = 0.5  # A flatter channel is stretched as if it were this wide.
# Frames that were not sampled may use any level: a gentler slope would burn, a steeper one band.
GENTLEST, STEEPEST = 0.35, 2.8


def fit_grade(frames: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """A (256,3) uint8 table for a video, from a few of its RGB uint8 frames."""
    low, middle, high = _percentiles(frames)
    lack = (LEAST_SPAN - (high - low)).clip(0)
    low, high = low - lack * middle, high + lack * (1 - middle)
    brightness, warmth, *tint = random.standard_normal(5).clip(-2, 2)
    wanted = USUAL + brightness * BRIGHTNESS_SPREAD + warmth * WARMTH_SPREAD + tint * TINT_SPREAD
    black, grey, white = wanted.clip(0, 1)

    now, then = ((middle - low) / (high - low)).clip(0.05, 0.95), (grey - black) / (white - black)
    gamma = (np.log(then) / np.log(now)).clip(0.4, 2)
    curve = black + (white - black) * ((LEVELS - low) / (high - low)).clip(0, 1) ** gamma
    curve[0], curve[-1] = 0, 1
    slopes = 255 * np.diff(curve, axis=0)
    for _ in range(8):
        slopes = cv2.blur(slopes.clip(GENTLEST, STEEPEST), (1, 5))
        slopes /= slopes.mean(0)
    return np.rint(np.vstack([np.zeros(3), slopes.cumsum(0)])).astype(np.uint8)


def _percentiles(frames: Sequence[np.ndarray]) -> np.ndarray:
    chosen = np.unique(np.linspace(0, len(frames) - 1, MOST_FRAMES).round().astype(int))
    step = max(min(frames[0].shape[:2]) // SAMPLED_ROWS, 1)
    pixels = np.concatenate([frames[index][::step, ::step].reshape(-1, 3) for index in chosen])
    below = np.array([np.bincount(channel, minlength=256).cumsum() for channel in pixels.T])
    return (below < len(pixels) * np.array([0.005, 0.5, 0.995])[:, None, None]).sum(2) / 255
