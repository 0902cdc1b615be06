"""NYU-Depth V2 in any layout: a folder, zip, tar or .mat."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from suve.errors import SuveError, counted, log, some_of
from suve.files import is_stray, natural_order, walk_files
from suve.sources import Source
from suve.sources.blobs import Blob, LooseFile, archive_members
from suve.sources.nyu import mirrors, raw
from suve.sources.nyu.labelled import labelled_scenes
from suve.sources.scene import FoundScenes, Scene


class Layout(NamedTuple):
    file_name: re.Pattern[str]
    make_scene: Callable[[str, Mapping[str, Blob]], Scene]
    folder_suffix: str = ""


# From the one that keeps most of the recording to the one that keeps least.
LAYOUTS = (
    Layout(raw.FILE_NAME, raw.raw_scene),
    Layout(mirrors.BTS_FILE_NAME, mirrors.bts_scene),
    Layout(mirrors.HDF5_FILE_NAME, mirrors.hdf5_scene),
    Layout(mirrors.DENSEDEPTH_FILE_NAME, mirrors.densedepth_scene, "_out"),
)


def find_nyu(root: Path) -> FoundScenes:
    """A scene is its folder's name, so one that spans several archives comes out whole."""
    source = FoundScenes()
    found: dict[str, dict[Layout, dict[str, Blob]]] = defaultdict(lambda: defaultdict(dict))
    stills: Counter[str] = Counter()
    for folders, blob in _files(Path(os.path.abspath(root)), source):  # noqa: PTH100 (keep links)
        file, folder = blob.name.lower(), folders[-1]
        if test_set := _test_stills(folders):
            stills[test_set] += 1
            continue
        for layout in LAYOUTS:
            if folder.endswith(layout.folder_suffix) and layout.file_name.fullmatch(file):
                name = folder.removesuffix(layout.folder_suffix)
                first = found[name][layout].setdefault(file, blob)
                if first is not blob and first.size() != blob.size():
                    source.failures[name] = f"there are two different copies of its {blob.name}"
    for folder, files in stills.items():
        log.info(
            f"Left out {folder}: its {counted(files, 'file')} are unrelated stills, not a video."
        )
    if found and source.scenes:
        log.info("Left out the labelled stills; give --nyu the .mat file to build them.")
        source.scenes.clear()
    _add_scenes(found, source)
    if not (source.scenes or source.failures or source.broken_files):
        raise SuveError(
            f"found no NYU frames in {root}. Expected the raw release (d-*.pgm, r-*.ppm), "
            "BTS (rgb_*.jpg, sync_depth_*.png), sparse-to-dense (00001.h5), DenseDepth "
            "(<scene>_out/1.jpg, 1.png) or nyu_depth_v2_labeled.mat. "
            "For rgb/ and depth/ folders, use --rgbd."
        )
    return source


def _files(root: Path, source: FoundScenes) -> Iterator[tuple[Sequence[str], Blob]]:
    """Loose files and archives' members. The labelled stills go straight into `source`."""
    folder = root
    for path in walk_files(root, source.note_unreadable):
        name = path.name.lower()
        try:
            if name.endswith((".zip", ".tar")):
                for inside, member in list(archive_members(path)):
                    inside = [part for part in inside if part not in ("", ".", "..")]
                    if not any(map(is_stray, [*inside, member.name])):
                        yield [path.stem, *inside], member
            elif name.endswith((".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")):
                log.info(f"Left out {path.name}: unpack a compressed tar first.")
            elif name.endswith(".mat") and (path == root or "label" in name):
                known = {scene.name for scene in source.scenes}
                source.scenes += [s for s in labelled_scenes(path) if s.name not in known]
            else:
                # One Path a folder, not one a file: the raw release has over a million.
                folder = folder if path.parent == folder else path.parent
                yield folder.parts, LooseFile(folder, path.name)
        except (SuveError, OSError) as error:
            source.broken_files[path.name] = str(error)


def _test_stills(folders: Sequence[str]) -> str:
    """The mirror's name for NYU's test stills, if these folders hold them."""
    if folders[-1] == "official":
        return "val/official"
    if folders[-1] == "nyu2_test":
        return "nyu2_test"
    return "official_splits" if tuple(folders[-3:-2]) == ("official_splits",) else ""


def _add_scenes(
    found: Mapping[str, Mapping[Layout, Mapping[str, Blob]]], source: FoundScenes
) -> None:
    doubled = []
    for name in sorted(found.keys() - source.failures.keys(), key=natural_order):
        copies = []
        try:
            for layout in LAYOUTS:
                if layout in found[name]:
                    copies.append(layout.make_scene(name, found[name][layout]))
        except SuveError as error:
            source.failures[name] = str(error)
            continue
        source.scenes.append(max(copies, key=lambda scene: len(scene.frames)))
        if len(copies) > 1:
            doubled.append(f"{name} ({source.scenes[-1].layout})")
    if doubled:
        log.info(f"Found in two layouts, so took the longer copy: {some_of(doubled)}.")


_FILLED = "which had been filled before, so that `measured` is also true where its makers filled it"
PART = Source(
    find=find_nyu,
    layouts={
        "raw": "NYU-Depth V2's raw release, synchronised by time, undistorted and registered",
        "bts": "NYU-Depth V2, as BTS's registered frames",
        "hdf5": f"NYU-Depth V2, as the sparse-to-dense HDF5 release, {_FILLED}",
        "densedepth": f"NYU-Depth V2, as DenseDepth's folders of 8-bit depth, {_FILLED}",
        "labelled": "NYU-Depth V2's labelled stills, each as a video of one frame",
    },
    squeezes=True,  # as the paper does
    is_users_own=False,
    credits={"nyu": "The clean frames and their depth."},
    bias="NYU-Depth V2 shows indoor rooms in the United States, filmed with a Kinect: furniture at "
    "a few metres, and no marine life or open water.",
    people="Some NYU-Depth V2 frames show people and private homes. suve blurs nothing.",
)
