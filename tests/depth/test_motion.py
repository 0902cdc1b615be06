from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import pytest

from suve.depth.motion import motion_stages
from suve.depth.steady import steady_stages
from suve.images import Size, resize, resize_nearest
from suve.sources.demo import FOCAL_LENGTH, room_video
from suve.sources.nyu import find_nyu
from suve.stages import Frame, run_stages


@pytest.fixture(scope="module")
def room():
    return [
        Frame(number, number / 30, rgb, depth, depth > 0, focal=FOCAL_LENGTH)
        for number, (rgb, depth) in enumerate(room_video("demo_lounge", 5))
    ]


def poses(frames, before=()):
    stages = [*before, *motion_stages()]
    return np.array([frame.pose for frame in run_stages(stages, map(replace, frames))])


def true_pose(moment, side):
    pose = np.eye(4)
    pose[:3, :3] = cv2.Rodrigues(np.array([-0.17, side * (0.1 - 0.2 * moment), 0.02 * moment]))[0]
    pose[:3, 3] = 0.4 * side * moment, 0, 0.3 * moment
    return pose


def misses(found):
    """The metres and degrees by which the path's end is off. It is 0.31 m and 7 degrees long."""
    side = np.sign(found[-1, 0, 3])
    true = np.linalg.solve(true_pose(-5 / 16, side), true_pose(5 / 16, side))
    miss = np.linalg.solve(found[0] @ true, found[-1])
    return np.linalg.norm(miss[:3, 3]), np.degrees(np.arccos((np.trace(miss) - 2) / 2))


def shrunk(frame):
    square, size = np.s_[:, 80:560], Size(96, 96)
    colour, depth = resize(frame.colour[square], size), resize_nearest(frame.depth[square], size)
    return replace(frame, colour=colour, depth=depth, measured=depth > 0, focal=frame.focal / 5)


def with_passer_by(frame):
    colour, depth = frame.colour.copy(), frame.depth.copy()
    where = np.s_[150:450, 100 + 20 * frame.number :]
    pattern = np.random.default_rng(0).integers(0, 256, (30, 14, 3), np.uint8)
    colour[where][:, :140], depth[where][:, :140] = cv2.resize(pattern, (140, 300)), 1.5
    return replace(frame, colour=colour, depth=depth, measured=depth > 0)


def blank(frame):
    return replace(frame, colour=np.full_like(frame.colour, 128))


@pytest.mark.parametrize("change", [replace, shrunk, with_passer_by, blank])
def test_the_demo_camera_is_followed(room, change):
    metres, degrees = misses(poses(map(change, room)))
    assert metres < 0.03
    assert degrees < 0.5


def test_the_world_is_level(room):
    first = poses(room[:1])[0]
    assert first[1] == pytest.approx(true_pose(-5 / 16, 1)[1], abs=0.03)
    assert first @ first.T == pytest.approx(np.eye(4))
    assert np.linalg.det(first) > 0


def test_a_scene_without_planes_is_left_as_it_is(room):
    bumps = cv2.resize(np.random.default_rng(0).uniform(2, 3, (16, 20)), (640, 480))
    assert np.array_equal(poses([replace(room[0], depth=bumps.astype(np.float32))])[0], np.eye(4))


def test_the_pose_is_kept_over_a_gap_and_a_cut(room):
    turned = {name: getattr(room[3], name)[::-1].copy() for name in ("colour", "depth", "measured")}
    found = poses([*room[:2], replace(room[2], time=5), replace(room[3], time=5.1, **turned)])
    assert not np.array_equal(found[0], found[1])
    assert (found[2:] == found[1]).all()


def test_the_flow_is_shared_with_steady_depth(room, monkeypatch):
    alone, calls, create = poses(room), [], cv2.DISOpticalFlow.create
    monkeypatch.setattr(cv2.DISOpticalFlow, "create", lambda how: calls.append(1) or create(how))
    assert np.array_equal(poses(room, steady_stages()), alone)
    assert len(calls) == len(room) - 1


def test_the_cafe_reprojects_onto_itself(data):
    [scene] = find_nyu(data / "nyu/sync/cafe_0001c").scenes
    images = [scene.decode(*files.read()) for files in scene.frames[50:58]]
    frames = [Frame(n, n / 6, *image, image.depth > 0, focal=519) for n, image in enumerate(images)]
    finder, centre = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), (319.5, 239.5)
    for before, now in pairwise(run_stages(motion_stages(), frames)):
        greys = (cv2.cvtColor(frame.colour, cv2.COLOR_RGB2GRAY) for frame in (now, before))
        flow = finder.calc(*greys, None)[now.measured]
        place, z = np.argwhere(now.measured)[:, ::-1] - centre, now.depth[now.measured]
        points = np.c_[place / 519 * z[:, None], z, np.ones_like(z)]
        points = points @ np.linalg.solve(before.pose, now.pose).T
        miss = np.hypot(*(519 * points[:, :2] / points[:, 2:3] - place - flow).T)
        assert np.median(miss) < 2 < np.median(np.hypot(*flow.T))
