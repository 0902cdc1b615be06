"""Reading every chunk of a dataset, to name what is damaged or missing."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from suve.compute import frame_pool, usable_cores
from suve.dataset.folder import read_headers, split_is_stale
from suve.dataset.format import (
    IMPORTED,
    DamagedFile,
    VideoHeader,
    mixed_settings,
    open_file,
    read_header,
    require_videos,
    split_paths,
    variants_of,
    video_path,
    video_paths,
)
from suve.dataset.reader import Frames
from suve.dataset.sides import SplitPlan
from suve.dataset.split import read_sides, unnoticed_leak
from suve.errors import SuveError, some_of

# Is shown each sound frame, with its array's name and its index, in the order of the file.
Observer = Callable[[str, int, np.ndarray], None]


def find_problems(folder: Path) -> list[str]:
    """One line for each thing wrong; none for a sound dataset."""
    problems = missing_files(folder)
    paths = video_paths(folder) if problems else require_videos(folder)
    headers = []
    with frame_pool(usable_cores()) as pool:
        checks = pool.map(check_video, paths)
        for header, found in tqdm(checks, "Verifying", len(paths), unit="video", leave=False):
            headers += [header] if header else []
            problems += found
    problems += mixed_settings(headers)
    if not problems and split_is_stale(folder, headers):
        problems.append("the videos changed after the split was written. Run `suve split`.")
    if not problems and (leak := unnoticed_leak(folder, read_headers(folder))):
        problems.append(leak)
    return problems


def missing_files(folder: Path) -> list[str]:
    splits = [path for path in split_paths(folder) if path.exists()]
    lost = [path for path in split_paths(folder) if splits and path not in splits]
    problems = [f"{path} is missing. Run `suve split`." for path in lost]
    plan = SplitPlan.read(folder)
    problems += [f"{name} could not be built: {why}" for name, why in plan.failed.items()]
    expected = set(plan.sides)
    try:
        expected |= read_sides(folder).keys()
        for path in splits:
            with open_file(path) as file:
                for pair in file.values():
                    pair.get("underwater", getlink=True)
    except DamagedFile as error:
        problems.append(f"{error}. Run `suve split`.")
    for name in sorted(expected - plan.failed.keys()):
        if not video_path(folder, name).exists():
            problems.append(f"{video_path(folder, name)} is missing")
    return problems


def check_video(
    path: Path, observe: Observer = lambda *_: None
) -> tuple[VideoHeader | None, list[str]]:
    try:
        header = read_header(path)
        with open_file(path) as file:
            nodes, arrays = [file], [file["clean"], *variants_of(file)]
            if header.settings.get("layout") != IMPORTED:
                arrays += [file["depth"], file["measured"]]
            if header.variants != header.settings.get("variants", header.variants):
                return header, [f"{path}: an underwater variant is missing"]
            file.visititems(lambda _, node: nodes.append(node))
            for node in nodes:
                _read_whole(node, node not in arrays)
            if {len(file["frame"][()]), *map(len, arrays)} != {header.frames}:
                return header, [f"{path}: its arrays differ in length"]
            readers = [Frames(path, array) for array in arrays]
    except SuveError as error:
        return None, [str(error) if str(path) in str(error) else f"{path}: {error}"]
    bad = defaultdict(list)
    for index in range(header.frames):
        for frames in readers:
            if (frame := _sound_frame(frames, index)) is None:
                bad[frames.name].append(str(index))
            else:
                observe(frames.name, index, frame)
    return header, [
        f"{path}: {name} has damaged or missing frames: {some_of(indices)}"
        for name, indices in bad.items()
    ]


def _read_whole(node: h5py.HLObject, with_values: bool) -> None:
    """Read a node's attributes and, if asked, an array's values, so that any damage raises."""
    dict(node.attrs)
    if with_values and isinstance(node, h5py.Dataset):
        try:
            for chunk in node.iter_chunks() if node.chunks and node.size else [()]:
                node[chunk]
        except OSError:
            raise SuveError(f"{node.name[1:]} is damaged") from None


def _sound_frame(frames: Frames, index: int) -> np.ndarray | None:
    try:
        frame = frames[index]
    except DamagedFile:
        return None
    return frame if frames.name != "depth" or frame.all() else None
