"""What earlier builds left in the folder: what still holds, and what would be mixed in."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from suve.dataset.format import (
    DamagedFile,
    VideoHeader,
    differences,
    read_header,
    shared_settings,
    video_paths,
)
from suve.errors import SuveError, counted, some_of
from suve.sources.scene import Scene


def read_finished(folder: Path, say: Callable[[str], None]) -> dict[str, VideoHeader]:
    finished = {}
    for path in video_paths(folder):
        try:
            finished[path.stem] = read_header(path)
        except DamagedFile:
            say(f"{path} is damaged; it is built again if the source has its scene.")
    return finished


def find_outdated(
    finished: Mapping[str, VideoHeader],
    scenes: Mapping[str, Scene],
    recipes: Mapping[str, Mapping[str, Any]],
    shared: Mapping[str, Any],
    overwrite: bool,
    pool: Executor,
    say: Callable[[str], None],
) -> set[str]:
    """The finished videos to build again. Without `overwrite`, there may be none."""
    others = [header for name, header in finished.items() if name not in scenes]
    for header in others:
        if changes := differences(shared_settings(header.recipe), shared):
            raise SuveError(
                f"{header.path} is not part of this build and has other settings ({changes}). "
                "Use another --out, or delete the videos that you no longer want."
            )

    def change_of(name: str) -> str:
        header, scene = finished[name], scenes[name]
        if changes := differences(header.recipe, recipes[name]):
            return changes
        # Copying a source changes its stamp; only then are its frames read again.
        same = header.inputs_stamp == scene.stamp() or header.inputs == scene.hash_inputs()
        return "" if same else "its source frames changed"

    names = [name for name in finished if name in scenes]
    outdated = {n: why for n, why in zip(names, pool.map(change_of, names), strict=True) if why}
    if outdated and not overwrite:
        first, why = next(iter(outdated.items()))
        raise SuveError(
            f"{counted(len(outdated), 'finished video')} would come out differently now, such as "
            f"{finished[first].path} ({why}). Use another --out, or add --overwrite to build "
            "them again."
        )
    if others:
        kept = some_of(header.name for header in others)
        say(f"The dataset also keeps {counted(len(others), 'video')} from earlier builds: {kept}.")
    return set(outdated)
