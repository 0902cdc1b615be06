"""The model of real waters: what was measured in pairs of photos, and drawing new ones from it."""

from typing import Any, NamedTuple

import numpy as np

from suve.checkpoints import Checkpoint
from suve.settings import Count, Schema, Share

WAVES = 3  # of shading, down and across
# A water is one row of these for each channel. `colour` is what a usual clean picture becomes.
COLOUR, CONTRAST, CURVE, MIXING, SHADING = 0, 1, 2, slice(3, 6), slice(6, 5 + WAVES**2)
USUAL_CLEAN = np.array([0.42, 0.47, 0.47])
NEIGHBOURS = 8
MOST_RED_CONTRAST = 0.8  # as a share of green's
SAME_COLOUR = 0.05


class SeaConfig(Schema, frozen=True):
    """How many waters were measured, and the rules for what pairs without depth cannot tell."""

    waters: Count
    most_red: Share = 0.58
    """In blue or grey water, as a share of green. At 1, grey and mauve stay as measured."""
    red_fades: tuple[float, float] = (1.7, 2.2)
    """How many times as fast as the best channel."""
    distance: float | None = None
    """The metres at which a water looks as it was measured; by default the scene's own."""


class DrawnWater(NamedTuple):
    """One water at the distance of the scene, over which its contrast falls by exp(-`loss`)."""

    colour: np.ndarray
    contrast: np.ndarray
    curve: np.ndarray
    mixing: np.ndarray
    shading: np.ndarray
    loss: np.ndarray


def waves(side: int) -> np.ndarray:
    """(8, side*side): cosine waves over a square, without the constant one."""
    line = np.cos(np.pi * np.outer(np.arange(WAVES), np.arange(side) + 0.5) / side)
    return np.kron(line, line)[1:]


def unlikeness(these: Any, waters: np.ndarray) -> np.ndarray:
    """Squared distances in colour and contrast, from one water or from (M,1) of them."""
    return np.square((these[..., :CURVE] - waters[..., :CURVE]) * [1, 0.5]).sum((-2, -1))


class Sea:
    """A smooth distribution around the measured waters, each of which has its share of it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.config = checkpoint.configured(SeaConfig)
        count = self.config.waters
        checkpoint.require_shapes({"waters": (count, 3, SHADING.stop), "shares": (count,)})
        self.waters = checkpoint.weights["waters"].astype(float)
        self.shares = checkpoint.weights["shares"].astype(float)

    def draw(self, seed: int, colour: np.ndarray | None = None) -> DrawnWater:
        """The water of that seed, of any colour or of the one given.

        For a given colour, seed 0 is the likeliest water: the best guess at a photo's own.
        """
        random, shares = np.random.default_rng(seed), self.shares
        if colour is not None:
            apart = np.square(self.waters[..., COLOUR] - colour).sum(1)
            shares = shares / (apart + SAME_COLOUR**2) ** 3
        if colour is None or seed:
            terms = self._blend(shares, random)
        else:
            terms = np.tensordot(shares / shares.sum(), self.waters, 1)
        own = terms[:, COLOUR].clip(0.01, 0.9)
        limits_red = colour is None and self.config.most_red < 1
        if colour is None:
            colour = self._without_mauve(own) if limits_red else own
        contrast = (terms[:, CONTRAST] * (colour + 0.05) / (own + 0.05)).clip(0.02, 1.2)
        if limits_red:
            contrast[0] = min(contrast[0], MOST_RED_CONTRAST * contrast[1])
        curve, loss = terms[:, CURVE].clip(-1, 1), self._loss(colour, contrast, random)
        return DrawnWater(colour, contrast, curve, terms[:, MIXING], terms[:, SHADING], loss)

    def _blend(self, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Part of the way from one water to a neighbour, and a small step in any direction."""
        place, part, *picks = random.random(5)
        first = self.waters[np.searchsorted(shares.cumsum(), place * shares.sum())]
        near = unlikeness(first, self.waters).argsort(kind="stable")[1 : NEIGHBOURS + 1]
        second = self.waters[near[int(picks[0] * len(near))]]
        one, other = (self.waters[int(pick * len(self.waters))] for pick in picks[1:])
        return first + (0.1 + 0.3 * part) * (second - first) + 0.1 * (one - other)

    def _without_mauve(self, colour: np.ndarray) -> np.ndarray:
        """A camera's white balance leaves some real water grey; in a room that looks like smoke."""
        red, green, blue = colour
        # Only yellow water has as much red as green.
        most = green * np.interp(blue / green, (0.5, 0.8), (1, self.config.most_red))
        return np.array([min(red, most), green, blue])

    def _loss(
        self, colour: np.ndarray, contrast: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """Murkier water loses more. As in Jerlov's types, the water's own hue is kept longest."""
        murk, faster = random.random(2)
        best = (0.18 + 0.3 * (1 - contrast[1:].max()).clip(0)) * (0.8 + 0.4 * murk)
        red = np.interp(faster, (0, 1), self.config.red_fades)
        others = np.sqrt((colour[1:].max() + 0.05) / (colour[1:] + 0.05))
        return best * np.array([red, *others.clip(max=red)])
