"""Making many varied examples from a few pairs."""

from collections.abc import Sequence

import numpy as np

from suve.enhance.methods.realtime import thumbnail_of
from suve.enhance.methods.realtime.model import THUMBNAIL, quantiles_of

ImagePair = tuple[np.ndarray, np.ndarray]  # underwater and clean
STRIDE = 6  # Each pixel is enhanced alone, so every sixth of the thumbnail stands for the photo.
CLOSE_UPS = 0.05  # the share of crops that are small, as of empty water
# The shares of examples that are jittered, put in another pair's water, partly cleaned and clean.
ALTERED = np.cumsum([0.2, 0.2, 0.05, 0.05])
CAPTIONED = 0.1


def _water_basis(clean: np.ndarray) -> np.ndarray:
    """Cubic in each channel, with a smooth gain and offset across the thumbnail."""
    colour = clean.reshape(-1, 3) / np.float32(255)
    y, x = np.indices((THUMBNAIL, THUMBNAIL), np.float32).reshape(2, -1, 1) * (2 / THUMBNAIL) - 1
    place = np.hstack([x, y, x * x, y * y, x * y])
    powers = [colour, colour * colour, colour * colour * colour, np.ones_like(x)]
    return np.hstack([*powers, place, place * colour.mean(1, keepdims=True)])


def fit_water(pair: ImagePair) -> np.ndarray:
    underwater, clean = map(thumbnail_of, pair)
    basis = _water_basis(clean).astype(float)
    fit = np.linalg.solve(basis.T @ basis + np.eye(20), basis.T @ underwater.reshape(-1, 3))
    return fit.astype(np.float32)


def _crop(pair: ImagePair, random: np.random.Generator) -> ImagePair:
    """Mostly mild: a reference was made for the whole photo."""
    size = np.array(pair[0].shape[:2])
    kind = random.random()
    least, most = (0.1, 0.35) if kind < CLOSE_UPS else (0.45, 1) if kind > 0.8 else (0.8, 1)
    kept = np.ceil(size * random.uniform(least, most, 2)).astype(int)
    (top, left), flip = random.integers(size - kept + 1), random.choice([1, -1])
    underwater, clean = (thumbnail_of(x[top : top + kept[0], left : left + kept[1]]) for x in pair)
    return underwater[:, ::flip], clean[:, ::flip]


def _jitter(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    gamma = np.exp(random.normal(0, 0.1) + random.normal(0, 0.06, 3))
    gain = np.exp(random.normal(-0.05, 0.12) + random.normal(0, 0.1, 3))
    veil = np.maximum(1 - gain, 0) * random.random() * image.mean((0, 1))
    return 255 * gain * (image / 255) ** gamma + veil


def _caption(pair: ImagePair, random: np.random.Generator) -> ImagePair:
    """White specks in both pictures, like a timestamp: they must not pass for a clear scene."""
    covered = random.random((THUMBNAIL, THUMBNAIL, 1)) < random.uniform(0.001, 0.025)
    opacity, white = (
        covered * random.uniform(0, 3, covered.shape).clip(0, 1),
        random.uniform(225, 270),
    )
    underwater, clean = (x + opacity * (white - x) for x in pair)
    return underwater, clean


def draw_example(
    pair: ImagePair, waters: Sequence[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """One example: quantiles (5,QUANTILES), and pixels (3,P) underwater and clean."""
    underwater, clean = _crop(pair, random)
    match np.searchsorted(ALTERED, random.random()):
        case 0:
            underwater = _jitter(underwater, random)
        case 1:
            water = waters[int(random.integers(len(waters)))]
            underwater = (_water_basis(clean) @ water).reshape(clean.shape)
        case 2:
            underwater = underwater + random.uniform(0, 0.8) * (clean.astype(float) - underwater)
        case 3:
            underwater = clean
    if random.random() < CAPTIONED:
        underwater, clean = _caption((underwater, clean), random)
    underwater, clean = (
        x.astype(np.float32).clip(0, 255).round() / 255 for x in (underwater, clean)
    )
    top, left = random.integers(STRIDE, size=2)
    pixels = (x[top::STRIDE, left::STRIDE].reshape(-1, 3).T.copy() for x in (underwater, clean))
    return quantiles_of(np, underwater), *pixels
