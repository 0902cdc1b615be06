"""nyu_depth_v2_labeled.mat: stills, each of which becomes a one-frame video."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from suve.errors import SuveError
from suve.hdf5 import open_hdf5
from suve.sources.blobs import file_stamp
from suve.sources.scene import RGBD, Content, FrameFiles, Scene, room_of
from suve.sources.units import to_metres


@dataclass(frozen=True, slots=True)
class _Still:
    path: Path
    array: str
    index: int

    @property
    def name(self) -> str:
        return f"{self.array}[{self.index}] of {self.path.name}"

    def size(self) -> int:
        return len(self.read())

    def read(self) -> bytes:
        content = io.BytesIO()
        with open_hdf5(self.path) as file:
            np.save(content, file[self.array][self.index])
        return content.getvalue()

    def stamp(self) -> str:
        return file_stamp(self.path)


def labelled_scenes(path: Path) -> list[Scene]:
    try:
        with open_hdf5(path) as file:
            count = len(file["images"])
            # `depths` is already filled, and would not tell which pixels were measured.
            depth = file["rawDepths" if "rawDepths" in file else "depths"].name[1:]
            names = ["".join(map(chr, file[cell][()].ravel())) for cell in file["scenes"][0]]
    except (OSError, KeyError):
        raise SuveError("it is truncated, or is not nyu_depth_v2_labeled.mat") from None
    return [
        Scene(
            f"{names[index]}_still{index + 1:04}",
            room_of(names[index]),
            "labelled",
            (FrameFiles(index, (_Still(path, "images", index), _Still(path, depth, index))),),
            _decode,
        )
        for index in range(count)
    ]


def _decode(colour: Content, depth: Content) -> RGBD:
    # MATLAB stores columns first.
    rgb, metres = (np.ascontiguousarray(np.load(io.BytesIO(c.data)).T) for c in (colour, depth))
    return RGBD(rgb, to_metres(metres, 1, depth.name))
