"""One frame as one standard gzip chunk, packed and unpacked outside HDF5's global lock."""

import math

import deflate
import numpy as np
from isal import isal_zlib


def pack(frame: np.ndarray) -> bytes:
    """Compress a frame. Wide values go through HDF5's shuffle filter: low bytes, then high."""
    planes = np.ascontiguousarray(frame).view(np.uint8).reshape(-1, frame.itemsize).T
    return isal_zlib.compress(np.ascontiguousarray(planes).data, 1)


def unpack(chunk: bytes, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Decompress a frame, or raise ValueError if it is damaged. libdeflate outruns ISA-L here."""
    try:
        data = deflate.zlib_decompress(chunk, math.prod(shape) * dtype.itemsize)
    except deflate.DeflateError as error:
        raise ValueError(str(error)) from None
    planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, -1)
    interleaved = planes if dtype.itemsize == 1 else np.stack(list(planes), axis=1)
    return interleaved.view(dtype).reshape(shape)
