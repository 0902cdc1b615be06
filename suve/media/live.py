"""Writing one video's result when the input or the output is a stream."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import TextIO

from suve.errors import SuveError
from suve.media.clips import VideoFile
from suve.media.find import find_clips
from suve.media.results import require_free, showing_progress
from suve.video import Stream, Transform, Video, rewrite_video

STDOUT = Path("-")


def one_video(source: Path) -> Video:
    clip, *_ = find_clips(source, "photos")
    if source.is_dir() or not isinstance(clip, VideoFile):
        raise SuveError(f"only a video can go to stdout, and {source} is none. Name another --out.")
    return clip.video


def plan_stream(video: Video | Stream, out: Path, overwrite: bool) -> Path | None:
    """The file for the result, or None for stdout."""
    address = video.address if isinstance(video, Stream) else str(video.path)
    if address == "-" and (state := _unusable(sys.stdin)):
        raise SuveError(f"stdin is {state}. Pipe a video in, or name a file.")
    if out == STDOUT:
        if state := _unusable(sys.stdout):
            raise SuveError(f"stdout is {state}. Pipe it to a player, or name a file with --out.")
        if _is_at(1, address):
            raise SuveError("stdout is the input, which would grow for ever. Send it elsewhere.")
        return None
    if out.is_dir() or out.suffix.lower() != ".mp4":
        raise SuveError(f"the result of a stream cannot be {out}. Name an .mp4 file, or -.")
    if _is_at(out, address):
        raise SuveError(f"{out} is an input, and is never replaced. Name another place.")
    if not overwrite:
        require_free([out])
    return out


def write_stream(video: Video | Stream, place: Path | None, transform: Transform) -> None:
    """Write the result, showing progress. A player that is closed ends it quietly."""
    total = video.count if isinstance(video, Video) else None
    with showing_progress(transform, total) as counting, suppress(BrokenPipeError):
        rewrite_video(video, place, counting)


def _unusable(pipe: TextIO | None) -> str | None:
    return "closed" if pipe is None else "a terminal" if pipe.isatty() else None


def _is_at(file: Path | int, address: str) -> bool:
    """Whether a path or a descriptor is the regular file that `address` names."""
    with suppress(OSError):
        source = os.fstat(0) if address == "-" else Path(address.removeprefix("file://")).stat()
        target = os.fstat(file) if isinstance(file, int) else file.stat()
        return S_ISREG(source.st_mode) and os.path.samestat(target, source)
    return False
