"""The videos that an export or a release hands on: those of an up-to-date split."""

from pathlib import Path

from suve.dataset.folder import require_current_split
from suve.dataset.format import SIDES, VideoHeader, split_path
from suve.dataset.split import read_sides, unnoticed_leak
from suve.errors import SuveError, counted, log, some_of


def videos_of_split(
    folder: Path, headers: list[VideoHeader]
) -> tuple[list[VideoHeader], dict[str, str]]:
    """Those of `headers` that are on a side, and each one's side."""
    if not all(split_path(folder, side).exists() for side in SIDES):
        raise SuveError(f"{folder} is not split. Run `suve split` first.")
    require_current_split(folder, headers)
    if leak := unnoticed_leak(folder, headers):
        raise SuveError(leak)
    sides = read_sides(folder)
    if rest := [header.name for header in headers if header.name not in sides]:
        log.info(f"On neither side, so left out: {counted(len(rest), 'video')} ({some_of(rest)}).")
    return [header for header in headers if header.name in sides], sides
