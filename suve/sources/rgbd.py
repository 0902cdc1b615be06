"""Your own scenes, each with rgb/ and depth/ folders."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from suve.errors import SuveError, counted, log, some_of
from suve.files import walk_files
from suve.images.decode import IMAGE_SUFFIXES, UNREAD_KINDS
from suve.settings import Schema
from suve.sources import Source
from suve.sources.blobs import Blob, LooseFile
from suve.sources.pairing import pair_files
from suve.sources.scene import (
    RGBD,
    Content,
    FoundScenes,
    Scene,
    decode_colour,
    decode_depth,
    room_of,
    to_metres,
)

ROLES = {"rgb": "rgb", "color": "rgb", "colour": "rgb", "depth": "depth"}


class Settings(Schema, frozen=True):
    depth_scale: Annotated[float, Meta(gt=0, le=1e9)]
    """Depth units in a metre: 1000 for millimetres, 5000 for TUM."""


def find_rgbd(root: Path, depth_scale: float) -> FoundScenes:
    source = FoundScenes()
    top = Path(os.path.abspath(root))  # noqa: PTH100 (keep links' own names)
    found: dict[Path, dict[str, list[Blob]]] = defaultdict(lambda: {"rgb": [], "depth": []})
    for path in walk_files(top, source.note_unreadable):
        role = ROLES.get(path.parent.name.lower())
        # A picture that cannot be read keeps its place, and is reported with the cause.
        if role and path.parent != top and path.suffix.lower() in {*IMAGE_SUFFIXES, *UNREAD_KINDS}:
            found[path.parent.parent][role].append(LooseFile(path.parent, path.name))
    if not found:
        raise SuveError(f"found no rgb/ and depth/ folders of images in {root}")
    decode = partial(_decode, depth_scale)
    for folder, (name, room) in _name_scenes(found).items():
        try:
            frames = pair_files(found[folder]["rgb"], found[folder]["depth"])
            source.scenes.append(Scene(name, room, "rgbd", frames, decode))
        except SuveError as error:
            source.failures[name] = str(error)
            continue
        placed = {blob for frame in frames for blob in frame.blobs}
        if rest := [blob.name for blob in found[folder]["rgb"] if blob not in placed]:
            lonely = f"{counted(len(rest), 'colour frame')} without depth ({some_of(rest, 3)})"
            log.info(f"{name}: left out {lonely}.")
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


PART = Source(find=find_rgbd, settings=Settings, card="RGB-D footage that the publisher supplied")
