"""Takes the same levels from every pixel."""

import numpy as np

from suve.renderers import Renderer, VideoRenderer
from suve.settings import Schema


class Settings(Schema, frozen=True):
    murkiness: int = 1
    """The levels to take."""


def load(checkpoint, compute, murkiness):
    def prepare(styles, size, depth_samples):
        def render(frames, millimetres):
            return np.stack([frames - murkiness] * len(styles))

        return VideoRenderer(render, [{"murk": murkiness}] * len(styles))

    return prepare


PART = Renderer(load=load, settings=Settings, revision=1, card="Murk.", credits={"lsui": "A hue."})
