"""Reading a depth map from a picture or an array's file."""

import io
import math
import re
import struct
import zipfile
from collections.abc import Collection
from pathlib import PurePath
from typing import IO

import cv2
import numpy as np

from suve.errors import SuveError, some_of
from suve.images.decode import MOST_PIXELS, decode_image
from suve.sources.blobs import LARGEST_FILE
from suve.sources.scene import Content


def decode_depth(content: Content) -> np.ndarray:
    """One channel in the file's own type and unit."""
    name, suffix = content.name, PurePath(content.name).suffix.lower()
    if suffix in ARRAY_READERS:
        values = _array(content, suffix)
    else:
        values = decode_image(content.data, name, cv2.IMREAD_UNCHANGED)
    if values.ndim == 3 and values.shape[2] in (3, 4):
        if not np.array_equal(values[..., :2], values[..., 1:3], equal_nan=True):
            raise SuveError(f"{name} is a colour picture, not a depth map")
        values = values[..., 0]
    if values.ndim != 2 or not values.size:
        raise SuveError(f"{name} holds an array of shape {values.shape}, not one depth map")
    return values


def _array(content: Content, suffix: str) -> np.ndarray:
    try:
        values = ARRAY_READERS[suffix](content.data).squeeze()
    except SuveError as error:
        raise SuveError(f"{content.name} {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # the readers share no class of error
        raise SuveError(f"{content.name} is truncated or is not a {suffix} file") from error
    if values.ndim == 3 and len(values) == 3:
        values = np.moveaxis(values, 0, -1)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _require_modest(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.kind not in "fiu":
        raise SuveError(f"holds values of type {dtype}, not numbers. Save a plain array.")
    if math.prod(sorted(shape)[-2:]) > MOST_PIXELS:
        raise SuveError(f"is over the limit of {MOST_PIXELS // 10**6} megapixels")
    if math.prod(shape) * dtype.itemsize > LARGEST_FILE:
        raise SuveError(f"is over the limit of {LARGEST_FILE >> 20} MiB for one frame")


def _the_depth(names: Collection[str]) -> str:
    """The one of a file's arrays or channels that holds the depth."""
    named = [n for n in names if re.fullmatch(r"(?i)(.*\.)?(z|depths?(_?map)?(\.[vxr])?)", n)]
    if len(named or names) != 1:
        raise SuveError(
            f"holds {some_of(names) or 'nothing'}. Save the depth alone, or as `depth`."
        )
    return next(iter(named or names))


def _numpy(file: IO[bytes]) -> np.ndarray:
    npy = np.lib.format
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    _require_modest(shape, dtype)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _npz(data: bytes) -> np.ndarray:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        name = _the_depth([name.removesuffix(".npy") for name in archive.namelist()])
        with archive.open(f"{name}.npy") as file:
            return _numpy(file)


def _floats(data: bytes, start: int, order: str, *shape: int) -> np.ndarray:
    _require_modest(shape, dtype := np.dtype(f"{order}f4"))
    return np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)


def _pfm(data: bytes) -> np.ndarray:
    # OpenCV would divide by the header's scale, which datasets set at will.
    if not (head := re.match(rb"P([fF])\s+(\d+)\s+(\d+)\s+(-?)\S+ *\r?\n", data)):
        raise ValueError("no header")
    shape = int(head[3]), int(head[2]), 3 if head[1] == b"F" else 1
    return _floats(data, head.end(), "<" if head[4] else ">", *shape)[::-1]


def _dpt(data: bytes) -> np.ndarray:
    tag, width, height = struct.unpack_from("<4sII", data)
    if tag != b"PIEH":
        raise ValueError("no header")
    return _floats(data, 12, "<", height, width)


def _exr(data: bytes) -> np.ndarray:
    # OpenCV's wheels lack EXR, and FFmpeg cannot read a Z channel.
    import OpenEXR  # type: ignore[import-not-found]

    for part in OpenEXR.File(io.BytesIO(data), header_only=True).parts:
        low, high = np.array(part.header["dataWindow"]).tolist()
        shape = high[1] - low[1] + 1, high[0] - low[0] + 1, len(part.header["channels"])
        _require_modest(shape, np.dtype("f4"))
    channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    if channels.keys() - {"A"} == {*"RGB"}:
        return np.dstack([channels[name].pixels for name in "RGB"])
    return channels[_the_depth(sorted(channels.keys() - {"A"}))].pixels


def _hdf5(data: bytes) -> np.ndarray:
    import h5py

    with h5py.File(io.BytesIO(data)) as file:
        name = _the_depth(list(file))
        linked = not isinstance(file.get(name, getlink=True), h5py.HardLink)
        if linked or file[name].external or file[name].is_virtual:
            raise SuveError("points to other files. Save the depth in it.")
        _require_modest(file[name].shape, file[name].dtype)
        return file[name][()]


ARRAY_READERS = {
    ".npy": lambda data: _numpy(io.BytesIO(data)),
    ".npz": _npz,
    ".pfm": _pfm,
    ".dpt": _dpt,
    ".exr": _exr,
    ".hdf5": _hdf5,
}
