"""Other people's registered copies of NYU: BTS, sparse-to-dense and DenseDepth."""

import io
import re
from collections.abc import Mapping

import h5py
import numpy as np

from suve.errors import SuveError
from suve.sources.blobs import Blob
from suve.sources.formats import decode_depth
from suve.sources.scene import (
    RGBD,
    Content,
    FrameFiles,
    Scene,
    decode_colour,
    pair_by_number,
    room_of,
)
from suve.sources.units import to_metres
from suve.stages import USUAL_RATE

BTS_FILE_NAME = re.compile(r"rgb_\d+\.(jpe?g|png)|sync_depth_\d+\.png")
HDF5_FILE_NAME = re.compile(r"\d+\.h5")
DENSEDEPTH_FILE_NAME = re.compile(r"\d+\.(jpe?g|png)")


def _numbered(files: Mapping[str, Blob], pattern: str) -> dict[int, Blob]:
    matches = ((re.match(pattern, name), blob) for name, blob in files.items())
    return {int(match[1]): blob for match, blob in matches if match}


def bts_scene(name: str, files: Mapping[str, Blob]) -> Scene:
    frames = pair_by_number(_numbered(files, r"rgb_(\d+)"), _numbered(files, r"sync_depth_(\d+)"))
    return Scene(name, room_of(name), "bts", frames, _decode_bts)


def _decode_bts(colour: Content, depth: Content) -> RGBD:
    return RGBD(decode_colour(colour), to_metres(decode_depth(depth), 1000, depth.name))


def densedepth_scene(name: str, files: Mapping[str, Blob]) -> Scene:
    frames = pair_by_number(_numbered(files, r"(\d+)\.jp"), _numbered(files, r"(\d+)\.png"))
    # It kept every fifth frame, and numbered those anew.
    return Scene(name, room_of(name), "densedepth", frames, _decode_densedepth, rate=USUAL_RATE / 5)


def _decode_densedepth(colour: Content, depth: Content) -> RGBD:
    values = decode_depth(depth)
    units_per_metre = 255 / 10 if values.dtype == np.uint8 else 1000
    return RGBD(decode_colour(colour), to_metres(values, units_per_metre, depth.name))


def hdf5_scene(name: str, files: Mapping[str, Blob]) -> Scene:
    numbered = _numbered(files, r"(\d+)")
    frames = tuple(FrameFiles(number, (numbered[number],)) for number in sorted(numbered))
    return Scene(name, room_of(name), "hdf5", frames, _decode_hdf5)


def _decode_hdf5(content: Content) -> RGBD:
    try:
        with h5py.File(io.BytesIO(content.data)) as file:
            rgb, depth = file["rgb"], file["depth"]
            if rgb.shape != (3, *depth.shape) or rgb.dtype != np.uint8 or depth.size > 2**26:
                raise SuveError(f"{content.name} does not hold uint8 rgb (3,H,W) and depth (H,W)")
            planes, metres = rgb[()], depth[()]
    except (OSError, KeyError, RuntimeError, OverflowError):
        raise SuveError(f"{content.name} is truncated or has no rgb and depth") from None
    return RGBD(np.stack(list(planes), axis=-1), to_metres(metres, 1, content.name))
