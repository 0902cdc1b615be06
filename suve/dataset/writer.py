"""Writing one video file, which appears only when it is complete."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from suve import __version__
from suve.dataset.chunks import pack
from suve.dataset.format import COMPACT_VERSION, FORMAT_VERSION, digest
from suve.depth.figures import DepthFigures
from suve.files import atomic_path
from suve.images import Size
from suve.images.signatures import LENGTH, likeness, signature
from suve.stages import Frame


class PackedFrame(NamedTuple):
    number: int
    chunks: Mapping[str, bytes]
    signatures: np.ndarray
    depth_figures: DepthFigures | None
    time: float
    focal: float


def pack_frame(frame: Frame) -> PackedFrame:
    """Compress one frame's arrays. It releases the GIL, so call it from many threads."""
    arrays = {"clean": frame.colour}
    arrays |= {f"underwater/{k}": variant for k, variant in enumerate(frame.underwater)}
    signatures, figures = [signature(frame.colour)], None
    # With both, a frame is known again at another --size, and after an export.
    if frame.signature is not None and likeness(signatures[0], frame.signature) < 0.9:
        signatures.append(frame.signature)
    if frame.measured is not None:
        arrays |= {"depth": frame.millimetres, "measured": frame.measured}
        figures = DepthFigures.of_frame(frame.millimetres, frame.measured)
    chunks = {name: pack(array) for name, array in arrays.items()}
    return PackedFrame(frame.number, chunks, np.array(signatures), figures, frame.time, frame.focal)


def pack_pair(number: int, clean: np.ndarray, underwater: Sequence[np.ndarray]) -> PackedFrame:
    """A frame of which neither depth nor time is known."""
    return pack_frame(Frame(number, np.nan, clean, np.empty(0), underwater=underwater))


class _ForgivingFile(io.FileIO):
    """Holds back write errors: once HDF5 meets a full disk, it can never close the file."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0

    def raise_error(self) -> None:
        if self.error:
            raise self.error


@contextmanager
def create_file(path: Path) -> Iterator[tuple[h5py.File, _ForgivingFile]]:
    # The HDF5 1.10 format puts checksums on the metadata too.
    with _ForgivingFile(path, "w+") as raw:
        try:
            with h5py.File(raw, "w", libver=("v110", "v110")) as file:
                file.attrs["format_version"] = FORMAT_VERSION
                yield file, raw
        finally:
            raw.raise_error()


class VideoWriter:
    """Takes frames in order, then `finish`."""

    def __init__(self, file: h5py.File, raw: _ForgivingFile, size: Size, most_frames: int) -> None:
        self._file, self._raw = file, raw
        self._size, self._most_frames = size, most_frames
        self._arrays: dict[str, h5py.Dataset] = {}
        self.numbers: list[int] = []
        self._times: list[float] = []
        self._signatures: list[bytes] = []
        self._depth_figures: list[DepthFigures] = []

    def append(self, frame: PackedFrame) -> None:
        for name, chunk in frame.chunks.items():
            if name not in self._arrays:
                self._arrays[name] = self._create(name)
            array = self._arrays[name]
            corner = (len(self.numbers), 0, 0, 0)[: array.ndim]
            array.id.write_direct_chunk(corner, chunk)
        self._raw.raise_error()
        if frame.focal and not self.numbers:
            self._file.attrs["focal_length"] = frame.focal
        self.numbers.append(frame.number)
        self._times += [] if np.isnan(frame.time) else [frame.time]
        self._signatures.append(frame.signatures.tobytes())
        self._depth_figures += [frame.depth_figures] if frame.depth_figures else []

    def _create(self, name: str) -> h5py.Dataset:
        dtype = {"depth": np.uint16, "measured": np.bool_}.get(name, np.uint8)
        shape = (*self._size, 3) if dtype is np.uint8 else self._size
        return self._file.create_dataset(
            name,
            (self._most_frames, *shape),
            dtype,
            chunks=(1, *shape),
            compression="gzip",
            compression_opts=1,
            shuffle=dtype is np.uint16,
        )

    def finish(
        self,
        room: str,
        settings: Mapping[str, Any],
        inputs: str,
        variants: Sequence[Mapping[str, Any]],
        skipped: Sequence[Mapping[str, Any]] = (),
        **more_attributes: Any,
    ) -> None:
        """Write the header. `inputs` hashes the source; `variants` are each one's attributes."""
        for array in self._arrays.values():
            array.resize(len(self.numbers), axis=0)
        numbers = np.array(self.numbers, np.int64)
        self._file.create_dataset("frame", data=numbers, compression="gzip")
        if self._times:
            self._file.create_dataset("time", data=self._times, compression="gzip")
        if len(steps := np.diff(self._times)) and (step := np.median(steps)) > 0:
            self._file.attrs["frame_rate"] = round(1 / step, 3)
        if not variants:
            self._file.attrs["format_version"] = COMPACT_VERSION
        for k, attributes in enumerate(variants):
            self._arrays[f"underwater/{k}"].attrs.update(attributes)
        if self._depth_figures:
            self._file.attrs.update(DepthFigures.overall(self._depth_figures)._asdict())
        signatures = np.frombuffer(b"".join(self._signatures), np.int8)
        self._file.attrs.update(
            signatures=signatures.reshape(-1, LENGTH),
            room=room,
            recipe=json.dumps(settings),
            inputs=inputs,
            fingerprint=digest([settings, inputs, [variant["style"] for variant in variants]]),
            skipped=json.dumps(skipped),
            suve_version=__version__,
            **more_attributes,
        )


@contextmanager
def video_writer(path: Path, size: Size, most_frames: int) -> Iterator[VideoWriter]:
    with atomic_path(path) as partial, create_file(partial) as (file, raw):
        yield VideoWriter(file, raw, size, most_frames)
