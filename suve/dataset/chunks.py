"""One frame as one standard gzip chunk, packed by ISA-L outside HDF5's global lock."""

import math

import numpy as np
from isal import isal_zlib


def pack(frame: np.ndarray) -> bytes:
    """Values wider than a byte also go through HDF5's shuffle filter: low bytes, then high."""
    planes = np.ascontiguousarray(frame).view(np.uint8).reshape(-1, frame.itemsize).T
    return isal_zlib.compress(np.ascontiguousarray(planes).data, 1)


def unpack(chunk: bytes, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The frame, read-only. A chunk that fails its checksum raises ValueError."""
    try:
        data = isal_zlib.decompress(chunk, bufsize=math.prod(shape) * dtype.itemsize + 1)
    except isal_zlib.error as error:  # type: ignore[misc]
        raise ValueError(str(error)) from None
    planes = np.frombuffer(data, np.uint8).reshape(dtype.itemsize, -1)
    interleaved = planes if dtype.itemsize == 1 else np.stack(list(planes), axis=1)
    return interleaved.view(dtype).reshape(shape)
