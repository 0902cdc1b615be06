"""Naming scenes and their rooms after their folders."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from suve.errors import SuveError
from suve.sources.scene import room_of

# As in 7-Scenes, chess/seq-01 and chess/seq-02 are two recordings of the room chess.
_RECORDING = r"seq[-_]?\d+"
_VIEW = rf"{_RECORDING}|(scan|cam|camera)[-_]?\d+|left|right"


def name_scenes(is_standard: Mapping[Path, bool]) -> dict[Path, tuple[str, str]]:
    """Each folder's name and room. Those of rgb/ and depth/ folders depend on no other layout."""
    takes = {
        folder
        for folder, standard in is_standard.items()
        if re.fullmatch(_RECORDING if standard else _VIEW, folder.name.lower())
    }
    names = _unique_names(is_standard, takes)
    names |= _unique_names([folder for folder in is_standard if is_standard[folder]], takes)
    require_unique(names.values())
    return {
        folder: (name, name.removesuffix(f"_{folder.name}") if folder in takes else room_of(name))
        for folder, name in names.items()
    }


def require_unique(names: Collection[str]) -> None:
    for name, uses in Counter(names).most_common(1):
        if uses > 1:
            raise SuveError(f"two scenes would both be named {name}. Rename one.")


def _unique_names(folders: Collection[Path], takes: Collection[Path]) -> dict[Path, str]:
    """Folders of one name take their parents' names too."""
    depths, names = {folder: 1 + (folder in takes) for folder in folders}, {}
    for _ in range(max((len(folder.parts) for folder in folders), default=0)):
        names = {folder: "_".join(folder.parts[1:][-depths[folder] :]) for folder in folders}
        uses = Counter(names.values())
        if len(uses) == len(names):
            break
        depths = {folder: depth + (uses[names[folder]] > 1) for folder, depth in depths.items()}
    return names
