"""Made-up ramps, one scene for each file in a folder."""

import numpy as np

from suve.settings import Schema
from suve.sources import Source
from suve.sources.blobs import LooseFile
from suve.sources.scene import RGBD, FoundScenes, FrameFiles, Scene


class Settings(Schema, frozen=True):
    ramp_frames: int = 2
    """Frames in a scene."""


def decode(content):
    return RGBD(np.full((8, 8, 3), int(content.data), np.uint8), np.full((8, 8), 2, np.float32))


def find(folder, ramp_frames):
    def frames(name):
        files = (LooseFile(folder, name),)
        return tuple(FrameFiles(n, files, seconds=5 + n / 4) for n in range(ramp_frames))

    names = sorted(path.name for path in folder.iterdir())
    return FoundScenes([Scene(name, name, "ramps", frames(name), decode) for name in names])


PART = Source(find=find, settings=Settings, card="made-up ramps", terms="Ramps are free.")
