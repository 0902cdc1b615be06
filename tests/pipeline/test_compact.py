"""`--compact`: every command handles such a dataset, or says what to run."""

import json
import shutil

import numpy as np
import pytest
from factories import (
    arrays_of,
    assert_same_pixels,
    attributes_of,
    write_bts,
    write_lists,
    write_photos,
)

from suve.checkpoints import Checkpoint, read_checkpoint, write_checkpoint
from suve.dataset.split import read_sides
from suve.renderers.choice import choose_renderer


def assert_only_tests_have_water(folder):
    versions = {name: own["format_version"] for name, own in attributes_of(folder).items()}
    assert versions == {n: 1 if side == "test" else 2 for n, side in read_sides(folder).items()}


def test_only_the_training_water_is_left_out(compact, whole):
    sides, kept, everything = read_sides(whole), arrays_of(compact), arrays_of(whole)
    assert read_sides(compact) == sides
    assert everything.keys() - kept.keys() == {
        f"{name}/underwater/{k}" for name in sides if sides[name] == "train" for k in range(3)
    }
    assert all((everything[name] == kept[name]).all() for name in kept)
    assert_only_tests_have_water(compact)


def test_it_is_described_verified_previewed_and_scored(suve, compact, tmp_path):
    info = json.loads(suve("info", compact, "--json").stdout)
    assert (info["format_version"], info["compact_videos"], info["pairs"]) == (2, 2, 9)
    assert "compact" in suve("info", compact).stdout
    suve("verify", compact)
    suve("preview", compact, "--out", tmp_path)
    suve("eval", compact, "--metrics", "psnr", "--size", "native")


def test_what_needs_stored_water_says_what_to_run(suve, compact, tmp_path):
    for command in (
        ["export", compact, "--out", tmp_path / "export"],
        ["eval", compact / "train.h5", "--metrics", "psnr"],
        ["train", "uvenet", "--data", compact, "--out", tmp_path / "run"],
    ):
        (line,) = suve(*command, fails=True).stderr.strip().splitlines()[-1:]
        assert f"suve build --from {compact}" in line


def test_it_resumes_and_grows(suve, build, rooms, compact, tmp_path):
    copy = shutil.copytree(compact, tmp_path / "copy")
    assert "3 already there" in suve("build", *rooms, "--compact", "--out", copy).stdout
    assert "give --compact" in suve("build", *rooms, "--out", copy, fails=True).stderr
    for number in range(4, 9):
        write_bts(tmp_path / "more", f"loft_000{number}", 1)
    build("--nyu", tmp_path / "more", *rooms[2:], "--compact", out=copy)
    assert len(read_sides(copy)) == 8 and read_sides(copy).items() > read_sides(compact).items()
    assert_only_tests_have_water(copy)


def test_a_video_gets_its_water_when_it_moves_to_the_test_side(
    suve, build, rooms, compact, whole, tmp_path
):
    copy, sides = shutil.copytree(compact, tmp_path / "copy"), read_sides(compact)
    test, train = ([name for name in sides if sides[name] == side] for side in ("train", "test"))
    lists = write_lists(tmp_path / "lists", train, test)
    assert "--overwrite" in suve("split", copy, "--lists", lists, fails=True).stderr
    build(*rooms, "--compact", "--lists", lists, "--overwrite", out=copy)
    assert_only_tests_have_water(copy)
    name = f"{test[0]}/underwater/0"
    np.testing.assert_array_equal(arrays_of(copy)[name], arrays_of(whole)[name])


def test_copies_of_one_room_end_on_one_side(build, rooms, tmp_path):
    source = shutil.copytree(rooms[1], tmp_path / "source")
    for name in ("attic_0004", "barn_0005", "cellar_0006"):
        shutil.copytree(source / "den_0001", source / name)
    folder = build("--nyu", source, *rooms[2:], "--compact", "--variants", 1)
    sides = read_sides(folder)
    assert sides["den_0001"] == sides["attic_0004"] == sides["barn_0005"] == sides["cellar_0006"]
    assert_only_tests_have_water(folder)


def test_a_single_video_can_be_released(suve, build, publish, rooms):
    folder = build("--nyu", rooms[1] / "den_0001", *rooms[2:], "--compact")
    assert "compact" in suve("info", folder).stdout
    suve("verify", publish(folder))


def test_a_release_is_rebuilt_by_its_recipe_and_made_whole(
    suve, build, publish, rooms, compact, whole
):
    release = publish(compact)
    suve("verify", release)
    assert "is compact" in (release / "README.md").read_text("utf-8")
    assert_same_pixels(build(*rooms[:2], "--recipe", release / "recipe.yaml"), compact)
    assert_same_pixels(build("--from", release), whole)


@pytest.mark.parametrize("option", ["--styles", "--weights", "--test-only"])
def test_water_that_training_cannot_draw_is_refused(suve, rooms, tmp_path, option):
    values = {"--styles": [write_photos(tmp_path / "photos", 6)], "--weights": [tmp_path / "own"]}
    lite = read_checkpoint(choose_renderer("lite", None, "auto").weights, ["lite"])
    write_checkpoint(tmp_path / "own", Checkpoint("lite", lite.weights, lite.config))
    options = [*rooms, "--compact", option, *values.get(option, []), "--out", tmp_path / "out"]
    assert option in suve("build", *options, fails=True).stderr
    assert not (tmp_path / "out").exists()


def test_a_copy_of_the_bundled_weights_will_do(build, rooms, tmp_path):
    weights = shutil.copy(choose_renderer("lite", None, "auto").weights, tmp_path)
    assert_only_tests_have_water(build(*rooms, "--compact", "--weights", weights))
