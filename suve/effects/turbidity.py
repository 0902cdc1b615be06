"""Clouds of silt that drift through the scene."""

import numpy as np

from suve.effects import LIGHT, Amount, Change, Effect, Metres, with_seed
from suve.effects.shot import Shot, relight
from suve.effects.view import SLICES, resized, turned
from suve.settings import Schema

WAVES, RAYS_ACROSS = 12, 44


class Settings(Schema, frozen=True):
    density: Amount = 0.15
    """The light that the clouds take, per metre, on average."""
    size: Metres = 1.5
    """The width of a cloud, in metres."""
    drift: Amount = 0.15
    """The current, in metres a second."""


def start(seed: int, density: float, size: float, drift: float) -> Change:
    random = np.random.default_rng(seed)
    lengths = np.geomspace(2, 0.3, WAVES)
    waves = random.normal(size=(WAVES, 3)) * (1, 1.5, 1)  # silt lies in layers
    waves *= 2 * np.pi / (size * lengths * np.linalg.norm(waves, axis=1))[:, None]
    heights = (lengths**0.6 / np.sqrt((lengths**1.2).sum() / 2)).tolist()
    heading, phases = random.uniform(0, 2 * np.pi), random.uniform(0, 2 * np.pi, WAVES)
    current = drift * np.array([np.cos(heading), 0, np.sin(heading)])
    rates = drift / size * random.normal(size=WAVES) - waves @ current

    def cloud(shot: Shot) -> None:
        view = shot.view
        slopes = turned(waves @ view.turn, view.rays(view.coarser(RAYS_ACROSS)))
        starts = (phases + waves @ view.eye + rates * shot.frame.time) % (2 * np.pi)
        field = wave = np.zeros((len(SLICES), *slopes.shape[1:]), np.float32)
        for slope, phase, height in zip(slopes, starts.tolist(), heights, strict=True):
            wave = np.sin(SLICES * slope + phase + wave)  # each bends the next, into billows
            field = field + height * wave
        silt = np.maximum(field + 0.3, 0) ** 2 * (density / 0.85)
        kept = np.exp(-view.summed(silt))
        # Silt is paler than the water, and shines by the light that falls on it.
        water = resized(shot.open_water, view.grid)
        colour = 1.25 * water + 0.04 * water.max(0)
        relight(shot.image, kept)
        relight(shot.veil, kept, colour * (1 - kept))

    return cloud


PART = Effect(
    draw=with_seed,
    start=start,
    settings=Settings,
    order=LIGHT - 1,
    needs_pose=True,
    card="Clouds of turbidity drift through the scene.",
    credits={"arXiv 2509.15011": "Forward scatter and uneven water as parts of a synthetic one."},
)
