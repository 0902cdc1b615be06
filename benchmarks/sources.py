"""CPU time to read each depth format and a video file, and to plan sources of many files."""

import logging
import struct
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import cv2
import h5py
import numpy as np
import OpenEXR
import tifffile

from benchmarks.timing import DATA, print_table
from suve.compute import frame_pool
from suve.pipeline.plan import Planner
from suve.pipeline.recipe import load_setup
from suve.sources.demo import room_video
from suve.sources.formats import decode_depth
from suve.sources.rgbd import find_rgbd
from suve.sources.scene import Content, Scene
from suve.sources.video import find_video

# Each layout's colour and depth names for frame n of scene s, and its frames in a scene.
LAYOUTS = {
    "numbers, one scene": ("s/rgb/{n:06}.png", "s/depth/{n:06}.png", 10**9),
    "seconds": ("{s}/rgb/{t:.6f}.png", "{s}/depth/{t:.6f}.png", 1000),
    "counter and clock": ("{s}/rgb/{n:07}-{us:012}.jpg", "{s}/depth/{n:07}-{us:012}.png", 1000),
    "one folder": ("{s}/frame-{n:06}.color.png", "{s}/frame-{n:06}.depth.png", 1000),
    "short scenes": ("{s}/image/{n}.jpg", "{s}/depth/{n}.npy", 10),
    "stills": ("{s}/{s}_{n}0_010.png", "{s}/{s}_{n}0_010_depth.npy", 200),
}


def cpu_seconds(work: Callable[[], object], rounds: int = 1) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(rounds))


def write_formats(folder: Path, metres: np.ndarray) -> None:
    height, width = metres.shape
    cv2.imwrite(str(folder / "d.png"), np.rint(metres * 1000).astype(np.uint16))
    tifffile.imwrite(folder / "d.tif", metres)
    np.save(folder / "d.npy", metres)
    np.savez_compressed(folder / "d.npz", metres)
    cv2.imwrite(str(folder / "d.pfm"), metres)
    (folder / "d.dpt").write_bytes(b"PIEH" + struct.pack("<ii", width, height) + metres.tobytes())
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, {"Z": metres}).write(f"{folder}/d.exr")
    with h5py.File(folder / "d.hdf5", "w") as file:
        file.create_dataset("dataset", data=metres, compression="gzip")


def write_names(folder: Path, colour: str, depth: str, length: int, files: int) -> None:
    for scene, n in (divmod(index, length) for index in range(files // 2)):
        for name in (colour, depth):
            path = folder / name.format(s=scene, n=n, t=1305031105 + n / 30, us=n * 33367)
            if not n:
                path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()


def plan(source: Path, out: Path) -> None:
    setup = load_setup("rgbd", depth_scale=1000)
    found = setup.source.find(source, **setup.source.options)
    assert found.scenes and not found.failures
    with frame_pool(1) as pool:
        Planner(setup, found, out).plan(False, pool)


def read_all(scenes: list[Scene]) -> None:
    for scene in map(Scene.prepared, scenes):
        for frame in scene.frames:
            scene.decode(*frame.read())


@click.command(help=__doc__)
@click.option("--files", default=100_000, show_default=True)
@click.option("--video", type=click.Path(path_type=Path), default=DATA / "video/reef_720p.mp4")
def main(files: int, video: Path) -> None:
    cv2.setNumThreads(1)
    logging.getLogger("suve").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch:
        write_formats(Path(scratch), next(room_video("room", 1)).depth.astype(np.float32))
        rows = []
        for path in sorted(Path(scratch).iterdir()):
            read = partial(decode_depth, Content(path.name, path.read_bytes()))
            rows.append([path.suffix, f"{1000 * cpu_seconds(read, 20):.2f} ms"])
    print_table(["480x640 depth", "decoding"], rows)

    rows = []
    for label, layout in LAYOUTS.items():
        with TemporaryDirectory() as scratch:
            write_names(source := Path(scratch, "in"), *layout, files)
            works = partial(find_rgbd, source, 1000), partial(plan, source, Path(scratch))
            rows.append([label, *(f"{cpu_seconds(work):.1f} s" for work in works)])
    print_table([f"{files:,} files", "finding the scenes", "the whole plan"], rows)

    if video.exists():
        scenes = find_video(video).scenes
        frames = sum(len(scene.frames) for scene in scenes)
        works = partial(find_video, video), partial(read_all, scenes)
        times = [f"{1000 * cpu_seconds(work) / frames:.1f} ms" for work in works]
        header = ["video", "shots", "finding cuts, a frame", "reading, a frame"]
        print_table(header, [[video.name, len(scenes), *times]])


if __name__ == "__main__":
    main()
