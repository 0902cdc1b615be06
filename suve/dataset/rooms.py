"""Finding which videos show one room: by their names, and by the pictures that they share."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from suve.dataset.format import VideoHeader, fingerprint_of_all, open_file
from suve.dataset.reader import read_frames
from suve.dataset.sides import SplitPlan
from suve.images.signatures import find_matches, signature
from suve.sources.scene import room_of
from suve.streams import evenly_spaced

# Of two cuts that overlap, one has an end inside the other. So it is enough to look for a few
# frames of each video, its ends among them, in all the frames of the others.
PROBES, PROBES_AT_EACH_END = 8, 4


def read_signatures(header: VideoHeader) -> np.ndarray:
    """A video's signatures in order of time. If its file holds none, they are made now."""
    with open_file(header.path) as file:
        if "signatures" in file.attrs:
            return file.attrs["signatures"]
    return np.array([signature(frame) for frame in read_frames(header.path, "clean")])


def with_rooms(headers: list[VideoHeader], plan: SplitPlan) -> list[VideoHeader]:
    """The headers, with one room for all videos that share a room's name or any footage."""
    if plan.rooms_among == fingerprint_of_all(headers):
        rooms = plan.rooms
    else:
        links = [(header.name, ("room", room_of(header.room))) for header in headers]
        links += [(header.name, ("inputs", header.inputs)) for header in headers]
        groups = connect([*links, *_shared_footage(headers)])
        names: dict[Hashable, str] = {}
        for header in sorted(headers, key=lambda header: header.room):
            names.setdefault(groups[header.name], room_of(header.room))
        rooms = {header.name: names[groups[header.name]] for header in headers}
    return [replace(header, room=rooms[header.name]) for header in headers]


def noting_rooms(plan: SplitPlan, headers: list[VideoHeader]) -> SplitPlan:
    """The plan, with the rooms that `with_rooms` found, so that nobody has to search again."""
    rooms = {header.name: header.room for header in headers}
    return replace(plan, rooms=rooms, rooms_among=fingerprint_of_all(headers))


def connect(links: Iterable[tuple[Hashable, Hashable]]) -> dict[Hashable, Hashable]:
    """For each end of a link, one leader of all that it is linked to, directly or not."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while leaders.setdefault(key, key) != key:
            leaders[key] = key = leaders[leaders[key]]
        return key

    for one, other in links:
        leaders[leader(other)] = leader(one)
    return {key: leader(key) for key in list(leaders)}


def _shared_footage(headers: list[VideoHeader]) -> Iterator[tuple[str, str]]:
    if len(headers) < 2:
        return
    frames = [read_signatures(header) for header in headers]
    probes = [each[_probe_places(len(each))] for each in frames]
    probe_owners, owners = (
        np.repeat(np.arange(len(headers)), [*map(len, stacks)]) for stacks in (probes, frames)
    )
    for rows, columns in find_matches(np.concatenate(probes), np.concatenate(frames)):
        for pair in np.unique(probe_owners[rows] * len(headers) + owners[columns]):
            yield headers[pair // len(headers)].name, headers[pair % len(headers)].name


def _probe_places(frames: int) -> list[int]:
    places = range(frames)
    ends = [*places[:PROBES_AT_EACH_END], *places[-PROBES_AT_EACH_END:]]
    return sorted({*ends, *evenly_spaced(frames, PROBES)})
