"""The demo's source, and keeping its videos out of real datasets."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from suve.dataset.folder import changing
from suve.dataset.format import SIDES, read_header, split_path, video_paths
from suve.errors import SuveError
from suve.sources.demo import write_demo_source
from suve.sources.rgbd import find_rgbd
from suve.sources.scene import Source

SCENES = ["demo_lounge", "demo_office", "demo_store", "demo_study", "demo_workshop"]
FRAMES = 16


def demo_source(scratch: Path) -> Source:
    write_demo_source(scratch, SCENES, FRAMES)
    return Source([replace(scene, layout="demo") for scene in find_rgbd(scratch, 1000).scenes])


def _holds_real_videos(folder: Path) -> bool:
    return any(
        path.stem not in SCENES or read_header(path).recipe.get("layout") != "demo"
        for path in video_paths(folder)
    )


def require_no_real_videos(folder: Path) -> None:
    if _holds_real_videos(folder):
        raise SuveError(f"{folder} holds a real dataset. Give the demo another --out.")


def set_demo_aside(folder: Path, say: Callable[[str], None]) -> None:
    """The demo and real builds default to one folder. Move a demo that is in the way."""
    if not video_paths(folder) or _holds_real_videos(folder):
        return
    with changing(folder):
        aside = next(path for n in count(1) if not (path := folder / f"demo-{n}").exists())
        aside.mkdir()
        parts = [split_path(folder, side) for side in SIDES]
        parts += [folder / name for name in ("plan.json", "preview.png", "preview.mp4", "videos")]
        for part in filter(Path.exists, parts):
            part.rename(aside / part.name)
    say(f"Moved the demo to {aside}, to keep it out of this dataset.")
