"""Sorting the files below a path into streams of colour, of depth and of other things."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from suve.files import walk_files
from suve.images.decode import IMAGE_SUFFIXES, UNREAD_KINDS
from suve.sources.blobs import LooseFile
from suve.sources.formats import ARRAY_READERS
from suve.sources.scene import FoundScenes
from suve.sources.words import meaning_of

Folders = Mapping[tuple[str, ...], Sequence[LooseFile]]
STANDARD = {"rgb": "colour", "color": "colour", "colour": "colour", "depth": "depth"}
# A picture that cannot be read keeps its place, and is reported with the cause.
SUFFIXES = {*IMAGE_SUFFIXES, *UNREAD_KINDS, *ARRAY_READERS}
_DIGITS = re.compile(r"\d+")


class Claim(IntEnum):
    """How surely a stream is the one to take."""

    UNNAMED, NAMED, STANDARD, PREFERRED = range(4)


class _FileKind(NamedTuple):
    role: str
    aligned: bool
    is_array: bool


@dataclass(frozen=True, eq=False)
class FileStream:
    """Files of one kind in one folder. Streams of one `place` may belong together.

    `place` is the folder's path without the part that names the role, and `camera` what else that
    part says: ("P001",) and ("left",) for P001/depth_left.
    """

    folder: tuple[str, ...]
    files: Sequence[LooseFile]
    role: str
    claim: Claim
    place: tuple[str, ...]
    camera: tuple[str, ...] = ()

    @property
    def pattern(self) -> str:
        """A glob that shows which files these are."""
        stem, _, suffix = self.files[0].name.rpartition(".")
        return "/".join([*self.folder, re.sub(r"\d+([-_.]\d+)*", "*", stem) + f".{suffix}"])


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def list_folders(top: Path, found: FoundScenes) -> Folders:
    """The pictures and arrays in each folder, by its path below `top`."""
    folders: dict[tuple[str, ...], list[LooseFile]] = {}
    for path in walk_files(top, found.note_unreadable):
        if suffix_of(path.name) in SUFFIXES and path != top:
            files = folders.setdefault(path.parts[len(top.parts) : -1], [])
            files.append(LooseFile(files[0].folder if files else path.parent, path.name))
    return folders


def named_streams(folders: Folders, takes_disparity: bool) -> Iterator[FileStream]:
    """The streams as their names describe them."""
    for folder, files in folders.items():
        kinds = defaultdict(list)
        for file in files:
            role, aligned, _ = meaning_of(_DIGITS.sub("0", file.name.rpartition(".")[0]))
            kinds[_FileKind(role, aligned, suffix_of(file.name) in ARRAY_READERS)].append(file)
        standard = STANDARD.get(folder[-1].lower(), "") if folder else ""
        roles = [meaning_of(part, True).role for part in folder]
        if not standard and _holds_both(kinds, roles[-1] if roles else ""):
            roles = []
        above = next(filter(None, reversed(roles)), "")
        merged: dict[tuple[str, Claim], list[LooseFile]] = defaultdict(list)
        for kind, some in kinds.items():
            merged[_claim(kind, kinds, standard, above)] += some
        for (role, claim), some in merged.items():
            place, camera = folder, tuple[str, ...]()
            if role in roles:
                at = len(roles) - 1 - roles[::-1].index(role)
                _, aligned, camera = meaning_of(folder[at], True)
                place = folder[:at] + folder[at + 1 :]
                claim = Claim.PREFERRED if aligned and role == "depth" else claim
            if role == "disparity" and takes_disparity:
                role, claim = "depth", Claim.PREFERRED
            yield from (
                FileStream(folder, own, role, claim, place, camera) for own in _by_suffix(some)
            )


def _holds_both(kinds: Collection[_FileKind], own_role: str) -> bool:
    """Whether a folder has colour beside depth. In one of depth, other pictures show the depth."""
    maps = ("depth", "disparity")
    colour = ("colour",) if own_role in maps else ("colour", "")
    return any(kind.role in maps for kind in kinds) and any(
        kind.role in colour and not kind.is_array for kind in kinds
    )


def _claim(
    kind: _FileKind, kinds: Collection[_FileKind], standard: str, above: str
) -> tuple[str, Claim]:
    """The role of some of a folder's files. Maps are often named after their colour frames."""
    if standard:
        foreign = kind.role == "other" or (standard, kind.role) == ("colour", "depth")
        role = kind.role if foreign and any(k.role != kind.role for k in kinds) else standard
        claim = Claim.STANDARD if role == standard and not kind.is_array else Claim.NAMED
    else:
        role = above if above and kind.role in ("", "colour") else kind.role
        claim = Claim.NAMED if role else Claim.UNNAMED
        role = role or ("depth" if kind.is_array else "colour")
    if kind.is_array and role == "colour":
        return "other", claim
    return role, Claim.PREFERRED if kind.aligned and role == "depth" else claim


def _by_suffix(files: list[LooseFile]) -> list[list[LooseFile]]:
    """0.jpg and 1.png are one stream, but 0.jpg and 0.png are two."""
    if len({file.name.rpartition(".")[0] for file in files}) == len(files):
        return [files]
    kinds = defaultdict(list)
    for file in files:
        kinds[suffix_of(file.name)].append(file)
    return list(kinds.values())
