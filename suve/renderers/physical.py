"""The `physical` renderer's water: the Jerlov type that explains the style's colour best."""

import numpy as np

import gupdm_aug
from suve.renderers.style import Style
from suve.renderers.water import Water

# Ambient light has come through about this many metres of water, from the surface and sideways.
SHORTEST_PATH, LONGEST_PATH = 6.0, 15.0
# The share of that path that daylight crosses above the room.
COLUMN_SHARE = 0.3


def physical_water(style: Style) -> Water:
    water_type, path = _fit_water(style.mean_colour)
    attenuation = np.array(gupdm_aug.attenuation(water_type))
    column = COLUMN_SHARE * path
    # The camera exposes for the channel that gets through best.
    daylight = np.exp(-(attenuation - attenuation.min()) * column)
    shading = np.exp(style.log_shading())
    ambient = np.minimum(style.mean_colour * shading / shading.mean((0, 1)), 1)
    light = np.broadcast_to(daylight, ambient.shape)
    parameters = {"water_type": water_type, "water_column": column}
    return Water(attenuation, np.zeros(3), np.eye(3), light, ambient, parameters)


def _fit_water(colour: np.ndarray) -> tuple[str, float]:
    """The type and length of water that tint white light most like `colour`."""
    tint = np.log(colour + 0.02)
    tint -= tint.mean()
    fits = []
    for water_type in gupdm_aug.WATER_TYPES:
        per_metre = -np.array(gupdm_aug.attenuation(water_type))
        per_metre -= per_metre.mean()
        path = np.clip(tint @ per_metre / (per_metre @ per_metre), SHORTEST_PATH, LONGEST_PATH)
        fits.append((np.square(tint - path * per_metre).sum(), water_type, float(path)))
    return min(fits)[1:]
