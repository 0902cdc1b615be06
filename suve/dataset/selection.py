"""The videos that an export or a release hands on: those of an up-to-date split."""

from pathlib import Path

from suve.dataset.folder import mention, require_current_split
from suve.dataset.format import VideoHeader, split_paths
from suve.dataset.split import read_sides, unnoticed_leak
from suve.errors import SuveError


def videos_of_split(
    folder: Path, headers: list[VideoHeader]
) -> tuple[list[VideoHeader], dict[str, str]]:
    """Those of `headers` that are on a side, and each one's side."""
    if not all(path.exists() for path in split_paths(folder)):
        raise SuveError(f"{folder} is not split. Run `suve split` first.")
    require_current_split(folder, headers)
    if leak := unnoticed_leak(folder, headers):
        raise SuveError(leak)
    sides = read_sides(folder)
    mention("On neither side, so left out", [h.name for h in headers if h.name not in sides])
    return [header for header in headers if header.name in sides], sides
