"""The streams that the user chose with --colour and --depth."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import translate

from suve.errors import SuveError
from suve.sources.matching import Match, match_streams
from suve.sources.streams import Claim, FileStream, Folders
from suve.sources.words import meaning_of


def chosen_streams(folders: Folders, globs: Mapping[str, str]) -> list[FileStream]:
    """The streams that a glob for each role matches. A place is what the glob leaves open."""
    found = {role: list(_matching(folders, role, glob)) for role, glob in globs.items()}
    for role, glob in globs.items():
        found[role] = found[role] or list(_matching(folders, role, f"{glob.rstrip('/')}/*"))
    # A file that both match, as with *.png and *_depth.png, belongs to the narrower.
    narrow, wide = sorted(found.values(), key=lambda some: sum(len(s.files) for s in some))
    taken = {(stream.folder, file.name) for stream in narrow for file in stream.files}
    return narrow + [
        replace(s, files=files)
        for s in wide
        if (files := [file for file in s.files if (s.folder, file.name) not in taken])
    ]


def _matching(folders: Folders, role: str, glob: str) -> Iterator[FileStream]:
    *above, name = glob.removeprefix("./").split("/")
    if glob.startswith(("/", "~")) or ".." in above:
        raise SuveError(f"--{role} {glob} must lie below --rgbd's path, such as 'left/*.png'")
    wildcards = {"*": "([^/]*)", "?": "([^/])"}
    path = re.compile(
        "(.*/)?"
        + "".join(
            "(.*/)?"
            if part == "**"
            else "".join(wildcards.get(sign) or re.escape(sign) for sign in part) + "/"
            for part in above
        )
    )
    is_wanted = re.compile(translate(name)).match
    for folder, files in folders.items():
        match = path.fullmatch("".join(f"{part}/" for part in folder))
        if match and (wanted := [file for file in files if is_wanted(file.name)]):
            parts = "/".join(filter(None, match.groups())).split("/")
            place = tuple(filter(None, map(_without_role, parts)))
            yield FileStream(folder, wanted, role, Claim.NAMED, place)


def _without_role(part: str) -> str:
    role, _, rest = meaning_of(part, True)
    return "_".join(rest) if role not in ("", "other") else part


def match_chosen(streams: Sequence[FileStream]) -> Iterator[Match]:
    """Match what the user chose. Separate trees share no place, but the names of their scenes."""
    colour, depth = ([s for s in streams if s.role == role] for role in ("colour", "depth"))
    if {stream.place for stream in colour}.isdisjoint(stream.place for stream in depth):
        if len(colour) == len(depth) == 1:
            return iter([Match(colour[0].place, colour, depth)])
        places = {place for stream in depth for place in _tails(stream.place)}
        shared = places.intersection(place for stream in colour for place in _tails(stream.place))
        streams = [
            replace(s, place=next((p for p in _tails(s.place) if p in shared), s.place))
            for s in streams
        ]
    return match_streams(streams)


def _tails(place: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [place[start:] for start in range(len(place))]
