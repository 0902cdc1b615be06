"""Telling whether a colour and a depth stream are one recording, several, or stills."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from suve.errors import SuveError
from suve.sources.blobs import Blob, stem_of
from suve.sources.clocks import usual_step
from suve.sources.pairing import Frames, NoOrder, pair_files
from suve.sources.scene import FrameFiles
from suve.sources.words import DIGITS, meaning_of


class Take(NamedTuple):
    """Frames that become one video. `label` tells it from the others of its folder."""

    label: str
    frames: Frames
    shares_room: bool = True


def find_takes(colour: Sequence[Blob], depth: Sequence[Blob], is_standard: bool) -> list[Take]:
    try:
        frames = pair_files(colour, depth)
    except NoOrder:
        if takes := _by_name(colour, depth):
            return takes
        if len(colour) == len(depth) == 1:
            return [Take("", (FrameFiles(0, (*colour, *depth)),))]
        raise
    # Names are paired whole where any number in them would pair only by chance.
    if not is_standard and frames[0].seconds is None and not _is_series(depth):
        return _by_name(colour, depth) or [Take("", frames)]
    return [Take("", frames)]


def _is_series(files: Sequence[Blob]) -> bool:
    """Whether the names differ only in numbers, of which the last counts the frames."""
    if len({DIGITS.sub("", stem_of(file)) for file in files}) > 1:
        return False
    ends = [re.search(r"\d[-_](\d+)\D*$", stem_of(file)) for file in files]
    return not all(ends) or len({end[1] for end in ends if end}) == len(files)


def _by_name(colour: Sequence[Blob], depth: Sequence[Blob]) -> list[Take]:
    """Pair the files whose names are the same but for their roles, if that pairs half the depth."""
    colours, depths = _by_words(colour), _by_words(depth)
    if 2 * len(colours.keys() & depths.keys()) < len(depths):
        return []
    series: dict[tuple[str, ...], dict[int, tuple[str, ...]]] = defaultdict(dict)
    for words in sorted(colours.keys() & depths.keys()):
        last = max((at for at, word in enumerate(words) if word.isdigit()), default=len(words))
        rest = (*words[:last], "", *words[last + 1 :]) if last < len(words) else words
        number = int(words[last]) if last < len(words) else 0
        if series[rest].setdefault(number, words) != words:
            raise SuveError(
                f"{depths[words].name} has the same number as another file. Remove one."
            )
    takes = []
    for rest, members in series.items():
        frames = [FrameFiles(n, (colours[w], depths[w])) for n, w in sorted(members.items())]
        # Several numbers that leap are a camera's place and angle, not its time.
        placed = any(word.isdigit() for word in rest)
        if len(frames) > 1 and (not placed or usual_step(list(members)) == 1):
            takes.append(Take("_".join(filter(None, rest)) * (len(series) > 1), tuple(frames)))
        else:
            takes += [Take(stem_of(f.blobs[0]), (FrameFiles(0, f.blobs),), placed) for f in frames]
    return takes


def _by_words(files: Sequence[Blob]) -> dict[tuple[str, ...], Blob]:
    named: dict[tuple[str, ...], Blob] = {}
    for file in files:
        if (twin := named.setdefault(meaning_of(stem_of(file)).rest, file)) is not file:
            raise SuveError(
                f"{file.name} and {twin.name} are named for the same frame. Remove one, or choose "
                "with --colour GLOB --depth GLOB."
            )
    return named
