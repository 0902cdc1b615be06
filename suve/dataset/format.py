"""The dataset format: where things are, and what a video file says about itself."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from suve.depth.figures import DepthFigures
from suve.errors import SuveError
from suve.files import is_stray, natural_order
from suve.hdf5 import open_hdf5
from suve.images import Size
from suve.stages import USUAL_FOCAL, USUAL_RATE

# Format 2 is format 1 without `underwater`. Only compact videos, and lists of them, are marked so.
FORMAT_VERSION, COMPACT_VERSION = 1, 2
SIDES = ("train", "test")
IMPORTED = "imported"  # the layout of videos that were not built here, and have no depth
SUMS = "SHA256SUMS"
MANIFEST = "release.json"

# The settings that all videos of a dataset have alike. The others are their sources'.
SHARED_SETTINGS = {"renderer", "renderer_settings", "weights", "precision", "styles", "effects"}
SHARED_SETTINGS |= {"variants", "size", "seed", "revisions", "grade", "steady"}
SHARED_SETTINGS |= {"conditions", "severity"}


class DamagedFile(SuveError):
    """A dataset file that is not as it was written."""


@dataclass(frozen=True)
class VideoHeader:
    path: Path
    room: str
    frames: int
    size: Size
    styles: tuple[str, ...]
    labels: tuple[Mapping[str, str | int], ...]
    has_depth: bool
    has_times: bool
    settings: Mapping[str, Any]
    fingerprint: str
    inputs: str
    inputs_stamp: str
    skipped: tuple[Mapping[str, Any], ...]
    depth_figures: DepthFigures | None

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_compact(self) -> bool:
        return not self.styles

    @property
    def variants(self) -> int:
        """How many pairs it makes, whether or not their water is stored."""
        return len(self.styles) or self.settings["variants"]

    @property
    def built_for(self) -> str | None:
        """The side that it must be on, because of its photos or because the dataset is compact."""
        return self.settings.get("style_pool") or self.settings.get("compact_side")


def video_path(folder: Path, name: str) -> Path:
    return folder / "videos" / f"{name}.h5"


def split_path(folder: Path, side: str) -> Path:
    return folder / f"{side}.h5"


def split_paths(folder: Path) -> list[Path]:
    return [split_path(folder, side) for side in SIDES]


def video_paths(folder: Path) -> list[Path]:
    paths = (path for path in (folder / "videos").glob("*.h5") if not is_stray(path.name))
    return sorted(paths, key=lambda path: natural_order(path.name))


def is_release(folder: Path) -> bool:
    """Whether `folder` is a release. Either file tells, so the loss of the other is noticed."""
    sums = folder / SUMS
    return (folder / MANIFEST).exists() or (
        sums.is_file() and MANIFEST.encode() in sums.read_bytes()
    )


def require_videos(folder: Path) -> list[Path]:
    if paths := video_paths(folder):
        return paths
    raise SuveError(f"{folder} holds no videos. Run `suve build` or `suve demo` first.")


@contextmanager
def open_file(path: Path) -> Iterator[h5py.File]:
    """Open a video or split file. Whatever is wrong with it becomes one message."""
    try:
        with open_hdf5(path) as file:
            if file.attrs["format_version"] > COMPACT_VERSION:
                raise SuveError(f"{path} was written by a newer suve. Upgrade to read it.")
            yield file
    except (SuveError, PermissionError):
        raise
    except FileNotFoundError:
        raise SuveError(f"{path} is missing") from None
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise DamagedFile(f"{path} is damaged, or is not a suve file ({error})") from None


def variants_of(file: h5py.File) -> list[h5py.Dataset]:
    if file.attrs["format_version"] == COMPACT_VERSION:
        return []
    return [file[f"underwater/{k}"] for k in range(len(file["underwater"]))]


def labels_of(variant: h5py.Dataset) -> dict[str, str | int]:
    """A variant's condition and severity, if it has them."""
    if "condition" not in variant.attrs:
        return {}
    return {"condition": variant.attrs["condition"], "severity": int(variant.attrs["severity"])}


def camera_of(file: h5py.File) -> tuple[np.ndarray, float]:
    """Each frame's seconds, and the focal length in pixels: as stored, or else a Kinect's."""
    times = file["time"][()] if "time" in file else file["frame"][()] / USUAL_RATE
    return times, file.attrs.get("focal_length", USUAL_FOCAL * max(file["clean"].shape[1:3]))


def stores_water(settings: Mapping[str, Any]) -> bool:
    return settings.get("compact_side") != "train"


def compact_advice(folder: Path) -> str:
    return (
        f"{folder} is compact: its training videos store no water. "
        f"`suve build --from {folder} --out FOLDER` renders water for all its videos."
    )


def read_header(path: Path) -> VideoHeader:
    with open_file(path) as file:
        frames, height, width, _ = file["clean"].shape
        return VideoHeader(
            path=path,
            room=file.attrs["room"],
            frames=frames,
            size=Size(height, width),
            styles=tuple(variant.attrs["style"] for variant in variants_of(file)),
            labels=tuple(map(labels_of, variants_of(file))),
            has_depth="depth" in file,
            has_times="time" in file,
            # suve 0.1.0 had one revision for everything, which was 1, as each part's is at first.
            settings={k: v for k, v in json.loads(file.attrs["recipe"]).items() if k != "revision"},
            fingerprint=file.attrs["fingerprint"],
            inputs=file.attrs["inputs"],
            inputs_stamp=file.attrs.get("inputs_stamp", ""),
            skipped=tuple(json.loads(file.attrs["skipped"])),
            depth_figures=DepthFigures.from_attributes(file.attrs),
        )


def digest(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def fingerprint_of_all(headers: Iterable[VideoHeader]) -> str:
    return digest({header.name: header.fingerprint for header in headers})


def shared_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key in SHARED_SETTINGS}


def brief(value: Any) -> str:
    """A setting for a message: a hash is cut short, and a condition is its name and a hash."""
    if isinstance(value, list):
        return " ".join(
            f"{v['name']} ({digest(v)[:4]})" if isinstance(v, dict) else str(v) for v in value
        )
    return re.sub(r"([0-9a-f]{12})[0-9a-f]{52}", r"\1", str(value))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """The settings that changed, in words; empty if none did."""
    return ", ".join(
        f"{key} {brief(old.get(key))} -> {brief(new.get(key))}"
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    )


def mixed_settings(headers: list[VideoHeader]) -> list[str]:
    """A line for each video that was built unlike the first."""
    first = shared_settings(headers[0].settings) if headers else {}
    return [
        f"{header.name} was built with other settings than {headers[0].name} ({changes})"
        for header in headers
        if (changes := differences(first, shared_settings(header.settings)))
    ]
