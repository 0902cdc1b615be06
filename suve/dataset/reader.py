"""Reading frames straight from their chunks, with no HDF5 handle kept open.

So readers can be pickled, survive a fork, and run on many threads at once.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from suve.dataset.chunks import unpack
from suve.dataset.folder import read_headers, require_current_split
from suve.dataset.format import (
    DamagedFile,
    camera_of,
    compact_advice,
    is_release,
    labels_of,
    open_file,
    split_path,
)
from suve.errors import SuveError
from suve.files import natural_order
from suve.images import Size


def _version_of(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


class Frames:
    """A sequence of one array's frames."""

    def __init__(self, path: Path, array: h5py.Dataset) -> None:
        self.path = path.absolute()
        self.name = array.name.lstrip("/")
        self.shape: tuple[int, ...] = array.shape[1:]
        self.dtype: np.dtype = array.dtype
        layout = (array.chunks, array.compression, array.shuffle, array.fletcher32)
        if layout != ((1, *self.shape), "gzip", self.dtype.itemsize > 1, False):
            raise DamagedFile(f"{self.path}: {self.name} is not stored as one gzip chunk a frame")
        self._version = _version_of(self.path.stat())
        self._places = np.zeros((len(array), 2), np.int64)
        array.id.chunk_iter(self._note_place)

    def _note_place(self, chunk: h5py.h5d.StoreInfo) -> None:
        self._places[chunk.chunk_offset[0]] = chunk.byte_offset, chunk.size

    @property
    def size(self) -> Size:
        return Size(*self.shape[:2])

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> np.ndarray:
        chunk = self.chunk(index)
        try:
            return unpack(chunk, self.shape, self.dtype)
        except ValueError:
            raise DamagedFile(f"{self.path}: frame {index} of {self.name} is damaged") from None

    def chunk(self, index: int) -> bytes:
        offset, length = self._places[index]
        if not length:
            raise DamagedFile(f"{self.path}: frame {index} of {self.name} is missing")
        with self.path.open("rb", buffering=0) as file:
            if _version_of(os.fstat(file.fileno())) != self._version:
                raise SuveError(f"{self.path} was replaced while it was being read. Start again.")
            file.seek(offset)
            return file.read(length)


def read_frames(path: Path, name: str) -> Frames:
    with open_file(path) as file:
        return Frames(path, file[name])


@dataclass(frozen=True)
class Pair:
    """One variant of a video, with its clean frames. A compact video's have no `stored` water."""

    name: str
    room: str
    clean: Frames
    depth: Frames | None
    times: np.ndarray
    focal: float
    stored: Frames | None = None
    style: str = ""
    labels: Mapping[str, str | int] = field(default_factory=dict)

    @property
    def underwater(self) -> Frames:
        if self.stored is None:
            raise SuveError(compact_advice(self.clean.path.parents[1]))
        return self.stored

    @property
    def scene(self) -> str:
        return self.clean.path.stem


def find_split(path: Path, side: str) -> Path:
    """The split file that `path` is, or the one for `side` in the dataset that `path` is."""
    file = split_path(path, side) if path.is_dir() else path
    if not file.is_file():
        raise SuveError(f"{file} does not exist. Run `suve build` and `suve split` first.")
    return file


def read_pairs(path: Path) -> list[Pair]:
    """The pairs of train.h5 or test.h5, which must be up to date."""
    pairs = []
    shared: dict[str, tuple[Any, ...]] = {}
    with open_file(path) as split:
        if "split" not in split.attrs:
            raise SuveError(f"{path} is not a split file such as train.h5 or test.h5")
        for name in sorted(split, key=natural_order):
            link = split[name].get("clean", getlink=True)
            # As HDF5 does: beside the split file as it is named, then beside the real file.
            places = [split_file.parent / link.filename for split_file in (path, path.resolve())]
            file = next(filter(Path.exists, places), places[0])
            with open_file(file) as video:
                if link.filename not in shared:
                    depth = Frames(file, video["depth"]) if "depth" in video else None
                    shared[link.filename] = Frames(file, video["clean"]), depth, *camera_of(video)
                pair = Pair(name, "", *shared[link.filename])
                if own := split[name].get("underwater", getlink=True):
                    variant = video[own.path]
                    stored, style = Frames(file, variant), variant.attrs["style"]
                    pair = replace(pair, stored=stored, style=style, labels=labels_of(variant))
                pairs.append(pair)
    if not pairs:
        return []
    headers = read_headers(folder := file.parents[1])
    if not is_release(folder):  # which never changes, and of which people download one side
        require_current_split(folder, headers)
    rooms = {header.name: header.room for header in headers}
    return [replace(pair, room=rooms[pair.scene]) for pair in pairs]
