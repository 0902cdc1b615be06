"""Folders as users have them, against the results that their notes give."""

import numpy as np
import pytest


@pytest.fixture
def sample(build, data):
    def run(name, *options, fails=False):
        small = "--size", "96x128", "--variants", 1
        return build("--rgbd", data / "inputs" / name / "in", *options, *small, fails=fails)

    return run


@pytest.mark.parametrize(
    ("name", "scale", "lengths", "median"),
    [
        ("aligned_depth", 1000, [3], 1.86),
        ("format_dpt", 1, [1], 26.2),  # 21.6 before the crop
        ("format_exr", 1, [1], 13.9),
        ("format_npy", 1, [3], 0.39),
        ("layout_7scenes", 1000, [3], 1.82),
        ("layout_diode", 1, [1, 1, 1], 1.86),
        ("layout_flsea", 1, [3], 2.0),
        ("tiff_float64", 1, [3], 1.86),
    ],
)
def test_layouts_and_formats(sample, name, scale, lengths, median):
    arrays, _ = sample(name, "--depth-scale", scale)
    depths, measured = (
        np.array([arrays[key] for key in arrays if key.endswith(kind)])
        for kind in ("/depth", "/measured")
    )
    assert [*map(len, depths)] == lengths
    assert np.median(depths[measured]) / 1000 == pytest.approx(median, rel=0.06)


@pytest.mark.parametrize(
    ("name", "lost"),
    [("order_datetime", ()), ("pair_rsconvert", ()), ("pair_redwood", range(8, 13))],
)
def test_order_and_pairing(sample, name, lost):
    arrays, _ = sample(name, "--depth-scale", 1000)
    kept = [i for i in range(40) if i not in lost]
    assert arrays["s/clean"][:, 0, 0, 0].tolist() == [10 + 5 * i for i in kept]
    assert arrays["s/depth"][:, 0, 0].tolist() == [1000 + 100 * i for i in kept]


@pytest.mark.parametrize(
    ("name", "scale", "cause"),
    [
        ("colour_12bit", 1000, "12 of its 16 bits"),
        ("pair_counter_offset", 1000, "an offset of 10"),
        ("scale_disparity", 1000, "normalised"),
        ("scale_normalised", 1, "normalised"),
        ("scale_sunrgbd", 1000, "SUN RGB-D"),
    ],
)
def test_refusals(sample, name, scale, cause):
    assert cause in sample(name, "--depth-scale", scale, fails=True)[1]


def test_sky(sample):
    arrays, _ = sample("far_sky", "--depth-scale", 100)
    assert np.mean(arrays["s/depth"] == 65535) == pytest.approx(0.11, abs=0.01)


@pytest.mark.parametrize(
    ("name", "kind"), [("scale_disparity", "disparity"), ("scale_normalised", "relative")]
)
def test_depth_without_a_unit_comes_close_to_the_truth(sample, build, data, name, kind):
    guess = sample(name, "--depth-kind", kind, "--distance", 1.86)[0]["s/depth"]
    options = "--depth-scale", 1, "--size", "96x128", "--variants", 1
    truth = build("--rgbd", data / "inputs/tiff_float64/in", *options, out="truth")[0]["s/depth"]
    assert np.abs(guess / truth - 1).mean() < 0.03


def test_scans_of_one_space_are_one_room(sample, rooms):
    sample("leak_scannet", "--depth-scale", 1000)
    assert set(rooms().values()) == {"scene0000", "scene0001"}
