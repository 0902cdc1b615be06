import cv2
import numpy as np
import pytest
import torch
from factories import smooth_picture

import suve
from suve.images import read_image
from suve.sources.nyu import find_nyu


def read_metres(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED) / np.float32(1000)


def test_registration_matches_the_toolbox(data):
    (scene,) = find_nyu(data / "nyu/raw").scenes
    rgb, depth = scene.register(*scene.decode(*scene.frames[0].read()), "")
    expected = read_metres(data / "nyu/expected/registered_depth_mm.png")
    assert np.abs(depth - expected).max() <= 0.001
    np.testing.assert_array_equal(rgb, read_image(data / "nyu/expected/rgb_undistorted.png"))


def test_fill_recovers_hidden_cafe_pixels_within_75_mm(data):
    errors = []
    for number in range(0, 400, 25):
        rgb = read_image(data / f"nyu/sync/cafe_0001c/rgb_{number:05}.jpg")
        depth = read_metres(data / f"nyu/sync/cafe_0001c/sync_depth_{number:05}.png")
        hidden = np.zeros(depth.shape, bool)
        hidden[50:430, 50:590] = ((depth == 0)[::-1, ::-1] & (depth > 0))[50:430, 50:590]
        errors.append(np.abs(suve.fill_depth(rgb, depth * ~hidden) - depth)[hidden])
    assert np.concatenate(errors).mean() < 0.075


@pytest.mark.parametrize("seed", range(40))
def test_fill_leaves_no_hole_and_changes_no_measurement(seed):
    random = np.random.default_rng(seed)
    size = tuple(random.integers(1, random.choice([4, 90]), 2).tolist())
    depth = random.uniform(0.3, 60, size).astype(np.float32)
    depth[random.random(size) < random.choice([0.1, 0.9, 1])] = 0
    depth.flat[random.integers(depth.size)] = 2.5
    filled = suve.fill_depth(random.integers(0, 256, (*size, 3), np.uint8), depth)
    measured = depth[depth > 0]
    np.testing.assert_array_equal(filled[depth > 0], measured)
    assert measured.min() * 0.9999 <= filled.min() <= filled.max() <= measured.max() * 1.0001


@pytest.mark.parametrize("edge", [301, 317, 333])
def test_fill_puts_the_depth_edge_on_the_colour_edge(edge):
    rgb = np.full((480, 640, 3), (200, 60, 60), np.uint8)
    rgb[:, edge:] = (60, 131, 60)  # as bright as the left: a grey guide would see no edge
    truth = np.ones((480, 640), np.float32)
    truth[:, edge:] = 3
    depth = truth.copy()
    depth[100:400, 260:345] = 0
    assert np.abs(suve.fill_depth(rgb, depth) - truth).max() < 0.1


def test_fill_gives_back_the_type_that_it_got():
    random = np.random.default_rng(0)
    video = np.stack([smooth_picture(random, (20, 30)) for _ in range(2)])
    depth = random.uniform(1, 2, (2, 20, 30))
    depth[:, 5:9], depth[0, 0, 0] = 0, np.nan
    filled = suve.fill_depth(video, depth)
    assert filled.dtype == np.float64 and filled.min() >= 1
    np.testing.assert_array_equal(filled[:, 10:], depth[:, 10:])
    tensor = suve.fill_depth(torch.tensor(video).movedim(-1, 1) / 255, torch.tensor(depth))
    np.testing.assert_array_equal(tensor.numpy(), filled)


@pytest.mark.parametrize(
    ("rgb", "depth", "cause"),
    [
        (np.zeros((4, 5, 3), np.uint8), np.zeros((4, 5), np.float32), "no depth reading"),
        (np.zeros((4, 5, 3), np.uint8), np.ones((4, 5), np.uint16), "metres"),
        (np.zeros((4, 5, 3), np.uint8), np.ones((5, 4), np.float32), r"\(5, 4\)"),
        (np.zeros((4, 5, 3)), np.ones((4, 5), np.float32), "uint8"),
    ],
)
def test_fill_names_what_is_wrong(rgb, depth, cause):
    with pytest.raises(suve.SuveError, match=cause):
        suve.fill_depth(rgb, depth)
