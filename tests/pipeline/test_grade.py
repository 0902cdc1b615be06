"""Graded targets and steady depth: on by default, stored, and never mixed with their absence."""

import numpy as np
import pytest
from factories import (
    arrays_of,
    attributes_of,
    rgbd_frame,
    write_photos,
    write_raw,
    write_rgbd_scene,
)

import suve as package


def test_one_stored_table_grades_the_whole_video(build, rooms, whole):
    plain = build(*rooms, "--no-grade")
    source, graded = (arrays_of(folder)["den_0001/clean"] for folder in (plain, whole))
    table = attributes_of(whole)["den_0001"]["grade"]
    assert (table[source, np.arange(3)] == graded).all() and (source != graded).any()
    assert "grade" not in attributes_of(plain)["den_0001"]


def test_a_refusal_names_the_flags_that_resume_an_older_dataset(suve, build, rooms):
    old = ["--renderer", "physical", "--no-grade", "--no-steady"]
    folder = build(*rooms, *old)
    assert " ".join(old) in suve("build", *rooms, "--out", folder, fails=True).stderr
    assert "3 already there" in suve("build", *rooms, *old, "--out", folder).stdout


@pytest.mark.parametrize("steady", [True, False])
def test_render_gives_the_pixels_of_an_ungraded_build(build, tmp_path, steady):
    frames = [rgbd_frame("hall", number) for number in range(3)]
    source, photos = write_rgbd_scene(tmp_path / "hall", frames), write_photos(tmp_path / "p", 1)
    options = ["--rgbd", source, "--depth-scale", 1000, "--size", "48x64", "--variants", 1]
    options += ["--renderer", "lite", "--styles", photos, "--no-grade"]
    built = arrays_of(build(*options, "--steady" if steady else "--no-steady"))
    video, depth = map(np.stack, zip(*frames, strict=True))
    rendered = package.render(
        video, depth / np.float32(1000), photos / "photo 0.png", steady=steady
    )
    np.testing.assert_array_equal(rendered, built["hall/underwater/0"])
    assert (built["hall/depth"] == depth)[depth > 0].all()


def test_raw_nyu_is_six_frames_a_second(build, tmp_path):
    times = np.arange(6) / 30
    folder = build("--nyu", write_raw(tmp_path, "hall_0001", times, times), "--size", "23x31")
    assert attributes_of(folder)["hall_0001"]["frame_rate"] == pytest.approx(6, abs=0.01)
