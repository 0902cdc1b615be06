"""Writing train.h5 and test.h5, and measuring what the two share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import h5py

from suve.dataset.format import (
    SIDES,
    VideoHeader,
    changing,
    fingerprint_of_all,
    mixed_settings,
    open_file,
    read_headers,
    require_videos,
    split_path,
)
from suve.dataset.lists import listed_sides
from suve.dataset.sides import Member, SplitPlan, choose_sides
from suve.dataset.writer import create_file
from suve.errors import SuveError, counted, some_of


@dataclass(frozen=True)
class Split:
    train: list[VideoHeader]
    test: list[VideoHeader]

    @classmethod
    def of(cls, headers: list[VideoHeader], sides: Mapping[str, str]) -> "Split":
        return cls(*([h for h in headers if sides.get(h.name) == side] for side in SIDES))

    def overlap(self) -> dict[str, int]:
        rooms = {video.room for video in self.train}
        train_styles, test_styles = (
            {style for video in side for style in video.styles} for side in (self.train, self.test)
        )
        return {
            "test_videos": len(self.test),
            "test_videos_in_training_rooms": sum(video.room in rooms for video in self.test),
            "test_styles": len(test_styles),
            "test_styles_in_training": len(test_styles & train_styles),
        }

    def leaks(self) -> bool:
        overlap = self.overlap()
        return bool(overlap["test_videos_in_training_rooms"] or overlap["test_styles_in_training"])


def split_dataset(folder: Path, lists: Path | None, say: Callable[[str], None]) -> Split:
    """Split as the lists say, or else as the build planned."""
    require_videos(folder)
    with changing(folder):
        headers = read_headers(folder)
        if mixed := mixed_settings(headers):
            raise SuveError(f"{mixed[0]}. Finish the build, or delete the videos that differ.")
        plan = SplitPlan.read(folder)
        sides = listed_sides(lists) if lists else plan.sides
        built = {header.name for header in headers}
        if absent := sorted(sides.keys() - built):
            say(f"Not built, so left out: {counted(len(absent), 'video')} ({some_of(absent)}).")
        split = Split.of(headers, sides)
        if lists or plan.from_lists:
            if not built & sides.keys():
                raise SuveError(f"the lists name none of the videos in {folder}")
            if rest := sorted(built - sides.keys()):
                say(f"Not listed, so left out: {counted(len(rest), 'video')} ({some_of(rest)}).")
        elif built - sides.keys() or split.leaks() or not (split.train and split.test):
            split = Split.of(headers, choose_sides(_linked_groups(headers), plan.seed))
            if not split.test:
                say("All videos share a room or a style, so none is left for testing.")
        write_split(folder, split, headers)
    return split


def _linked_groups(headers: list[VideoHeader]) -> dict[str, Member]:
    """Group the videos that share a room or a style, directly or through other videos."""
    leaders: dict[str, str] = {}

    def leader(key: str) -> str:
        while leaders.setdefault(key, key) != key:
            key = leaders[key]
        return key

    for header in headers:
        for style in header.styles:
            leaders[leader(f"style {style}")] = leader(f"room {header.room}")
    return {h.name: Member(leader(f"room {h.room}"), h.frames) for h in headers}


def remove_split(folder: Path) -> None:
    for side in SIDES:
        split_path(folder, side).unlink(missing_ok=True)


def write_split(folder: Path, split: Split, headers: list[VideoHeader]) -> None:
    """`headers` are all of the dataset's videos, also those on neither side."""
    # An old test.h5 beside a new train.h5 would leak.
    remove_split(folder)
    for side in SIDES:
        with create_file(split_path(folder, side)) as (file, _):
            file.attrs.update(split=side, videos_fingerprint=fingerprint_of_all(headers))
            for video in getattr(split, side):
                target = f"videos/{video.path.name}"
                for k in range(len(video.styles)):
                    pair = file.create_group(f"{video.name}_{k}")
                    pair["underwater"] = h5py.ExternalLink(target, f"/underwater/{k}")
                    for name in ("clean", "depth") if video.has_depth else ("clean",):
                        pair[name] = h5py.ExternalLink(target, f"/{name}")


def read_sides(folder: Path) -> dict[str, str]:
    """Each video's side according to the split files; empty before `suve split`."""
    sides: dict[str, str] = {}
    for side in SIDES:
        if split_path(folder, side).exists():
            with open_file(split_path(folder, side)) as file:
                sides |= {pair.rpartition("_")[0]: side for pair in file}
    return sides


def split_is_stale(folder: Path, headers: list[VideoHeader]) -> bool:
    """Whether videos were added, removed or rebuilt after the split."""
    paths = [path for side in SIDES if (path := split_path(folder, side)).exists()]
    for path in paths:
        with open_file(path) as file:
            if file.attrs["videos_fingerprint"] != fingerprint_of_all(headers):
                return True
    return False
