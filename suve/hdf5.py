"""Opening an HDF5 file for reading, whoever else has it open."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    # Given a name, HDF5 takes locks that fail on many shared file systems, and refuses a file
    # that this process has open with other locks.
    with path.open("rb") as raw, h5py.File(raw, "r", locking=False) as file:
        yield file
