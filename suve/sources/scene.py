"""What every layout comes down to: scenes of numbered frames that decode to RGB and metres."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from suve.errors import SuveError
from suve.files import as_text
from suve.images import Size, decode_image, resize_nearest
from suve.sources.blobs import Blob
from suve.stages import USUAL_RATE

FARTHEST_METRES = 65.535  # what uint16 millimetres can hold
LEAST_MEASURED_SHARE = 0.01  # a car's LiDAR covers 4 %


class Unreadable(SuveError):
    """The system could not give us a file. Unlike damage, that may pass."""


class RGBD(NamedTuple):
    rgb: np.ndarray
    depth: np.ndarray


class Content(NamedTuple):
    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class FrameFiles:
    """One frame's files. One with a `problem` keeps its place, so the stride shifts no other."""

    number: int
    blobs: tuple[Blob, ...]
    problem: str = ""
    seconds: float | None = None

    def read(self) -> list[Content]:
        if self.problem:
            raise SuveError(self.problem)
        contents = []
        for blob in self.blobs:
            try:
                contents.append(Content(blob.name, blob.read()))
            except OSError as error:
                raise Unreadable(f"{blob.name} cannot be read: {error.strerror}") from None
        return contents


def hash_frame(number: int, contents: Iterable[Content]) -> bytes:
    digest = hashlib.sha256(str(number).encode())
    for content in contents:
        digest.update(content.data)
    return digest.digest()


class EarlierBuild(NamedTuple):
    """What an earlier build made of a scene, whose depth and colours are then left as they are."""

    size: Size
    side: str
    stride: int
    steady: bool
    grade: np.ndarray | None
    focal: float


@dataclass(frozen=True)
class Scene:
    """One recording. `decode` reads a frame's files; `align` moves depth to the colour camera.

    `rate` is how many frame numbers pass in a second. Where frames depend on each other,
    `prepare(frames)` gives the `decode` for one build of those frames.
    """

    name: str
    room: str
    layout: str
    frames: tuple[FrameFiles, ...]
    decode: Callable[..., RGBD]
    default_stride: int = 1
    align: Callable[[np.ndarray, np.ndarray], RGBD] = RGBD
    earlier: EarlierBuild | None = None
    rate: float = USUAL_RATE
    measured: bool = True
    prepare: Callable[[Sequence[FrameFiles]], Callable[..., RGBD]] | None = None

    def __post_init__(self) -> None:
        for key in ("name", "room"):
            object.__setattr__(self, key, as_text(getattr(self, key)))

    def prepared(self) -> "Scene":
        """The scene for one build. What it holds is freed with it."""
        return replace(self, decode=self.prepare(self.frames)) if self.prepare else self

    def time_of(self, frame: FrameFiles) -> float:
        """The seconds since the first frame, by the files' times or else by their numbers."""
        first = self.frames[0]
        if frame.seconds is None or first.seconds is None:
            return (frame.number - first.number) / self.rate
        return frame.seconds - first.seconds

    def register(self, rgb: np.ndarray, depth: np.ndarray, name: str) -> RGBD:
        """The frame, with depth at the colour's size, 0 for a hole, and sky at the far limit."""
        rgb, depth = self.align(rgb, depth)
        if abs(rgb.shape[1] * depth.shape[0] / (rgb.shape[0] * depth.shape[1]) - 1) > 0.02:
            raise SuveError(
                f"{name} is {Size.of(depth)} but its colour frame is {Size.of(rgb)}, "
                "so the two are not registered to each other"
            )
        depth = resize_nearest(depth, Size.of(rgb))
        if not (depth.min() >= 0 and depth.max() <= FARTHEST_METRES):
            depth = np.where(depth > 0, np.minimum(depth, FARTHEST_METRES), np.float32(0))
        if not depth.any():
            raise SuveError(f"{name} has no depth reading")
        if (share := np.count_nonzero(depth > 0) / depth.size) < LEAST_MEASURED_SHARE:
            raise SuveError(f"{name} has depth for only {share:.2%} of its pixels")
        return RGBD(rgb, depth)

    def size(self) -> Size | None:
        """The size of the first frame that can be read."""
        for frame in self.frames:
            with suppress(SuveError):
                return Size.of(self.decode(*frame.read()).rgb)
        return None

    def stamp(self) -> str:
        stamps = [(frame.number, [blob.stamp() for blob in frame.blobs]) for frame in self.frames]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()

    def hash_inputs(self) -> str:
        """The hash that building the scene records, without building it."""
        digest = hashlib.sha256()
        for frame in self.frames:
            try:
                digest.update(hash_frame(frame.number, frame.read()))
            except SuveError:
                continue
        return digest.hexdigest()


@dataclass
class FoundScenes:
    """The scenes under one path, and what could not be used."""

    scenes: list[Scene] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    broken_files: dict[str, str] = field(default_factory=dict)

    def note_unreadable(self, error: OSError) -> None:
        self.broken_files[str(error.filename)] = str(error.strerror)


def room_of(scene: str) -> str:
    """The name without what tells a room's recordings apart: cafe_0001a, scene0000_01."""
    return re.sub(r"(?<=_\d{4})[a-z]$|(?<=scene\d{4})_\d\d$", "", scene)


def pair_by_number(colour: Mapping[int, Blob], depth: Mapping[int, Blob]) -> tuple[FrameFiles, ...]:
    frames = []
    for number in sorted({*colour, *depth}):
        blobs = tuple(stream[number] for stream in (colour, depth) if number in stream)
        lacking = "depth" if number in colour else "colour"
        problem = "" if len(blobs) == 2 else f"{blobs[0].name} has no {lacking} frame"
        frames.append(FrameFiles(number, blobs, problem))
    return tuple(frames)


def decode_colour(content: Content) -> np.ndarray:
    # Depth maps carry no rotation, so applying the colour frame's would part the two.
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    return decode_image(content.data, content.name, flags)


def find_unreadable(frames: Iterable[FrameFiles]) -> dict[int, str]:
    """The frames whose files this machine cannot open or read, each with the system's reason."""
    reasons = {}
    for frame in frames:
        try:
            for blob in frame.blobs:
                blob.read()
        except OSError as error:
            reasons[frame.number] = str(error)
        except SuveError:
            continue
    return reasons
