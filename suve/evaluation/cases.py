"""What is to be scored against what. A name or count without its match stops everything."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import numpy as np

from suve.dataset.folder import is_dataset, read_headers
from suve.dataset.reader import Frames, Pair, find_split, read_pairs
from suve.dataset.rooms import read_signatures
from suve.errors import SuveError, counted, some_of
from suve.files import natural_order
from suve.media import Clip, FrameFolder, Images, Photo, VideoFile, find_clips


@dataclass(frozen=True)
class FrameStream:
    """Frames from any source. `origin` names it in messages."""

    origin: str
    count: int
    frames: Callable[[], Iterable[np.ndarray]]
    rate: Fraction | None = None

    @classmethod
    def of(cls, source: Clip | Frames) -> "FrameStream":
        if isinstance(source, Frames):
            return cls(f"{source.name} of {source.path}", len(source), source.__iter__)
        origin = source.files[0] if len(source.files) == 1 else source.path
        return cls(str(origin), source.count, source.frames, source.rate)


@dataclass(frozen=True)
class Case:
    """One row of the results: a video or a photo. In a dataset, it knows its room's pictures."""

    name: str
    footage: FrameStream
    reference: FrameStream | None = None
    room_signatures: Callable[[], np.ndarray] | None = None
    labels: Mapping[str, str | int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.reference and self.reference.count != self.footage.count:
            raise SuveError(
                f"{self.footage.origin} has {counted(self.footage.count, 'frame')}, but "
                f"{self.reference.origin} has {self.reference.count:,}. "
                "They must hold the same frames."
            )


def find_cases(root: Path, reference: Path | None, images: Images) -> list[Case]:
    if is_dataset(root):
        if reference is not None:
            raise SuveError(f"{root} is a dataset and holds its references. Leave out --reference.")
        return _dataset_cases([(pair.name, pair.underwater, pair) for pair in _test_pairs(root)])
    if reference is None:
        return [Case(clip.name, FrameStream.of(clip)) for clip in find_clips(root, images)]
    if is_dataset(reference):
        return _against_dataset(root, reference)
    cases = [
        Case(clip.name, FrameStream.of(clip), FrameStream.of(wanted))
        for clip, wanted in _pair_clips(root, reference, images)
    ]
    return sorted(cases, key=lambda case: natural_order(case.name))


def _test_pairs(dataset: Path) -> list[Pair]:
    split = find_split(dataset, "test")
    if pairs := read_pairs(split):
        return pairs
    raise SuveError(f"{split} holds no videos. Build more rooms and run `suve split` again.")


def _dataset_cases(named: Sequence[tuple[str, Clip | Frames, Pair]]) -> list[Case]:
    """Each named footage against its pair's clean frames, with all the pictures of its room."""
    headers = read_headers(named[0][2].clean.path.parents[1])

    @cache
    def read(room: str) -> np.ndarray:
        return np.concatenate([read_signatures(video) for video in headers if video.room == room])

    return [
        Case(
            name,
            FrameStream.of(footage),
            FrameStream.of(pair.clean),
            partial(read, pair.room),
            pair.labels,
        )
        for name, footage, pair in named
    ]


def _against_dataset(root: Path, dataset: Path) -> list[Case]:
    clips = _by_name(find_clips(root, "frames"))
    pairs = {pair.name: pair for pair in _test_pairs(dataset)}
    # The authors' layout ends a name in a style id, not in k. All of a scene's share a reference.
    if Counter(map(_scene_of, clips)) != Counter(map(_scene_of, pairs)):
        _require_same_names(root, clips, dataset, pairs)
    scenes = {_scene_of(name): pair for name, pair in pairs.items()}
    if clips.keys() != pairs.keys():
        pairs = {name: replace(scenes[_scene_of(name)], labels={}) for name in clips}
    return _dataset_cases([(name, clip, pairs[name]) for name, clip in clips.items()])


def _scene_of(name: str) -> str:
    return re.sub(r"_\d+$", "_#", name)


def _pair_clips(root: Path, reference: Path, images: Images) -> list[tuple[Clip, Clip]]:
    """Pair by name: a video with a video or a folder of frames, and an image with an image."""
    own, wanted = find_clips(root, "frames"), find_clips(reference, "frames")
    if len(own) == len(wanted) == 1:
        lone = [clip for clip in (*own, *wanted) if clip.path in (root, reference)]
        has_video = any(isinstance(clip, VideoFile) for clip in lone)
        if len(lone) == 2 and (has_video or (root.is_file() and reference.is_file())):
            return [(own[0], wanted[0])]
    videos = {clip.name for clip in (*own, *wanted) if isinstance(clip, VideoFile)}
    own_parts, wanted_parts = _parts(root, own, videos), _parts(reference, wanted, videos)
    _require_same_names(root, own_parts, reference, wanted_parts)
    pairs = [(own_parts[name], wanted_parts[name]) for name in videos]
    # The references decide which images form a video, so that every method is grouped alike.
    folder_names = {file: clip.name for clip in own for file in clip.files}
    for clip in find_clips(reference, images):
        names = [_name_of(file, reference) for file in clip.files]
        if names[0] in videos or names[0] not in own_parts:
            continue
        files = tuple(own_parts[name].path for name in names)
        name = folder_names[files[0]] if len(files) > 1 else names[0]
        pairs.append((FrameFolder(name, files[0].parent, files), clip))
    return pairs


def _parts(root: Path, clips: Sequence[Clip], videos: Collection[str]) -> dict[str, Clip]:
    """What is matched by name: whole clips where a video is involved, and otherwise each image."""
    parts: list[Clip] = []
    for clip in clips:
        if clip.name in videos:
            parts.append(clip)
        else:
            parts += [Photo(_name_of(file, root), file) for file in clip.files]
    return _by_name(parts)


def _name_of(file: Path, root: Path) -> str:
    return file.stem if file == root else file.relative_to(root).with_suffix("").as_posix()


def _by_name(clips: Iterable[Clip]) -> dict[str, Clip]:
    named: dict[str, Clip] = {}
    for clip in clips:
        if (other := named.setdefault(clip.name, clip)) is not clip:
            raise SuveError(f"{other.path} and {clip.path} pair by the same name. Move one away.")
    return named


def _require_same_names(
    root: Path, names: Collection[str], reference: Path, wanted: Collection[str]
) -> None:
    faults = [
        f"only {place} has {some_of(alone)}"
        for place, held, others in ((root, names, wanted), (reference, wanted, names))
        if (alone := [name for name in held if name not in others])
    ]
    if faults:
        raise SuveError(
            f"the names do not match: {'; '.join(faults)}. Results and references pair by "
            "name, whatever their suffixes: rename or remove these."
        )
