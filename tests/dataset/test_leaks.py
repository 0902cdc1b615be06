"""Train and test share no room and no style, and no score hides that they do."""

import json
import shutil

import cv2
import h5py
import numpy as np
import pytest
from factories import (
    rgbd_frame,
    save,
    smooth_picture,
    write_bts,
    write_lists,
    write_pairs,
    write_photos,
    write_rgbd_scene,
)

import suve as package
from suve.dataset.folder import read_headers
from suve.dataset.split import read_sides
from suve.images import find_images, read_image
from suve.images.signatures import any_match, signature

TINY = ("--size", "16x24", "--variants", 1)
NETWORK = "network: {frames: 1, widths: [8, 8, 8, 8], depths: [1, 1, 1, 1], decoder_width: 8}"


def recording(name, numbers=range(4)):
    return [rgbd_frame(name, number) for number in numbers]


def halved(frames):
    return [
        (cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), depth[::2, ::2])
        for rgb, depth in frames
    ]


def styles_of(folder, side):
    with h5py.File(folder / f"{side}.h5") as file:
        return {pair["underwater"].attrs["style"] for pair in file.values()}


@pytest.fixture
def build(suve, tmp_path):
    def run(*options, source=tmp_path / "in", out=tmp_path / "out"):
        said = suve("build", "--rgbd", source, "--depth-scale", 1000, *TINY, "--out", out, *options)
        suve("split", out)
        suve("verify", out)
        return said.output, read_sides(out), {h.name: h.room for h in read_headers(out)}

    return run


@pytest.mark.parametrize("photos", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_copies_and_overlapping_cuts_are_one_room(build, tmp_path, seed, photos):
    for name, frames in {
        "desk": recording("desk"),
        "backup": recording("desk"),
        "hall": recording("hall"),
        "start": recording("walk", range(30)),
        "end": recording("walk", range(29, 60)),
        "middle": recording("walk", [41]),
        **{f"other{n}": recording(f"other{n}", [0]) for n in range(7)},
    }.items():
        write_rgbd_scene(tmp_path / "in" / name, frames)
    write_rgbd_scene(tmp_path / "in/small", halved(recording("hall")), ".jpg")
    options = ["--seed", seed, *(["--styles", write_photos(tmp_path / "p", 8)] if photos else [])]
    said, sides, rooms = build(*options)
    for names in (["backup", "desk"], ["hall", "small"], ["end", "middle", "start"]):
        assert len({(rooms[name], sides[name]) for name in names}) == 1
        assert f"one room: {', '.join(names)}" in said
    assert len(set(rooms.values())) == 10 and list(sides.values()).count("test") == 3
    assert not styles_of(tmp_path / "out", "train") & styles_of(tmp_path / "out", "test")
    said, *again = build(*options)
    assert "14 already there" in said and again == [sides, rooms]


def test_a_copy_that_comes_later_joins_its_original(build, tmp_path):
    names = [f"room{n}" for n in range(5)]
    for name in names:
        write_rgbd_scene(tmp_path / "in" / name, recording(name))
        write_rgbd_scene(tmp_path / "more" / f"{name} copy", halved(recording(name)), ".jpg")
    photos = ("--styles", write_photos(tmp_path / "photos", 4))
    before = build(*photos)[1]
    copies = {f"{name} copy": side for name, side in before.items()}
    assert build(*photos, source=tmp_path / "more")[1] == before | copies


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("split_first", [False, True])
def test_a_build_that_is_stopped_before_it_compares_leaks_nothing(
    suve, build, tmp_path, monkeypatch, listed, split_first
):
    def stop(*_):
        raise KeyboardInterrupt

    names, photos = [f"room{n}" for n in range(5)], write_photos(tmp_path / "photos", 4)
    for name in names:
        write_rgbd_scene(tmp_path / "in" / name, recording(name, [0]))
    lists = write_lists(tmp_path / "lists", names[1:], names[:1])
    before = build("--styles", photos, *(["--lists", lists] if listed else []))[1]
    for name in names:
        shutil.copytree(tmp_path / "in" / name, tmp_path / "in" / f"{name} copy")
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="Interrupted"):
        patch.setattr("suve.pipeline.plan.Planner.revise", stop)
        build("--styles", photos)
    if split_first:
        assert " 0 of " in suve("split", tmp_path / "out").stdout.partition(";")[0]
    after = build("--styles", photos)[1]
    assert all(after[name] == after[f"{name} copy"] for name in names)
    assert before.items() < after.items() or (split_first and not listed)
    assert not styles_of(tmp_path / "out", "train") & styles_of(tmp_path / "out", "test")


def test_a_copy_of_a_cropped_video_that_has_no_signatures_is_found(suve, build, tmp_path):
    wide = [rgbd_frame("wide", 0, (48, 160))]
    write_rgbd_scene(tmp_path / "in/first", wide)
    build()
    with h5py.File(tmp_path / "out/videos/first.h5", "r+") as file:
        del file.attrs["signatures"]
    write_rgbd_scene(tmp_path / "in/second", wide, ".jpg")
    assert build()[2] == {"first": "first", "second": "first"}


def test_a_split_that_was_chosen_by_names_alone_is_caught(suve, dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    trained, tested = ({s: n for n, s in read_sides(data).items()}[s] for s in ("train", "test"))
    with h5py.File(data / f"videos/{trained}.h5") as file:
        frame = file["clean"][2]
    for path in data.glob("videos/*.h5"):
        with h5py.File(path, "r+") as file:
            del file.attrs["signatures"]
            if path.stem == tested:
                file["clean"][0] = frame
    plan = json.loads((data / "plan.json").read_text())
    (data / "plan.json").write_text(json.dumps({k: v for k, v in plan.items() if "rooms" not in k}))
    for command in ("info", "eval"):
        assert "by names alone" in suve(command, data).output
    for command in (["verify"], ["export", "--out", tmp_path / "png"]):
        assert "same room under different names" in suve(*command, data, fails=True).output
    suve("split", data)
    suve("verify", data)
    assert read_sides(data)[trained] == read_sides(data)[tested]


def test_scannets_scans_of_one_space_are_one_room(build, tmp_path):
    names = ["scene0000_00", "scene0000_01", "scene0001_00", "scene0001_01"]
    for name in names:
        write_rgbd_scene(tmp_path / "in" / name, recording(name, [0]))
    _, sides, rooms = build()
    assert rooms == {name: name[:9] for name in names}
    assert sides[names[0]] == sides[names[1]] != sides[names[2]] == sides[names[3]]


def test_different_real_rooms_stay_apart(build, data):
    assert len(set(build(source=data / "stills")[2].values())) == 242


def test_real_photos_are_known_again_at_half_size_and_never_confused(data):
    photos = [read_image(path) for path in find_images(data / "pairs/train/raw")]
    known = np.array([signature(photo) for photo in photos])
    for index, photo in enumerate(photos):
        small = cv2.resize(photo, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        copy = cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 1)
        assert any_match(signature(copy)[None], known[index, None])
        assert not any_match(signature(copy)[None], np.delete(known, index, 0))


def test_blank_walls_and_plain_ramps_match_nothing():
    random = np.random.default_rng(0)
    ramp = np.linspace(50, 200, 64)[None, :, None] + np.zeros((48, 1, 3))
    for plain in (ramp, np.full((48, 64, 3), 120)):
        one, other = ((plain + random.normal(0, 1, plain.shape)).astype(np.uint8) for _ in "ab")
        assert not any_match(signature(one)[None], signature(other)[None])


def test_a_style_photo_and_its_small_jpeg_copy_count_once(suve, tmp_path):
    for seed in range(5):
        random = np.random.default_rng(seed)
        photo = smooth_picture(random, (96, 128)) // 2 + random.integers(0, 60, (96, 128, 3), "u1")
        save(tmp_path / f"photos/{seed}.png", photo)
        save(tmp_path / f"photos/{seed} small.jpg", cv2.resize(photo, (64, 48)))
    options = ("--styles", tmp_path / "photos", "--variants", 6, "--out", tmp_path / "out")
    refusal = suve("build", "--nyu", write_bts(tmp_path, "a_0001"), *options, fails=True)
    assert "has 5 distinct" in refusal.stderr


def test_building_with_lists_drops_a_split_that_they_contradict(suve, dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    wanted = {
        name: "train" if side == "test" else "test" for name, side in read_sides(data).items()
    }
    lists = write_lists(
        tmp_path / "lists", *([n for n in wanted if wanted[n] == s] for s in ("train", "test"))
    )
    source = dataset.parent / "source"
    suve("build", "--nyu", source, "--size", "32x48", "--out", data, "--lists", lists)
    assert not read_sides(data)
    suve("split", data)
    assert read_sides(data) == wanted


def test_nothing_reads_an_outdated_split(suve, dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    suve("build", "--nyu", write_bts(tmp_path, "den_0009"), "--size", "32x48", "--out", data)
    for command in (["eval"], ["train", "uvenet", "--out", tmp_path / "run", "--data"]):
        assert "Run `suve split`" in suve(*command, data, fails=True).stderr
    with pytest.raises(package.SuveError, match="changed after the split"):
        package.ClipDataset(data / "train.h5")


@pytest.fixture
def scored(suve):
    def run(weights, *arguments):
        command = ("eval", *arguments, "--weights", weights, "--metrics", "psnr", "--size", 32)
        report = json.loads(suve(*command, "--json").stdout)
        marked = report["trained_on"] + report["validated_on"]
        text = suve(*command).stdout
        assert ("flatter" in text) == bool(marked) and all(f"{n} *" in text for n in marked)
        return report

    return run


def test_eval_names_the_rooms_that_a_checkpoint_saw(suve, scored, dataset, tmp_path):
    (tmp_path / "tiny.yaml").write_text(NETWORK)
    flags = ("--config", tmp_path / "tiny.yaml", "--steps", 1, "--size", 32, "--batch-size", 1)
    suve("train", "uvenet", "--data", dataset, "--out", tmp_path / "run", *flags)
    weights = tmp_path / "run/best.safetensors"
    report = scored(weights, dataset)
    assert report["trained_on"] == report["validated_on"] == []
    report = scored(weights, dataset / "train.h5")
    assert (len(report["trained_on"]), len(report["validated_on"])) == (9, 3)
    assert "cafe_0001a_0" in report["trained_on"]

    # Under other names, at another size, and with a recording of the room that it never saw.
    shutil.copytree(dataset.parent / "source/cafe_0001a", tmp_path / "in/bar_0007a")
    for name in ("bar_0007b", "cafe_0001z"):
        write_bts(tmp_path / "in", name)
    lists = write_lists(tmp_path / "lists", ["bar_0007a"], ["bar_0007b", "cafe_0001z"])
    other = tmp_path / "other"
    suve("build", "--nyu", tmp_path / "in", "--lists", lists, *TINY, "--seed", 5, "--out", other)
    suve("split", other)
    assert scored(weights, other)["trained_on"] == ["bar_0007b_0"]


def test_eval_names_the_photos_that_a_checkpoint_saw(suve, scored, tmp_path):
    write_pairs(tmp_path / "pairs/train", 3)
    write_pairs(tmp_path / "pairs/val", 1, first=3)
    (tmp_path / "tiny.yaml").write_text("perceptual_weight: 0\nnetwork: {width: 6}")
    flags = ("--config", tmp_path / "tiny.yaml", "--steps", 1, "--size", 16, "--batch-size", 1)
    suve("train", "gupdm", "--data", tmp_path / "pairs", "--out", tmp_path / "run", *flags)
    for path in find_images(write_pairs(tmp_path / "all", 3, first=2)):
        save(tmp_path / path.parent.name / f"photo {path.stem}.jpg", read_image(path)[::2, ::2])
    sides = (tmp_path / "raw", "--reference", tmp_path / "reference")
    report = scored(tmp_path / "run/best.safetensors", *sides)
    assert (report["trained_on"], report["validated_on"]) == (["photo 2"], ["photo 3"])
