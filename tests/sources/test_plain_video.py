"""`--video`: footage without depth."""

import pickle
import shutil

import numpy as np
import pytest
from factories import assert_same_pixels, rgbd_frame, save
from footage import distance, panning, record

from suve.sources import playback
from suve.sources.video import find_video
from suve.video import Video


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def test_a_video_is_cut_into_shots_of_one_room(suve, build_in, folder, rooms, tmp_path):
    shots = [panning(count, seed=seed) for seed, count in enumerate((14, 9, 20))]
    record(folder / "walk.mp4", [frame for shot in shots for frame in shot])
    arrays, output = build_in("--distance", 2, "--jobs", 4, source="--video")
    assert rooms() == {f"walk_shot00{n}": "walk" for n in (1, 2, 3)}
    assert arrays["walk_shot002/frame"].tolist() == list(range(14, 23))
    clean = np.concatenate([arrays[f"{name}/clean"] for name in sorted(rooms())])
    assert distance(clean, list(Video.open(folder / "walk.mp4").frames())) == 0
    depth = arrays["walk_shot001/depth"]
    assert np.median(depth) == pytest.approx(2000, rel=0.02) and (depth == depth[0]).all()
    assert not arrays["walk_shot001/measured"].any() and "doubt" not in output
    build_in("--distance", 2, "--jobs", 1, source="--video", out="one")
    assert_same_pixels(tmp_path / "out", tmp_path / "one")
    shutil.copy(folder / "walk.mp4", tmp_path / "copy.mp4")
    (tmp_path / "copy.mp4").replace(folder / "walk.mp4")
    assert "3 already there" in build_in("--distance", 2, source="--video")[1]


def test_folders_photos_and_a_broken_file(build_in, folder, rooms):
    for number, frame in enumerate(panning(4)):
        save(folder / f"lane/rgb/{5 * number}.png", frame)
        save(folder / f"lane/depth/{5 * number}.png", rgbd_frame("lane", 0)[1])
    for name in ("barn", "pier"):
        save(folder / f"{name}.jpg", rgbd_frame(name, 0)[0])
    (folder / "cut.mp4").write_bytes(b"no video")
    arrays, output = build_in(source="--video", fails=True)
    assert set(rooms()) == {"barn", "pier", "lane_rgb"} and "failed:  cut" in output
    assert arrays["lane_rgb/frame"].tolist() == [0, 5, 10, 15]
    scene = next(s for s in find_video(folder, fps=10).scenes if s.name == "lane_rgb")
    assert scene.time_of(scene.frames[-1]) == 1.5


def test_the_card_says_that_depth_is_made_up(suve, build_in, folder, tmp_path):
    for name in ("barn", "pier"):
        save(folder / f"{name}.jpg", rgbd_frame(name, 0)[0])
    build_in(source="--video")
    suve("split", tmp_path / "out")
    suve("release", tmp_path / "out", "--version", "1.0.0", "--license", "MIT", "--out", tmp_path)
    assert "made-up smooth slope" in (tmp_path / "suve-1.0.0/README.md").read_text()


def test_frames_have_the_videos_own_times(folder):
    record(folder / "a.mkv", panning(4), times=[0, 40, 200, 240])
    (scene,) = find_video(folder, fps=1).scenes
    assert [scene.time_of(frame) for frame in scene.frames] == pytest.approx([0, 0.04, 0.2, 0.24])


def short_groups(stream):
    stream.codec_context.gop_size = 10


@pytest.mark.parametrize(
    ("name", "codec", "fields"),
    [
        ("a.mp4", "libx264", None),
        ("a.mkv", "libx264", None),
        ("a.ts", "libx264", None),
        ("a.avi", "libx264", None),
        ("a.h264", "libx264", None),
        ("a.mpg", "mpeg2video", None),
        ("a.mov", "libx264", "tff"),
    ],
)
def test_any_order_gives_the_same_frames(folder, name, codec, fields):
    def prepare(stream):
        short_groups(stream)
        stream.codec_context.options = {"flags": "+ildct+ilme"} if fields else {}

    path = record(folder / name, panning(90), codec, prepare=prepare, fields=fields)
    expected = list(Video.open(path).frames())
    (scene,) = pickle.loads(pickle.dumps(find_video(path).scenes))
    for decode in (scene.decode, scene.prepared().decode):
        for number in np.random.default_rng(0).permutation(90)[:30]:
            assert distance(decode(*scene.frames[number].read()).rgb, expected[number]) == 0


def test_a_build_does_not_decode_frames_over_and_over(build_in, folder, monkeypatch):
    record(folder / "a.mp4", panning(300), prepare=short_groups)
    decoded, check = [], playback.check_of
    monkeypatch.setattr(playback, "check_of", lambda frame: decoded.append(1) or check(frame))
    build_in("--jobs", 8, source="--video")
    assert len(decoded) < 2.5 * 300
