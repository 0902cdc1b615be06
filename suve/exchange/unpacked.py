"""Finding the authors' GT/, UW/ and UW_test/ clips, wherever their archives were unpacked."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from suve.dataset.format import SIDES
from suve.dataset.lists import ListedClip, list_name, read_lists
from suve.errors import SuveError, counted, some_of
from suve.exchange.layout import CLEAN, RECORD_NAME, UNDERWATER, UNDERWATER_TEST
from suve.files import natural_order, walk_files
from suve.images.decode import IMAGE_SUFFIXES

ROLES = {role.lower(): role for role in (CLEAN, UNDERWATER, UNDERWATER_TEST)}


@dataclass(frozen=True)
class PngFolder:
    """A clip's folder. `files` maps each frame's stem to its file's name."""

    folder: Path
    files: dict[str, str]


@dataclass(frozen=True)
class UnpackedSuve:
    """A download's clips, by role and then by name. `export` is set if suve wrote them."""

    clips: Mapping[str, Mapping[str, PngFolder]]
    listed: list[ListedClip]
    export: Path | None

    def clips_of(self, scene: str, styles: Sequence[str]) -> list[PngFolder]:
        """The clean clip and then each variant, all with the same frames."""
        wanted = [(CLEAN, scene), *((UNDERWATER, f"{scene}_{style}") for style in styles)]
        found = []
        for role, name in wanted:
            roles = [role, UNDERWATER_TEST] if role == UNDERWATER else [role]
            if not (copies := [self.clips[r][name] for r in roles if name in self.clips[r]]):
                raise SuveError(f"{role}/{name} is missing or empty")
            found.append(max(copies, key=lambda clip: len(clip.files)))
        stems = {stem for clip in found for stem in clip.files}
        for clip in found:
            if lacking := sorted(stems - clip.files.keys(), key=natural_order):
                raise SuveError(
                    f"{clip.folder} lacks {counted(len(lacking), 'frame')} that the scene's other "
                    f"folders have ({some_of(lacking)})"
                )
        return found


def find_unpacked(root: Path, lists: Path | None) -> UnpackedSuve:
    """Find the clips and their split: from `lists`, list files below `root`, or else UW_test/."""
    top = Path(os.path.abspath(root))  # noqa: PTH100 (keep links' own names)
    folders: dict[Path, list[str]] = defaultdict(list)
    for path in walk_files(top):
        folders[path.parent].append(path.name)
    clips = _find_clips(top, folders)
    if not clips[CLEAN] or not (clips[UNDERWATER] or clips[UNDERWATER_TEST]):
        raise SuveError(
            f"found no {CLEAN}/<scene>/ and {UNDERWATER}/<scene>_<style id>/ folders of frames in "
            f"{root}. Unpack all the archives there first."
        )
    list_names = {list_name(side).lower() for side in SIDES}
    homes = [home for home, names in folders.items() if list_names & set(map(str.lower, names))]
    export = next((home for home, names in folders.items() if RECORD_NAME in names), None)
    if export and export not in homes and not lists:
        raise SuveError(f"the export in {export} did not finish. Run the same `suve export` again.")
    if len(homes) > 1 and not lists:
        raise SuveError(f"both {homes[0]} and {homes[1]} hold list files. Choose with --lists.")
    if lists or homes:
        return UnpackedSuve(clips, read_lists(lists or homes[0]), export)
    if not clips[UNDERWATER_TEST]:
        raise SuveError(
            f"{root} has neither {list_name('train')} nor {UNDERWATER_TEST}/, so its split is "
            "unknown. Give the folder of the two list files with --lists."
        )
    return UnpackedSuve(clips, _list_by_folders(clips), export)


def _find_clips(top: Path, folders: Mapping[Path, list[str]]) -> dict[str, dict[str, PngFolder]]:
    clips: dict[str, dict[str, PngFolder]] = {role: {} for role in ROLES.values()}
    for folder, names in folders.items():
        above = [parent for parent in folder.parents if parent.is_relative_to(top)]
        role = next((ROLES[p.name.lower()] for p in above if p.name.lower() in ROLES), None)
        if not role or not (files := _frames_among(folder, names)):
            continue
        first = clips[role].setdefault(folder.name, PngFolder(folder, files))
        if first.folder != folder:
            raise SuveError(
                f"both {first.folder} and {folder} hold this clip. Import a folder with one copy."
            )
    return clips


def _frames_among(folder: Path, names: list[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for name in names:
        stem, _, suffix = name.rpartition(".")
        if f".{suffix.lower()}" in IMAGE_SUFFIXES and files.setdefault(stem, name) != name:
            raise SuveError(f"{folder}: {files[stem]} and {name} are one frame. Remove one.")
    return files


def _list_by_folders(clips: Mapping[str, Mapping[str, PngFolder]]) -> list[ListedClip]:
    tested = {name.rpartition("_")[0] for name in clips[UNDERWATER_TEST]}
    underwater = {**clips[UNDERWATER_TEST], **clips[UNDERWATER]}
    return [
        ListedClip(match[1], match[2], len(underwater[name].files), SIDES[match[1] in tested])
        for name in sorted(underwater, key=natural_order)
        if (match := re.fullmatch(r"(.+)_([^_\s]+)", name))
    ]
