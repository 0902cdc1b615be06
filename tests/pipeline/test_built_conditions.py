"""`--conditions`, `--severity` and `--test-only`, from the build to the release."""

import csv
import json
import shutil

import numpy as np
import pytest
from factories import (
    arrays_of,
    assert_same_pixels,
    attributes_of,
    rgbd_frame,
    write_bts,
    write_photos,
)

import suve as package
from suve.dataset.split import read_sides

POND = "water:\n  type: 3C\n  visibility: {1: 30, 5: [2, 3.0]}\neffects:\n  noise: {read: 1e-3}\n"
LABELS = [{"condition": c, "severity": s} for c in ("harbour", "my pond") for s in (1, 5)]


@pytest.fixture(scope="module")
def options(rooms, tmp_path_factory):
    pond = tmp_path_factory.mktemp("conditions") / "my pond.yaml"
    pond.write_text(POND)
    return *rooms, "--conditions", f"harbour, {pond}", "--severity", "5,1"


@pytest.fixture(scope="module")
def labelled(build, options):
    return build(*options, "--jobs", 1)


def test_severities_share_a_draw_and_leave_the_target_alone(labelled, whole):
    mild, severe, other = (attributes_of(labelled, f"underwater/{k}")["den_0001"] for k in range(3))
    assert mild["style"] == severe["style"] != other["style"]
    assert mild["water_lean"] == severe["water_lean"]
    arrays = arrays_of(labelled)
    assert (arrays["den_0001/clean"] == arrays_of(whole)["den_0001/clean"]).all()
    errors = [
        np.abs(arrays[f"den_0001/underwater/{k}"] - 1.0 * arrays["den_0001/clean"]).mean()
        for k in range(2)
    ]
    assert 2 * errors[0] < errors[1]


def test_info_and_eval_show_the_labels(suve, labelled):
    assert json.loads(suve("info", labelled, "--json").stdout)["labels"] == LABELS
    assert "my pond" in suve("info", labelled).stdout
    assert "my pond" in suve("eval", labelled, "--metrics", "psnr", "--size", "native").stdout


def test_a_release_has_the_labels_and_rebuilds_on_any_threads(build, publish, rooms, labelled):
    release = publish(labelled)
    rows = list(csv.DictReader((release / "index.csv").read_text("utf-8").splitlines()))
    assert [(row["condition"], row["severity"]) for row in rows[:4]] == [
        (labels["condition"], str(labels["severity"])) for labels in LABELS
    ]
    fields = json.loads((release / "croissant.json").read_bytes())["recordSet"][0]["field"]
    kinds = {field["@id"]: field["dataType"] for field in fields}
    assert (kinds["pairs/severity"], kinds["pairs/water_cast"]) == ("sc:Integer", "sc:Float")
    assert "my pond" in (release / "README.md").read_text("utf-8")
    again = build(*rooms[:2], "--recipe", release / "recipe.yaml", "--jobs", 3)
    assert_same_pixels(again, labelled)
    assert (
        attributes_of(again)["den_0001"]["recipe"] == attributes_of(labelled)["den_0001"]["recipe"]
    )


def test_the_robustness_recipe_has_fifteen_tests_of_each_test_video(suve, build, whole):
    folder = build("--from", whole, "--recipe", "robustness")
    split = json.loads(suve("info", folder, "--json").stdout)["split"]
    assert (split["train"]["pairs"], split["test"]["pairs"]) == (0, 15)


@pytest.mark.parametrize("photos", [False, True])
def test_conditions_work_over_another_renderer(build, rooms, tmp_path, photos):
    styles = ["--styles", write_photos(tmp_path, 4)] if photos else []
    options = ["--renderer", "lite", "--conditions", "coastal", "--severity", "1,5", *styles]
    arrays = arrays_of(build(*rooms, *options, "--variants", 2))
    assert len({arrays[f"den_0001/underwater/{k}"].tobytes() for k in range(4)}) == 4


@pytest.mark.parametrize(
    ("options", "valid"),
    [
        (["--conditions", "harbor"], "harbour, open-ocean"),
        (["--conditions", ""], "harbour, open-ocean"),
        (["--severity", "2"], "harbour, open-ocean"),
        (["--conditions", "harbour", "--severity", "1,6"], "1, 2, 3, 4, 5"),
        (["--conditions", "harbour", "--severity", "2.5"], "1, 2, 3, 4, 5"),
        (["--recipe", "harbour"], "--conditions"),
    ],
)
def test_mistakes_list_what_is_valid(suve, rooms, tmp_path, options, valid):
    assert valid in suve("build", *rooms, *options, "--out", tmp_path, fails=True).stderr


def test_test_videos_and_training_videos_never_turn_into_each_other(
    suve, build, rooms, whole, tmp_path
):
    trained = shutil.copytree(whole, tmp_path / "trained")
    refusal = suve("build", *rooms, "--test-only", "--out", trained, fails=True).stderr
    assert "has training videos" in refusal and read_sides(trained) == read_sides(whole)
    tests = build(*rooms, "--test-only")
    for name in ("den_0001b", "loft_0004"):
        write_bts(tmp_path / "more", name)
    sides = read_sides(build("--nyu", tmp_path / "more", *rooms[2:], out=tests))
    assert [name for name in sides if sides[name] == "train"] == ["loft_0004"] and len(sides) == 5


def test_render_takes_a_condition_and_one_map_or_distance():
    video = np.stack([rgbd_frame("hall", number)[0] for number in range(3)])
    depth = rgbd_frame("hall", 0)[1] / np.float32(1000)
    given = video.copy(), depth.copy()

    def render(depth, **options):
        return package.render(video, depth, condition="harbour", **options)

    assert (render(depth) == render(np.stack([depth] * 3))).all()
    assert (render(2) == render(np.full_like(depth, 2))).all()
    for other in ({"seed": 1}, {"severity": 5}, {"fps": 6}):
        assert (render(depth, **other) != render(depth)).any()
    assert package.render(video[0], 2.5).shape == video[0].shape
    assert (video == given[0]).all() and (depth == given[1]).all()
    for options, valid in (
        ({"severity": 9}, "1, 2, 3, 4, 5"),
        ({"severity": 5}, "harbour"),
        ({"condition": "pond"}, "harbour"),
    ):
        with pytest.raises(package.SuveError, match=valid):
            package.render(video, depth, **options)
