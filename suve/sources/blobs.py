"""Source files, whether they lie loose or inside a zip or a tar."""

import struct
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from isal import isal_zlib

from suve.errors import SuveError

LARGEST_FILE = 256 * 2**20


class Blob(Protocol):
    @property
    def name(self) -> str: ...

    def size(self) -> int: ...

    def read(self) -> bytes: ...

    def stamp(self) -> str:
        """Cheap to get, and different whenever the content may be."""


def stem_of(file: Blob) -> str:
    return file.name.rpartition(".")[0]


def file_stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "unreadable"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _require_sane_size(name: str, size: int) -> None:
    if size > LARGEST_FILE:
        raise SuveError(f"{name} is over the limit of {LARGEST_FILE >> 20} MiB for one frame")


@dataclass(frozen=True, slots=True)
class LooseFile:
    folder: Path
    name: str

    def size(self) -> int:
        return (self.folder / self.name).stat().st_size

    def read(self) -> bytes:
        _require_sane_size(self.name, self.size())
        return (self.folder / self.name).read_bytes()

    def stamp(self) -> str:
        return file_stamp(self.folder / self.name)


@dataclass(frozen=True, slots=True)
class TarMember:
    archive: Path
    name: str
    offset: int
    length: int

    def size(self) -> int:
        return self.length

    def read(self) -> bytes:
        _require_sane_size(self.name, self.length)
        with self.archive.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.length)

    def stamp(self) -> str:
        return f"{file_stamp(self.archive)} {self.offset}"


@dataclass(frozen=True, slots=True)
class ZipMember:
    """Read by offset: ZipFile would load the release's million-entry index for every reader."""

    archive: Path
    name: str
    offset: int
    length: int
    packed_length: int
    deflated: bool
    crc: int

    def size(self) -> int:
        return self.length

    def read(self) -> bytes:
        _require_sane_size(self.name, max(self.length, self.packed_length))
        try:
            with self.archive.open("rb") as file:
                file.seek(self.offset)
                file.seek(sum(struct.unpack("<26xHH", file.read(30))), 1)
                data = file.read(self.packed_length)
            if self.deflated:
                data = isal_zlib.decompressobj(-15).decompress(data, self.length + 1)
            if isal_zlib.crc32(data) == self.crc:
                return data
        except (isal_zlib.error, struct.error):  # type: ignore[misc]
            pass
        raise SuveError(f"{self.name} is damaged in {self.archive.name}")

    def stamp(self) -> str:
        return f"{file_stamp(self.archive)} {self.crc}"


def archive_members(archive: Path) -> Iterator[tuple[list[str], Blob]]:
    """Each file in a zip or a plain tar, with the folders that it lies in."""
    try:
        if archive.suffix.lower() == ".zip":
            yield from _zip_members(archive)
        else:
            yield from _tar_members(archive)
    except (zipfile.BadZipFile, tarfile.TarError, NotImplementedError) as error:
        raise SuveError(f"the archive is truncated or damaged ({error})") from None


def _zip_members(archive: Path) -> Iterator[tuple[list[str], Blob]]:
    with zipfile.ZipFile(archive) as file:
        for entry in file.infolist():
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise SuveError("the archive is not compressed with deflate. Unpack it first.")
            *folders, name = entry.filename.replace("\\", "/").split("/")
            place = (entry.header_offset, entry.file_size, entry.compress_size)
            deflated = entry.compress_type == zipfile.ZIP_DEFLATED
            yield folders, ZipMember(archive, name, *place, deflated, entry.CRC)


def _tar_members(archive: Path) -> Iterator[tuple[list[str], Blob]]:
    with tarfile.open(archive, "r:") as file:
        entries = {entry.name: entry for entry in file}
    for path, entry in entries.items():
        content = entries.get(entry.linkname, entry) if entry.islnk() else entry
        if content.isfile():
            *folders, name = path.split("/")
            yield folders, TarMember(archive, name, content.offset_data, content.size)
