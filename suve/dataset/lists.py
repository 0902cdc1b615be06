"""The authors' list files: a line of `<scene>_<style id> <frames>` for each clip."""

import re
from pathlib import Path
from typing import NamedTuple

from suve.dataset.format import SIDES
from suve.errors import SuveError
from suve.files import is_stray


class ListedClip(NamedTuple):
    scene: str
    style: str
    frames: int
    side: str


def list_name(side: str) -> str:
    return f"meta_info_SUVE_{side}.txt"


def read_lists(folder: Path) -> list[ListedClip]:
    if not folder.is_dir():
        raise SuveError(f"the lists {folder} are not a folder")
    files = {path.name.lower(): path for path in folder.iterdir() if not is_stray(path.name)}
    clips = []
    for side in SIDES:
        if not (path := files.get(list_name(side).lower())):
            raise SuveError(f"{folder} has no {list_name(side)}")
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise SuveError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        for number, line in enumerate(lines, 1):
            if match := re.fullmatch(r"(.+)_([^_\s]+)\s+(\d+)", line.strip()):
                clips.append(ListedClip(match[1], match[2], int(match[3]), side))
            elif line.strip():
                raise SuveError(
                    f"{path}, line {number}: {line!r:.80} is not `<scene>_<style id> <frames>`"
                )
    return clips


def listed_sides(folder: Path) -> dict[str, str]:
    """Each listed scene's side."""
    sides: dict[str, str] = {}
    for clip in read_lists(folder):
        if sides.setdefault(clip.scene, clip.side) != clip.side:
            raise SuveError(f"{folder}: {clip.scene} is in both lists. Take it out of one.")
    return sides
