"""A dataset in figures."""

from pathlib import Path
from statistics import median
from typing import Any

from suve.dataset.folder import read_headers, split_is_stale
from suve.dataset.format import (
    COMPACT_VERSION,
    FORMAT_VERSION,
    VideoHeader,
    mixed_settings,
    shared_settings,
)
from suve.dataset.reader import read_frames
from suve.dataset.sides import SplitPlan
from suve.dataset.split import Split, read_sides
from suve.depth.figures import DepthFigures
from suve.streams import evenly_spaced


def count(videos: list[VideoHeader]) -> dict[str, int]:
    return {
        "videos": len(videos),
        "rooms": len({video.room for video in videos}),
        "pairs": sum(video.variants for video in videos),
        "frames": sum(video.frames for video in videos),
        "underwater_frames": sum(video.frames * len(video.styles) for video in videos),
        "styles": len({style for video in videos for style in video.styles}),
    } | ({"compact_videos": compact} if (compact := sum(v.is_compact for v in videos)) else {})


def summarise_split(split: Split) -> dict[str, Any]:
    return {"train": count(split.train), "test": count(split.test), "overlap": split.overlap()}


def summarise_depth(videos: list[VideoHeader]) -> dict[str, Any] | None:
    """The depth's figures overall and for each video, and what is implausible about any."""
    figures = {v.name: v.depth_figures or _sample_depth(v) for v in videos if v.has_depth}
    if not figures:
        return None
    scaled = {video.name for video in videos if video.settings.get("depth_scale")}
    each = {name: own._asdict() for name, own in figures.items()}
    doubts = {name: why for name, own in figures.items() if (why := own.doubt(name in scaled))}
    return DepthFigures.overall(figures.values())._asdict() | {"videos": each, "doubts": doubts}


def _sample_depth(video: VideoHeader) -> DepthFigures:
    depth, measured = (read_frames(video.path, name) for name in ("depth", "measured"))
    places = evenly_spaced(video.frames, 3)
    return DepthFigures.overall(DepthFigures.of_frame(depth[i], measured[i]) for i in places)


def summarise(folder: Path) -> dict[str, Any]:
    headers = read_headers(folder)
    lengths = [header.frames for header in headers]
    sides = read_sides(folder)
    plan = SplitPlan.read(folder)
    return {
        "format_version": COMPACT_VERSION if any(h.is_compact for h in headers) else FORMAT_VERSION,
        **count(headers),
        "labels": [*max((header.labels for header in headers), key=len)],
        "size": str(headers[0].size),
        "clip_length": {"min": min(lengths), "median": median(lengths), "max": max(lengths)},
        "bytes": sum(header.path.stat().st_size for header in headers),
        "depth": summarise_depth(headers),
        "recipe": shared_settings(headers[0].settings),
        "mixed_settings": mixed_settings(headers),
        "skipped_frames": {header.name: header.skipped for header in headers if header.skipped},
        "not_built": {
            name: plan.failed.get(name, "the build did not finish")
            for name in sorted({*plan.sides, *plan.failed} - {header.name for header in headers})
        },
        "split": summarise_split(Split.of(headers, sides)) if sides else None,
        "footage_was_compared": bool(plan.rooms),
        "split_is_stale": split_is_stale(folder, headers),
    }
