"""Reading the frame numbers and the times in a stream's file names."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from math import gcd
from statistics import median
from typing import NamedTuple

NUMBER = re.compile(r"\d+(?:\.\d+)?")
# Seconds between frames. Numbers that step more finely count frames, and do not time them.
SHORTEST_PERIOD = 0.008
_DAY = r"(?P<day>(?:19|20)\d\d\D?\d\d\D?\d\d)\D{0,4}"
_HOUR = r"(?P<hour>[0-2]\d)\D?(?P<minute>[0-5]\d)\D?(?P<second>[0-5]\d)"
_SPLIT_STAMPS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"{_DAY}{_HOUR}(?:\D?(?P<part>\d{{1,9}}))?",
        r"(?P<second>1\d{9})[-_](?P<part>\d{1,9})",
        rf"{_HOUR}[-_.:](?P<part>\d{{1,9}})(?![-_.]\d)",
        r"(?P<second>\d{1,9})[-_](?P<part>\d{1,9})(?![-_.]\d)",
    )
]


class Reading(NamedTuple):
    """One way to put a stream's files in order: a frame number or a time for each, or both."""

    numbers: Sequence[int] | None = None
    seconds: Sequence[float] | None = None


def read_names(stems: Sequence[str]) -> list[Reading]:
    """Each reading that tells all the names apart, the longest number first."""
    rows = [NUMBER.findall(stem) for stem in stems]
    columns = list(zip(*rows, strict=False))
    columns = [c for c in columns if len({text.lstrip("0") for text in c}) == len(c)]
    if len(stems) == 1:
        columns = [max(columns, key=lambda column: len(column[0]))]
    values = [tuple(map(float, row)) for row in rows]
    order = sorted(range(len(rows)), key=values.__getitem__)
    counted = any(_step(column) == 1 for column in columns)
    readings = [
        _reading(column, counted)
        for column in sorted(columns, key=lambda column: -len(column[0]))
        # The last field of a split number wraps round, and would shuffle the frames.
        if _step(column) == 1
        or all(float(column[a]) <= float(column[b]) for a, b in pairwise(order))
    ]
    if seconds := _split_stamps(stems):
        return [Reading(None, seconds), *(Reading(r.numbers) for r in readings if r.numbers)]
    return readings


def usual_step(values: Sequence[float]) -> float:
    return median([b - a for a, b in pairwise(sorted(values))] or [0])


def _step(column: Sequence[str]) -> float:
    return usual_step([float(text) for text in column])


def _reading(column: Sequence[str], beside_counter: bool) -> Reading:
    values, first = [float(text) for text in column], column[0].partition(".")[0].lstrip("0")
    step, dotted = usual_step(values), any("." in text for text in column)
    if first.startswith("1") and len(first) in (13, 16, 17, 19):  # Unix time, finer than seconds
        return Reading(None, [value / 10 ** (len(first) - 10) for value in values])
    unit = next((u for u in (1e3, 1e6, 1e9) if SHORTEST_PERIOD <= step / u < 2), None)
    if dotted:
        return Reading(None, [v / unit for v in values] if unit and len(first) != 10 else values)
    if any(len(text.lstrip("0")) >= 12 for text in column):
        return Reading(None, [value / (unit or 10 ** max(len(first) - 10, 0)) for value in values])
    numbers = [int(text) for text in column]
    steps = [b - a for a, b in pairwise(sorted(numbers))]
    if unit == 1e3:  # milliseconds jitter, where the numbers of every tenth frame do not
        is_clock = beside_counter and gcd(*steps) < step
    else:
        is_clock = beside_counter or 2 * sum(abs(s / step - 1) < 0.15 for s in steps) > len(numbers)
    if unit and is_clock:
        return Reading(numbers, [value / unit for value in values])
    return Reading(numbers)


def _split_stamps(stems: Sequence[str]) -> list[float] | None:
    """Seconds from names such as 20110510_124029_533343, or ROS's <secs>_<nsecs>."""
    for pattern in _SPLIT_STAMPS:
        if not pattern.search(stems[0]):
            continue
        found = [match for stem in stems if (match := pattern.search(stem))]
        try:
            wholes = [_whole_seconds(match.groupdict()) for match in found]
        except ValueError:
            continue
        is_dated = pattern in _SPLIT_STAMPS[:2]
        parts = [match["part"] or "" for match in found]
        digits = max(map(len, parts))
        dotted = all(m["part"] and m.string[m.start("part") - 1] == "." for m in found)
        # After a dot, lost zeros were at the end. After anything else they were at the start.
        fractions = [int(p or 0) / 10 ** (len(p) if dotted else digits) for p in parts]
        if not (dotted or digits in (0, 3, 6, 9)):
            if not is_dated or len(set(wholes)) == 1 or len(set(parts)) == len(parts):
                continue
            # A count of the frames within each second.
            most = max(int(part or 0) for part in parts) + 1
            fractions = [int(part or 0) / most for part in parts]
        if not is_dated and (
            len(set(wholes)) == len(wholes) or ("hour" not in pattern.groupindex and digits < 6)
        ):
            continue
        seconds = [whole + fraction for whole, fraction in zip(wholes, fractions, strict=True)]
        if len(set(seconds)) == len(stems) > 1 and usual_step(seconds) >= SHORTEST_PERIOD:
            return seconds
    return None


def _whole_seconds(fields: dict[str, str]) -> int:
    hour, minute, second = (int(fields.get(key, 0)) for key in ("hour", "minute", "second"))
    day = re.sub(r"\D", "", fields.get("day", "19700101"))
    days = datetime(int(day[:4]), int(day[4:6]), int(day[6:])) - datetime(1970, 1, 1)
    return ((days.days * 24 + hour) * 60 + minute) * 60 + second
