"""Anyone's RGB-D video: an rgb/ and a depth/ folder side by side."""

import os
import re
import statistics
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path

from suve.errors import SuveError
from suve.files import walk_files
from suve.images import IMAGE_SUFFIXES
from suve.sources.blobs import Blob, LooseFile
from suve.sources.scene import (
    RGBD,
    Content,
    Frame,
    Scene,
    Source,
    decode_colour,
    decode_depth,
    pair_by_number,
    room_of,
    to_metres,
)

ROLES = {"rgb": "rgb", "color": "rgb", "colour": "rgb", "depth": "depth"}
NUMBER = re.compile(r"\d+(?:\.\d+)?")


def find_rgbd(root: Path, depth_scale: float) -> Source:
    source = Source()
    top = Path(os.path.abspath(root))  # noqa: PTH100 (keep links' own names)
    found: dict[Path, dict[str, list[Blob]]] = defaultdict(lambda: {"rgb": [], "depth": []})
    for path in walk_files(top, source.note_unreadable):
        role = ROLES.get(path.parent.name.lower())
        if role and path.parent != top and path.suffix.lower() in IMAGE_SUFFIXES:
            found[path.parent.parent][role].append(LooseFile(path.parent, path.name))
    if not found:
        raise SuveError(f"found no rgb/ and depth/ folders of images in {root}")
    decode = partial(_decode, depth_scale)
    for folder, (name, room) in _name_scenes(found).items():
        try:
            frames = _pair(found[folder]["rgb"], found[folder]["depth"])
            source.scenes.append(Scene(name, room, "rgbd", frames, decode, 1, depth_scale))
        except SuveError as error:
            source.failures[name] = str(error)
    return source


def _decode(depth_scale: float, colour: Content, depth: Content) -> RGBD:
    return RGBD(decode_colour(colour), to_metres(decode_depth(depth), depth_scale, depth.name))


def _name_scenes(folders: Collection[Path]) -> dict[Path, tuple[str, str]]:
    """Each folder's name and room. Folders of one name take their parents' names too."""
    # As in 7-Scenes, chess/seq-01 and chess/seq-02 are two recordings of the room chess.
    takes = {folder for folder in folders if re.fullmatch(r"seq[-_]?\d+", folder.name.lower())}
    depths = {folder: 1 + (folder in takes) for folder in folders}
    for _ in range(max(len(folder.parts) for folder in folders)):
        names = {folder: "_".join(folder.parts[1:][-depths[folder] :]) for folder in folders}
        uses = Counter(names.values())
        depths = {folder: depth + (uses[names[folder]] > 1) for folder, depth in depths.items()}
    if max(uses.values()) > 1:
        raise SuveError(f"two folders would both be named {uses.most_common()[0][0]}. Rename one.")
    return {
        folder: (name, name.removesuffix(f"_{folder.name}") if folder in takes else room_of(name))
        for folder, name in names.items()
    }


def _pair(colour_files: list[Blob], depth_files: list[Blob]) -> tuple[Frame, ...]:
    if not colour_files or not depth_files:
        raise SuveError(f"it has no images in {'depth' if colour_files else 'rgb'}/")
    colour, depth = _by_key(colour_files), _by_key(depth_files)
    if any("." in key or len(key.lstrip("0")) >= 12 for key in depth):
        frames = _pair_by_time(*({_seconds(k): b for k, b in s.items()} for s in (colour, depth)))
    else:
        frames = pair_by_number(
            *({int(float(k)): b for k, b in s.items()} for s in (colour, depth))
        )
    if all(frame.problem for frame in frames):
        raise SuveError(
            "no colour and depth files share a time or a frame number "
            f"(such as {colour_files[0].name} and {depth_files[0].name})"
        )
    return frames


def _by_key(files: list[Blob]) -> dict[str, Blob]:
    """Each file under the number in its name that best tells the files apart."""
    numbered = [(numbers, f) for f in files if (numbers := NUMBER.findall(Path(f.name).stem))]
    if not numbered:
        raise SuveError(f"{files[0].name} has no time or frame number in its name")
    places = range(min(len(numbers) for numbers, _ in numbered))
    place = max(places, key=lambda p: (len({n[p] for n, _ in numbered}), len(numbered[0][0][p])))
    keyed: dict[str, Blob] = {}
    for numbers, file in numbered:
        first = keyed.setdefault(numbers[place].lstrip("0") or "0", file)
        if first is not file:
            raise SuveError(f"{first.name} and {file.name} have the same number. Remove one.")
    return keyed


def _seconds(key: str) -> float:
    """A whole number is Unix time in milli-, micro- or nanoseconds: ten digits are seconds."""
    return float(key) if "." in key else int(key) / 10 ** max(len(key) - 10, 0)


def _pair_by_time(colour: Mapping[float, Blob], depth: Mapping[float, Blob]) -> tuple[Frame, ...]:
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
        Frame(number, (partners[time], depth[time]))
        if time in partners
        else Frame(number, (depth[time],), f"{depth[time].name} {lonely}")
        for number, time in enumerate(depth_times)
    )
