"""Finding the files that users mean, and writing files that are whole or absent."""

import glob
import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from suve.errors import SuveError

PARTIAL_SUFFIX = ".partial"


def is_stray(name: str) -> bool:
    """Whether an operating system, not the user, put this file or folder here."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found")


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts frame 2 before frame 10."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _raise(error: OSError) -> None:
    raise error


def walk_files(root: Path, on_error: Callable[[OSError], None] = _raise) -> Iterator[Path]:
    """Every file at or below `root` but the strays, in natural order, following links."""
    if not root.is_dir():
        yield root
        return
    for folder, subfolders, names in os.walk(root, onerror=on_error, followlinks=True):
        here = Path(folder)
        above = {path.resolve() for path in (here, *here.parents)} if subfolders else set()
        subfolders[:] = [
            name
            for name in sorted(subfolders, key=natural_order)
            if not is_stray(name) and (here / name).resolve() not in above
        ]
        yield from (here / name for name in sorted(names, key=natural_order) if not is_stray(name))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic_path(final: Path) -> Iterator[Path]:
    """A hidden path to write to. It takes the name `final` only if the block succeeds."""
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{final.name}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(final)
    except OSError as error:
        if error.filename in (None, partial, str(partial)):
            error.filename = str(final)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def remove_partials(folder: Path, name: str = "") -> None:
    """Delete what killed writers left, of one file or, under the folder's lock, of all."""
    for partial in folder.glob(f".{glob.escape(name)}*{PARTIAL_SUFFIX}"):
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink(missing_ok=True)


def require_space(folder: Path, needed: float, advice: str = "use another --out") -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise SuveError(
            f"about {needed / 1e9:.3g} GB are to be written, but the disk of {folder} has "
            f"{free / 1e9:.3g} GB free. Free some, or {advice}."
        )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other suve commands from writing to `folder`. The lock dies with its process."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise SuveError(
            f"another suve command is writing to {folder}. Wait for it, or use another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()
