"""Deciding which colour stream goes with which depth stream, or listing what stands in the way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from suve.errors import counted, some_of
from suve.sources.streams import STANDARD, Claim, FileStream

CHOOSE = "Say which files to take with --colour GLOB --depth GLOB."
CONTAINERS = {"results", "frames", "images", "data"}
SIDES = {"left", "right", "front", "back", "rear", "top", "bottom", "up", "down"}


class Match(NamedTuple):
    """The streams of one recording. Anything but one of each is a problem."""

    place: tuple[str, ...]
    colour: Sequence[FileStream]
    depth: Sequence[FileStream]

    @property
    def is_standard(self) -> bool:
        """Whether it is rgb/ beside depth/, whose files are one series whatever their names."""
        folders = [stream.folder for stream in self.colour or self.depth]
        return all(folder and folder[-1].lower() in STANDARD for folder in folders) and all(
            stream.folder[:-1] == self.place for stream in (*self.colour, *self.depth)
        )

    def folder_in(self, top: Path) -> Path:
        """What the scene is named after: office0, not office0/results."""
        told = [part for part in self.place if self.is_standard or part.lower() not in CONTAINERS]
        return top.joinpath(*told)

    @property
    def problem(self) -> str:
        if len(self.colour) == len(self.depth) == 1:
            return ""
        if self.colour and self.depth:
            return (
                f"its colour could be {listed(self.colour)}, and its depth {listed(self.depth)}. "
                f"{CHOOSE}"
            )
        lacking = "depth" if self.colour else "colour"
        return f"it has no {lacking} to go with {listed(self.colour or self.depth)}. {CHOOSE}"


def listed(streams: Iterable[FileStream]) -> str:
    patterns = Counter(stream.pattern_of(file) for stream in streams for file in stream.files)
    return some_of((f"{p} ({counted(n, 'file')})" for p, n in patterns.items()), 8)


def match_streams(streams: Iterable[FileStream]) -> Iterator[Match]:
    """A match for each place with both colour and depth, or with rgb/ or depth/ alone."""
    places: dict[tuple[str, ...], dict[str, list[FileStream]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for stream in streams:
        places[stream.place][stream.role].append(stream)
    for place, roles in places.items():
        colour, depth = roles["colour"], roles["depth"]
        if colour and depth:
            yield from _choose(place, colour, depth)
        elif lone := [s for s in colour + depth if s.claim == Claim.STANDARD]:
            yield Match(place, lone if colour else [], lone if depth else [])


def _choose(
    place: tuple[str, ...], colour: list[FileStream], depth: list[FileStream]
) -> Iterator[Match]:
    # Loose pictures beside the folders, such as a preview, are no rivals.
    colour, depth = (
        [stream for stream in some if stream.claim > Claim.UNNAMED] or some
        for some in (colour, depth)
    )
    # Colour that was moved to the depth's camera no longer fits depth that was moved to its own.
    if any(stream.claim == Claim.PREFERRED for stream in depth):
        colour = [stream for stream in colour if stream.claim < Claim.PREFERRED] or colour
    cameras = sorted({stream.camera for stream in colour} & {stream.camera for stream in depth})
    for camera in [()] if () in cameras else cameras:
        own = (_best([s for s in some if s.camera == camera]) for some in (colour, depth))
        yield Match((*place, "_".join(camera)) if camera and len(cameras) > 1 else place, *own)
    if not cameras:
        views = [
            {word for word in some[0].camera if word in SIDES or word.isdigit()}
            for some in (colour, depth)
        ]
        conflict = len(colour) == len(depth) == 1 and all(views) and views[0] != views[1]
        yield Match(place, [] if conflict else colour, depth)


def _best(streams: list[FileStream]) -> list[FileStream]:
    return [stream for stream in streams if stream.claim == max(s.claim for s in streams)]
