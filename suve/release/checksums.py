"""Checking a release against its SHA256SUMS, as `sha256sum` does."""

import re
from pathlib import Path, PureWindowsPath

from tqdm import tqdm

from suve.compute import frame_pool, usable_cores
from suve.dataset.format import MANIFEST, SUMS, video_paths
from suve.errors import SuveError
from suve.files import sha256_of


def read_sums(folder: Path) -> dict[str, str]:
    """Each file's SHA-256, by its path within the release."""
    path = folder / SUMS
    if not path.exists():
        raise SuveError(f"{path} is missing. Fetch it again.")
    sums = {}
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    for number, line in enumerate(lines, 1):
        match = re.fullmatch(r"([0-9a-f]{64}) [ *]([^\0-\x1f]+)", line)
        if match and _stays_inside(match[2]):
            sums[match[2]] = match[1]
        elif line.strip():
            raise SuveError(f"{path} is damaged at line {number}. Fetch it again.")
    if MANIFEST not in sums:
        raise SuveError(f"{path} is incomplete. Fetch it again.")
    return sums


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # knows both kinds of separator
    return not path.anchor and ".." not in path.parts


def release_problems(folder: Path) -> list[str]:
    """A line for each file that is not as it was released. HDF5 never sees a damaged one."""
    try:
        sums = read_sums(folder)
    except SuveError as error:
        return [str(error)]

    def check(name: str) -> str | None:
        if not (path := folder / name).is_file():
            return f"{path} is missing, though {SUMS} lists it. Fetch it again."
        return None if sha256_of(path) == sums[name] else changed(path)

    with frame_pool(usable_cores()) as pool:
        found = list(tqdm(pool.map(check, sums), "Verifying", len(sums), unit="file", leave=False))
    return [problem for problem in found if problem] + [
        f"{path} is not part of the release: {SUMS} does not list it"
        for path in video_paths(folder)
        if f"videos/{path.name}" not in sums
    ]


def changed(path: Path) -> str:
    return f"{path} does not match {SUMS}: it is damaged or was edited. Fetch it again."
