"""Writing train.h5 and test.h5, and measuring what the two share."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import h5py

from suve.dataset.folder import changing, mention
from suve.dataset.format import (
    COMPACT_VERSION,
    SIDES,
    VideoHeader,
    fingerprint_of_all,
    is_release,
    mixed_settings,
    open_file,
    read_header,
    require_videos,
    split_paths,
)
from suve.dataset.lists import listed_sides
from suve.dataset.rooms import connect, noting_rooms, with_rooms
from suve.dataset.sides import Member, SplitPlan, choose_sides
from suve.dataset.writer import create_file
from suve.errors import SuveError, log, some_of
from suve.files import atomic_paths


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


def split_dataset(folder: Path, lists: Path | None) -> Split:
    """Split as the lists say, or else as the build planned."""
    require_videos(folder)
    with changing(folder):
        headers = [read_header(path) for path in require_videos(folder)]
        if mixed := mixed_settings(headers):
            raise SuveError(f"{mixed[0]}. Finish the build, or delete the videos that differ.")
        plan = SplitPlan.read(folder)
        headers = with_rooms(headers, plan)
        if plan.unlisted:  # their build may have been stopped before it compared their footage
            videos = {h.name: Member(h.room, h.frames) for h in headers if h.name in plan.sides}
            plan = replace(plan, sides=plan.sides | plan.settled(videos, {}).sides)
        sides = listed_sides(lists) if lists else plan.sides
        built = {header.name for header in headers}
        mention("Not built, so left out", sorted(sides.keys() - built))
        split = Split.of(headers, sides)
        if lists or plan.from_lists:
            if not built & sides.keys():
                raise SuveError(f"the lists name none of the videos in {folder}")
            mention("Not listed, so left out", sorted(built - sides.keys()))
        elif built - sides.keys() or split.leaks() or not (split.train and split.test):
            compact = {header.name: "train" for header in headers if header.is_compact}
            chosen = choose_sides(_linked_groups(headers), plan.seed, compact, preferred=sides)
            split, plan = Split.of(headers, chosen), replace(plan, sides=sides | chosen)
            if not split.test:
                log.info("All videos share a room or a style, so none is left for testing.")
        if waterless := [header.name for header in split.test if header.is_compact]:
            raise SuveError(
                f"{some_of(waterless)} cannot be tested on: compact videos store no water. "
                "Run `suve build` again, with --overwrite and any --lists."
            )
        noting_rooms(plan, headers).write(folder)
        write_split(folder, split, headers)
    return split


def _linked_groups(headers: list[VideoHeader]) -> dict[str, Member]:
    """Group the videos that share a room or a style, directly or through other videos."""
    groups = connect((h.room, ("style", s)) for h in headers for s in h.styles or [h.room])
    return {header.name: Member(str(groups[header.room]), header.frames) for header in headers}


def remove_split(folder: Path) -> None:
    for path in split_paths(folder):
        path.unlink(missing_ok=True)


def write_split(folder: Path, split: Split, headers: list[VideoHeader]) -> None:
    """Write train.h5 and test.h5. `headers` are all the videos, also those on neither side."""
    fingerprint = fingerprint_of_all(headers)
    with atomic_paths(*split_paths(folder)) as partials:
        for side, partial in zip(SIDES, partials, strict=True):
            with create_file(partial) as (file, _):
                file.attrs.update(split=side, videos_fingerprint=fingerprint)
                for video in getattr(split, side):
                    _link_pairs(file, video)


def _link_pairs(split: h5py.File, video: VideoHeader) -> None:
    target = f"videos/{video.path.name}"
    if video.is_compact:
        split.attrs["format_version"] = COMPACT_VERSION
    for k in range(video.variants):
        pair = split.create_group(f"{video.name}_{k}")
        if not video.is_compact:
            pair["underwater"] = h5py.ExternalLink(target, f"/underwater/{k}")
        for name in ("clean", "depth") if video.has_depth else ("clean",):
            pair[name] = h5py.ExternalLink(target, f"/{name}")


def read_sides(folder: Path) -> dict[str, str]:
    """Each video's side according to the split files; empty before `suve split`."""
    sides: dict[str, str] = {}
    for side, path in zip(SIDES, split_paths(folder), strict=True):
        if path.exists():
            with open_file(path) as file:
                sides |= {pair.rpartition("_")[0]: side for pair in file}
    return sides


def unnoticed_leak(folder: Path, headers: list[VideoHeader]) -> str:
    """A message if the sides share footage that was not looked for when they were chosen."""
    plan, sides = SplitPlan.read(folder), read_sides(folder)
    if is_release(folder) or not sides:
        return ""
    if Split.of(with_rooms(headers, plan), sides).overlap() == Split.of(headers, sides).overlap():
        return ""
    return f"the two sides of {folder} show the same room under different names. Run `suve split`."
