"""Packing a release into zip archives, grouped into records that fit Zenodo's limits."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from tqdm import tqdm

from suve import files
from suve.dataset.format import SUMS
from suve.errors import SuveError
from suve.release.card import CARD
from suve.release.checksums import changed, read_sums
from suve.release.details import read_manifest

# Any two archives hold more than a tenth of a record, so it stays far below Zenodo's 100 files.
ARCHIVES_IN_A_FULL_RECORD = 10
# An upper bound on a file's zip headers and its line in the contents.
OVERHEAD = 2048
CONTENTS = "CONTENTS.txt"


def pack_for_zenodo(release: Path, out: Path, record_bytes: int) -> list[Path]:
    """Pack the archives still missing, checking each file, and return the records' folders."""
    details, manifest = read_manifest(release)
    sums = {SUMS: files.sha256_of(release / SUMS)} | read_sums(release)
    sizes = {name: (release / name).stat().st_size for name in sums}
    archives = _plan(details.stem, sizes, record_bytes)
    contents = _contents(details.stem, archives, sums).encode()
    folder = out / f"{details.stem}-zenodo"
    records = list(dict.fromkeys((folder / archive).parent for archive in archives))
    year, month, day = map(int, manifest["date"].split("-"))

    def add(archive: ZipFile, name: str) -> None:
        # Stored as it is, since the frames are compressed already, and with no trace of its owner.
        entry = ZipInfo(f"{details.stem}/{name}", (year, month, day, 0, 0, 0))
        entry.file_size, entry.external_attr = sizes[name], 0o100644 << 16
        found = hashlib.sha256()
        with (release / name).open("rb") as source, archive.open(entry, "w") as target:
            while block := source.read(2**20):
                found.update(block)
                bar.update(target.write(block))
        if found.hexdigest() != sums[name]:
            raise SuveError(changed(release / name))

    with files.locked(out):
        listed = folder / CONTENTS
        if any(folder.glob("[!.]*")) and not (listed.exists() and listed.read_bytes() == contents):
            raise SuveError(f"{folder} holds other files or another packing. Move it away.")
        for record in records:
            files.remove_partials(record)
        wanted = {path: names for path, names in archives.items() if not (folder / path).exists()}
        total = sum(sizes[name] for names in wanted.values() for name in names)
        files.require_space(out, total)
        files.write_atomically(listed, contents)
        with tqdm(desc="Packing", total=total, unit="B", unit_scale=True, leave=False) as bar:
            for path, names in wanted.items():
                with files.atomic_path(folder / path) as partial, ZipFile(partial, "w") as archive:
                    for name in names:
                        add(archive, name)
        for record in records:
            files.write_atomically(record / CONTENTS, contents)
            files.write_atomically(record / CARD, (release / CARD).read_bytes())
    return records


def _plan(stem: str, sizes: Mapping[str, int], record_bytes: int) -> dict[str, list[str]]:
    """Each archive's path, and the files in it."""
    room = record_bytes - sizes[CARD] - OVERHEAD * len(sizes)
    weights = {name: size + OVERHEAD for name, size in sizes.items()}
    largest = max(weights, key=weights.__getitem__)
    if weights[largest] > room:
        raise SuveError(
            f"{largest} ({sizes[largest] / 1e9:.3g} GB) does not fit, beside the card, in a record "
            f"of {record_bytes / 1e9:.3g} GB. Raise --record-size."
        )
    archives: dict[str, list[str]] = {}
    for number, record in enumerate(first_fit(weights, room), 1):
        for names in first_fit(record, room // ARCHIVES_IN_A_FULL_RECORD):
            archives[f"record-{number}/{stem}-part{len(archives) + 1:02}.zip"] = list(names)
    return archives


def first_fit(sizes: Mapping[str, int], limit: int) -> list[dict[str, int]]:
    """Each name in the first group that has room for it. One over the limit is alone."""
    groups: list[dict[str, int]] = []
    used: list[int] = []
    for name, size in sizes.items():
        place = next((i for i, total in enumerate(used) if total + size <= limit), len(used))
        if place == len(used):
            groups.append({})
            used.append(0)
        groups[place][name] = size
        used[place] += size
    return groups


def _contents(stem: str, archives: Mapping[str, list[str]], sums: Mapping[str, str]) -> str:
    lines = [
        f"{stem} is packed into the archives below. Unzip all of them, from every record, in one",
        f"folder. Then run `suve verify {stem}`, or `sha256sum -c {SUMS}` inside it.",
    ]
    for path, names in archives.items():
        lines += ["", path, *(f"  {sums[name]}  {name}" for name in names)]
    return "\n".join(lines) + "\n"
