"""A veil that builds up at a rate of its own, not the direct signal's."""

import numpy as np

from suve.effects import LIGHT, Amount, Change, Effect
from suve.effects.shot import Shot, relight
from suve.effects.view import resized
from suve.settings import Schema


class Settings(Schema, frozen=True):
    coefficient: Amount = 0.1
    """How fast the veil nears the colour of open water, per metre, on top of the renderer's."""


def start(coefficient: float) -> Change:
    def thicken(shot: Shot) -> None:
        view = shot.view
        left = np.exp(-coefficient * np.sqrt((view.points**2).sum(0)))
        relight(shot.veil, left, resized(shot.open_water, view.grid) * (1 - left))

    return thicken


PART = Effect(
    start=start,
    settings=Settings,
    order=LIGHT - 2,  # the sun and lamps then light this veil too
    card="The veil grows with distance by a coefficient of its own.",
    credits={
        "Akkaynak and Treibitz, A Revised Underwater Image Formation Model, CVPR 2018": (
            "Separate coefficients for backscatter and for the direct signal."
        )
    },
)
