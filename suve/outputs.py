"""The one rule for every --out: a command replaces or deletes only files that suve wrote.

A command claims its paths before it writes anything. A file proves that it is suve's by its own
content, or by a record of suve's beside it, so the proof survives copying the folder.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from suve.errors import SuveError, some_of


def claim(
    paths: Iterable[Path],
    may_replace: Callable[[Path], object],
    refusal: str = "which was not written by suve. Move that away, or use another --out",
) -> None:
    """Refuse to go on if any of `paths` exists and is not proved replaceable."""

    def is_free(path: Path) -> bool:
        try:
            return not os.path.lexists(path) or bool(may_replace(path))
        except (ValueError, TypeError, KeyError, IsADirectoryError, FileNotFoundError):
            return False  # what cannot be read as suve's is somebody else's

    if taken := [str(path) for path in paths if not is_free(path)]:
        raise SuveError(f"this would replace {some_of(taken, 3)}, {refusal}.")


def discard(files: Iterable[Path], root: Path) -> None:
    """Delete files that suve wrote, and the folders below `root` that this leaves empty."""
    folders = set()
    for file in files:
        file.unlink(missing_ok=True)
        folders.add(file.parent)
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            while root in folder.parents:
                folder.rmdir()
                folder = folder.parent
