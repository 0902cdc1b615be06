"""Blur and glow that widen with distance, while near edges stay sharp."""

import numpy as np

from suve.effects import WATER, Amount, Change, Effect
from suve.effects.shot import Shot, relight
from suve.effects.view import resized
from suve.kernels import kernel
from suve.settings import Schema

WIDEST_BLUR, GLOW_WIDTH = 0.0068, 0.035  # radians


class Settings(Schema, frozen=True):
    blur: Amount = 1.0
    """The blur's width, in milliradians for each metre of water."""
    glow: Amount = 0.1
    """The share of light, per metre, that is spread into a wide halo."""


def start(blur: float, glow: float) -> Change:
    def scatter(shot: Shot) -> None:
        view = shot.view
        widths = np.minimum(view.depth * (blur / 1000 * view.focal), WIDEST_BLUR * view.focal)
        shot.image = _blurred(shot.image, view.depth, widths)
        if glow:
            widths = np.full(view.grid, GLOW_WIDTH * view.focal * max(view.grid) / max(view.size))
            halo = _blurred(resized(shot.image, view.grid).copy(), view.grid_depth, widths)
            share = 0.7 * (1 - np.exp(-glow / 0.7 * view.grid_depth))
            relight(shot.image, 1 - share, halo * share)

    return scatter


def _blurred(image: np.ndarray, depth: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Three taps at doubling steps, until each pixel has its variance. `image` is used up."""
    variance, spare = np.square(widths, dtype=np.float32), np.empty_like(image)
    most, step, reached = variance.max(), 1, 0.0
    while reached < most and step < max(depth.shape):
        _spread(image, depth, variance, reached, step, 0, spare)
        _spread(spare, depth, variance, reached, 0, step, image)
        reached, step = reached + 0.6 * step**2, 2 * step
    return image


@kernel(fastmath=True, error_model="numpy")
def _spread(
    image: np.ndarray,
    depth: np.ndarray,
    variance: np.ndarray,
    reached: float,
    right: int,
    down: int,
    out: np.ndarray,
) -> None:
    height, width = depth.shape
    zero, most, done = np.float32(0), np.float32(0.3), np.float32(reached)
    scale, weights = np.float32(0.5 / (right + down) ** 2), np.empty(width, np.float32)
    count = max(width - right, 0)
    for y in range(height):
        for channel in range(3):
            for x in range(width):
                out[channel, y, x] = image[channel, y, x]
        for own, other, row in ((0, right, y + down), (right, 0, y - down)):
            if 0 <= row < height:
                here, there, wanted = depth[y, own:], depth[row, other:], variance[y, own:]
                for x in range(count):
                    likeness = min(here[x], there[x]) / max(here[x], there[x])
                    trust = min(max(likeness - np.float32(0.6), zero), most) / most
                    weights[x] = trust * min(max((wanted[x] - done) * scale, zero), most)
                for channel in range(3):
                    mine, theirs = image[channel, y, own:], image[channel, row, other:]
                    result = out[channel, y, own:]
                    for x in range(count):
                        result[x] += weights[x] * (theirs[x] - mine[x])


PART = Effect(
    start=start,
    settings=Settings,
    order=WATER,
    card="Forward scatter blurs each surface by its distance.",
    credits={"arXiv 2509.15011": "Forward scatter and uneven water as parts of a synthetic one."},
)
