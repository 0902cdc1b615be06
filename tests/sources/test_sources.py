"""Every input layout, through `suve build`."""

import json
import shutil
import tarfile
import zipfile
import zlib

import h5py
import numpy as np
import pytest
from factories import (
    assert_same_pixels,
    rgbd_frame,
    save,
    write_bts,
    write_hdf5_release,
    write_raw,
)

from suve.sources.nyu import find_nyu

NATIVE = ("--size", "48x64", "--variants", 1)


def assert_holds(arrays, name, numbers, tolerance=0):
    """The video has exactly these frames of `rgbd_frame`, each with its own depth."""
    assert arrays[f"{name}/frame"].tolist() == list(numbers)
    for index, number in enumerate(numbers):
        rgb, depth = rgbd_frame(name, number)
        assert np.abs(arrays[f"{name}/clean"][index].astype(int) - rgb).mean() <= tolerance
        np.testing.assert_array_equal(arrays[f"{name}/measured"][index], depth > 0)
        np.testing.assert_array_equal(arrays[f"{name}/depth"][index][depth > 0], depth[depth > 0])
        assert arrays[f"{name}/depth"][index].all()


def test_raw_release_syncs_by_time_and_takes_every_fifth_frame(build, tmp_path):
    depth_times = [n / 32 for n in range(11)]
    # Frame 5 lies midway between two colour frames; frame 10 comes after the last.
    scene = write_raw(
        tmp_path / "raw/cafe/a", "cafe_0001a", depth_times, [0.01, 0.125, 0.1875, 0.25]
    )
    (scene / "a-1316653580.000001-1.dump").write_bytes(b"")
    (scene / "INDEX.txt").write_text("")
    arrays, _ = build("--nyu", tmp_path / "raw", "--variants", 1)
    assert arrays["cafe_0001a/frame"].tolist() == [0, 5, 10]
    assert arrays["cafe_0001a/clean"].shape == (3, 460, 620, 3)
    assert [np.unique(frame).tolist() for frame in arrays["cafe_0001a/clean"]] == [[0], [20], [30]]
    expected = [round(351300 / (1092.5 - code)) for code in (800, 805, 810)]
    assert [np.unique(d).item() for d in arrays["cafe_0001a/depth"]] == expected


def test_raw_zip_equals_the_unpacked_folder_and_a_bad_frame_shifts_no_other(build, tmp_path):
    times = [n / 30 for n in range(11)]
    scene = write_raw(tmp_path / "raw", "cafe_0001a", times, times)
    fifth = sorted(scene.glob("d-*"))[5]
    fifth.write_bytes(fifth.read_bytes()[:1000])
    with zipfile.ZipFile(tmp_path / "cafe.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in scene.iterdir():
            archive.write(path, f"cafe_0001a/{path.name}")
            archive.writestr(f"__MACOSX/cafe_0001a/._{path.name}", "junk")
    arrays, output = build("--nyu", tmp_path / "cafe.ZIP", *NATIVE)
    assert arrays["cafe_0001a/frame"].tolist() == [0, 10]
    assert f"{fifth.name} is truncated" in output
    build("--nyu", scene, *NATIVE, out="unpacked")
    assert_same_pixels(tmp_path / "out", tmp_path / "unpacked")


def test_hdf5_release_in_shards_without_its_stills(build, tmp_path):
    release, shards = tmp_path / "nyudepthv2", tmp_path / "shards"
    write_hdf5_release(release / "train", "study_0003")
    write_hdf5_release(release / "val", "official")
    shards.mkdir()
    for index, path in enumerate(sorted(release.rglob("*.h5"))):
        with tarfile.open(shards / f"{index % 2}.tar", "a") as shard:
            shard.add(path, path.relative_to(release))
    for source in (release, shards):
        arrays, output = build("--nyu", source, *NATIVE, out=f"from-{source.name}")
        assert_holds(arrays, "study_0003", [1, 6, 11])
        assert "Left out val/official" in output and "official/clean" not in arrays


def test_bts_with_strays_upper_case_and_links(build, tmp_path):
    scene = write_bts(tmp_path / "my données/sync", "office_0002", frames=4)
    write_bts(tmp_path / "my données/official_splits/test", "office")
    (scene / "rgb_00001.jpg").rename(scene / "rgb_00001.JPG")
    for stray in (".DS_Store", "._rgb_00000.jpg", "Thumbs.db"):
        (scene / stray).write_bytes(b"junk")
    (scene / "loop").symlink_to(scene.parent)
    (tmp_path / "link").symlink_to(tmp_path / "my données")
    arrays, _ = build("--nyu", f"{tmp_path}/link/", *NATIVE)
    assert {name.split("/")[0] for name in arrays} == {"office_0002"}
    assert_holds(arrays, "office_0002", range(4), tolerance=4)


def test_densedepth_is_read_in_numeric_order_with_255_as_ten_metres(build, tmp_path):
    for number in (1, 2, 10):
        folder = tmp_path / "data/nyu2_train/foyer_0002_out"
        save(folder / f"{number}.jpg", rgbd_frame("foyer", number)[0])
        save(folder / f"{number}.png", np.full((48, 64), 51 * min(number, 5), np.uint8))
    arrays, _ = build("--nyu", tmp_path / "data", *NATIVE)
    assert arrays["foyer_0002/depth"][:, 0, 0].tolist() == [2000, 4000, 10000]
    (scene,) = find_nyu(tmp_path / "data").scenes
    assert scene.time_of(scene.frames[1]) == pytest.approx(5 / 30)


def test_labelled_stills_become_one_frame_videos_in_their_rooms(build, tmp_path):
    scenes = ["kitchen_0004", "kitchen_0004", "office_0003"]
    names = [f"{scene}_still{index + 1:04}" for index, scene in enumerate(scenes)]
    frames = [rgbd_frame(name, index) for index, name in enumerate(names)]
    with h5py.File(tmp_path / "nyu_depth_v2_labeled.mat", "w", userblock_size=512) as file:
        file["images"] = np.stack([rgb.T for rgb, _ in frames])
        file["rawDepths"] = np.stack([depth.T / np.float32(1000) for _, depth in frames])
        file["depths"] = np.ones((3, 64, 48), np.float32)
        cells = file.create_dataset("scenes", (1, 3), h5py.ref_dtype)
        for index, scene in enumerate(scenes):
            text = np.array([[ord(letter)] for letter in scene], np.uint16)
            cells[0, index] = file.create_dataset(f"#refs#/{index}", data=text).ref
    arrays, _ = build("--nyu", tmp_path / "nyu_depth_v2_labeled.mat", *NATIVE)
    for index, name in enumerate(names):
        assert_holds(arrays, name, [index])
    with h5py.File(tmp_path / f"out/videos/{names[1]}.h5") as file:
        assert file.attrs["room"] == "kitchen_0004"
    write_bts(tmp_path, "cafe_0001a")
    assert "Built 1 video" in build("--nyu", tmp_path, *NATIVE, out="videos only")[1]


def write_rgbd(folder, numbers, colour_name, depth_name):
    for number in numbers:
        rgb, depth = rgbd_frame(folder.name, number)
        if colour_name(number):
            save(folder / "rgb" / colour_name(number), rgb)
        save(folder / "depth" / depth_name(number), depth * 5)


@pytest.mark.parametrize(
    ("colour_name", "depth_name"),
    [
        (lambda n: f"cam2_{n}.png", lambda n: f"frame-{n:06}.depth16.PNG"),
        (
            lambda n: f"{1305031105.512 + n / 30:.6f}.png",
            lambda n: f"{1305031105.5 + n / 30:.6f}.png",
        ),
        (
            lambda n: f"{1403636579005000000 + n * 33_000_000}.png",
            lambda n: f"{1403636579000000000 + n * 33_000_000}.png",
        ),
        (lambda n: f"{n:07}-{33516 * n:012}.png", lambda n: f"{n:07}-{33369 * n:012}.png"),
    ],
    ids=["numbers", "seconds", "nanoseconds", "number and clock"],
)
def test_rgbd_never_pairs_by_position(build, tmp_path, colour_name, depth_name):
    write_rgbd(tmp_path / "in/desk", range(12), lambda n: n != 3 and colour_name(n), depth_name)
    arrays, output = build("--rgbd", tmp_path / "in", "--depth-scale", 5000, *NATIVE)
    assert_holds(arrays, "desk", [n for n in range(12) if n != 3])
    assert "desk, frame 3" in output


def test_rgbd_folders_of_one_name_stay_apart(build, tmp_path):
    for folder in ("a/desk", "b/desk", "chess/seq-01", "chess/seq-02"):
        write_rgbd(tmp_path / "in" / folder, [0], "{}.png".format, "{}.png".format)
    build("--rgbd", tmp_path / "in", "--depth-scale", 5000, *NATIVE)
    rooms = {}
    for path in (tmp_path / "out/videos").iterdir():
        with h5py.File(path) as file:
            rooms[path.stem] = file.attrs["room"]
    assert rooms == {
        "a_desk": "a_desk",
        "b_desk": "b_desk",
        "chess_seq-01": "chess",
        "chess_seq-02": "chess",
    }


@pytest.mark.parametrize(
    ("depth", "scale", "cause"),
    [
        (np.full((48, 64), 2000, np.uint16), 1, "--depth-scale"),
        (np.full((48, 64), 3, np.uint16), 1000, "0.003 m away"),
        (np.full((48, 64), 200, np.uint8), 1000, "8 bits"),
        (np.full((64, 64), 2000, np.uint16), 1000, "is 64x64 but its colour frame is 48x64"),
        (np.full((48, 64), 65535, np.uint16), 1000, "no depth reading"),
        (rgbd_frame("x", 0)[0], 100, "colour picture"),
    ],
)
def test_unusable_depth_is_named(build, tmp_path, depth, scale, cause):
    save(tmp_path / "in/rgb/0.png", rgbd_frame("in", 0)[0])
    save(tmp_path / "in/depth/0.png", depth)
    arrays, output = build("--rgbd", tmp_path / "in", "--depth-scale", scale, fails=True)
    assert cause in output and not arrays


def test_smaller_depth_is_scaled_to_its_colour(build, tmp_path):
    rgb, depth = rgbd_frame("in", 0)
    save(tmp_path / "in/rgb/0.png", rgb)
    save(tmp_path / "in/depth/0.png", depth[::2, ::2])
    arrays, _ = build("--rgbd", tmp_path / "in", "--depth-scale", 1000, *NATIVE)
    np.testing.assert_array_equal(arrays["in/depth"][0, 0], depth[0, ::2].repeat(2))


def test_bad_frames_are_recorded_and_bad_scenes_stop_no_other(build, tmp_path):
    good = write_bts(tmp_path / "in", "good_0001", frames=12)
    (good / "rgb_00002.jpg").write_bytes((good / "rgb_00002.jpg").read_bytes()[:-300])
    (good / "sync_depth_00004.png").unlink()
    save(good / "sync_depth_00006.png", np.zeros((48, 64), np.uint16))
    for path in write_bts(tmp_path / "in", "bad_0002").glob("*.png"):
        path.write_bytes(b"")
    (tmp_path / "in/part.zip").write_bytes(b"PK\x03\x04 cut short")
    arrays, output = build("--nyu", tmp_path / "in", "--stride", 2, *NATIVE, fails=True)
    assert_holds(arrays, "good_0001", [0, 8, 10], tolerance=4)
    assert "failed:  bad_0002" in output and "failed:  part.zip" in output
    with h5py.File(tmp_path / "out/videos/good_0001.h5") as file:
        assert [s["frame"] for s in json.loads(file.attrs["skipped"])] == [2, 4, 6]
        assert str(tmp_path) not in repr(dict(file.attrs))


def test_copies_of_a_scene_are_one_video_unless_they_differ(build, tmp_path):
    write_bts(tmp_path / "in/a", "cafe_0001a")
    shutil.make_archive(tmp_path / "in/cafe", "zip", tmp_path / "in/a")
    arrays, _ = build("--nyu", tmp_path / "in", *NATIVE)
    assert_holds(arrays, "cafe_0001a", range(3), tolerance=4)
    write_bts(tmp_path / "in/b", "cafe_0001a", size=(24, 32))
    _, output = build("--nyu", tmp_path / "in", out="other", fails=True)
    assert "two different copies" in output


def test_archive_members_cannot_escape_or_explode(build, tmp_path):
    scene = write_bts(tmp_path / "loose", "hall_0001")
    with zipfile.ZipFile(
        tmp_path / "odd.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for path in scene.iterdir():
            if path.name != "rgb_00001.jpg":
                archive.writestr(f"../../hall_0001/{path.name}", path.read_bytes())
        archive.writestr("hall_0001/rgb_00001.jpg", bytes(257 * 2**20))
    before = set(tmp_path.parent.iterdir()) | set(tmp_path.iterdir())
    arrays, output = build("--nyu", tmp_path / "odd.zip", *NATIVE)
    assert_holds(arrays, "hall_0001", [0, 2], tolerance=4)
    assert "limit of 256 MiB" in output
    assert {*tmp_path.parent.iterdir(), *tmp_path.iterdir()} - before == {tmp_path / "out"}


@pytest.mark.parametrize("options", [["--nyu"], ["--depth-scale", 1000, "--rgbd"]])
def test_an_empty_folder_says_what_was_expected(build, tmp_path, options):
    _, output = build(*options, tmp_path, fails=True)
    assert "found no" in output and not (tmp_path / "out").exists()


def test_real_rgbd_clips(build, data):
    arrays, _ = build("--rgbd", data / "rgbd/tum", "--depth-scale", 5000, *NATIVE)
    assert arrays["fr1_xyz/frame"].tolist() == [0, 1, 2, 3, 5, 6, 7, 8, 9]
    assert arrays["fr3_cabinet/frame"].tolist() == list(range(0, 58, 2))
    assert 800 < np.median(arrays["fr1_xyz/depth"]) < 1500


@pytest.mark.parametrize("side", [9000, 30000, 2**31 - 1])
def test_absurd_dimensions_are_refused_from_the_header(build, tmp_path, side):
    path = write_bts(tmp_path / "in", "hall_0001", frames=1) / "sync_depth_00000.png"
    content = bytearray(path.read_bytes())
    content[16:24] = side.to_bytes(4) * 2
    content[29:33] = zlib.crc32(content[12:29]).to_bytes(4)
    path.write_bytes(content)
    assert "limit of 80 megapixels" in build("--nyu", tmp_path / "in", fails=True)[1]


def test_a_scene_whose_name_changes_is_not_built_twice(build, tmp_path):
    options = ("--rgbd", tmp_path / "in", "--depth-scale", 5000, *NATIVE)
    write_rgbd(tmp_path / "in/monday/desk", [0], "{}.png".format, "{}.png".format)
    build(*options)
    write_rgbd(tmp_path / "in/tuesday/desk", [1], "{}.png".format, "{}.png".format)
    assert "monday_desk was built before under the name desk" in build(*options, fails=True)[1]
