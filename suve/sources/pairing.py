"""Pairing colour and depth files by the time or the frame number in their names."""

import re
import statistics
from bisect import bisect_left
from collections.abc import Mapping
from itertools import pairwise, product
from pathlib import Path

from suve.errors import SuveError
from suve.sources.blobs import Blob
from suve.sources.scene import (
    FrameFiles,
    pair_by_number,
)

NUMBER = re.compile(r"\d+(?:\.\d+)?")


def pair_files(colour_files: list[Blob], depth_files: list[Blob]) -> tuple[FrameFiles, ...]:
    """Names may hold several numbers. Take the first reading that pairs at least half the files."""
    if not colour_files or not depth_files:
        raise SuveError(f"it has no images in {'depth' if colour_files else 'rgb'}/")
    best: tuple[FrameFiles, ...] = ()
    for colour, depth in product(_keyings(colour_files), _keyings(depth_files)):
        frames = _pair_by_key(colour, depth)
        if 2 * _whole(frames) >= min(len(colour), len(depth)):
            return frames
        best = max(best, frames, key=_whole)
    if not best:
        raise SuveError(
            "no colour and depth files share a time or a frame number "
            f"(such as {colour_files[0].name} and {depth_files[0].name})"
        )
    return best


def _whole(frames: tuple[FrameFiles, ...]) -> int:
    return sum(not frame.problem for frame in frames)


def _keyings(files: list[Blob]) -> list[dict[str, Blob]]:
    """The files under each number in their names that tells them all apart, the longest first."""
    numbered = [(numbers, f) for f in files if (numbers := NUMBER.findall(Path(f.name).stem))]
    if not numbered:
        raise SuveError(f"{files[0].name} has no time or frame number in its name")
    places = range(min(len(numbers) for numbers, _ in numbered))
    keyings = [
        {numbers[place].lstrip("0") or "0": file for numbers, file in numbered}
        for place in sorted(places, key=lambda place: -len(numbered[0][0][place]))
    ]
    if distinct := [keyed for keyed in keyings if len(keyed) == len(numbered)]:
        return distinct if len(numbered) > 1 else distinct[:1]
    kept = set(max(keyings, key=len).values())
    twin = next(file for _, file in numbered if file not in kept)
    raise SuveError(f"{twin.name} has the same number as another file. Remove one.")


def _pair_by_key(colour: Mapping[str, Blob], depth: Mapping[str, Blob]) -> tuple[FrameFiles, ...]:
    if any("." in key or len(key) >= 12 for key in depth):
        return _pair_by_time(*({_seconds(k): b for k, b in s.items()} for s in (colour, depth)))
    return pair_by_number(*({int(float(k)): b for k, b in s.items()} for s in (colour, depth)))


def _seconds(key: str) -> float:
    """A whole number is Unix time in milli-, micro- or nanoseconds: ten digits are seconds."""
    return float(key) if "." in key else int(key) / 10 ** max(len(key) - 10, 0)


def _pair_by_time(
    colour: Mapping[float, Blob], depth: Mapping[float, Blob]
) -> tuple[FrameFiles, ...]:
    """Closest pairs first, each file at most once. Frames are numbered in the depth's order."""
    colour_times, depth_times = sorted(colour), sorted(depth)
    period = statistics.median([b - a for a, b in pairwise(colour_times)] or [0])
    widest = min(max(period / 2, 0.02), 0.05)
    candidates = []
    for time in depth_times:
        later = bisect_left(colour_times, time)
        candidates += [
            (abs(c - time), time, c) for c in colour_times[max(later - 1, 0) : later + 1]
        ]
    unused, partners = dict(colour), {}
    for gap, time, colour_time in sorted(candidates):
        if gap <= widest and time not in partners and colour_time in unused:
            partners[time] = unused.pop(colour_time)
    lonely = f"has no colour frame of its own within {widest * 1000:.0f} ms"
    return tuple(
        FrameFiles(number, (partners[time], depth[time]), seconds=time)
        if time in partners
        else FrameFiles(number, (depth[time],), f"{depth[time].name} {lonely}", time)
        for number, time in enumerate(depth_times)
    )
