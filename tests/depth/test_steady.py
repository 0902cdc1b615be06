import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from suve.depth.edges import soften_edges
from suve.depth.motion import motion_stages
from suve.depth.steady import steady_stages
from suve.sources.nyu import find_nyu
from suve.stages import Frame, Threads, run_stages

HOLE = np.s_[40:70, 60:90]


def texture(shape, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (shape[0] // 6 + 1, shape[1] // 6 + 1, 3))
    return cv2.resize(coarse.astype(np.uint8), shape[::-1])


def wall(number, metres=3.0, shape=(120, 160), seed=0):
    """A wall that slides left by 4 pixels a frame."""
    colour = texture((shape[0], shape[1] + 200), seed)[:, 4 * number :][:, : shape[1]].copy()
    depth = np.full(shape, metres, np.float32)
    return Frame(number, number / 6, colour, depth, np.ones(shape, bool), focal=shape[1])


def with_hole(frame, fill, where=HOLE):
    frame.depth[where], frame.measured[where] = fill, False
    return frame


def steadied(frames):
    return list(run_stages(steady_stages(), map(replace, frames)))


def test_depth_moves_with_its_surface_and_measurements_stay():
    first, second = wall(0), with_hole(wall(1), 3.0)
    first.depth[45:65, 70:80] = 1
    depth = steadied([first, second])[1].depth
    assert depth[47:63, 67:75] == pytest.approx(1, rel=0.06)
    assert depth[47:63, 77:90] == pytest.approx(3, rel=0.01)
    assert np.array_equal(depth[second.measured], second.depth[second.measured])
    assert (second.depth == 3).all()


def test_a_flickering_fill_is_calmed_and_a_lasting_one_is_reached():
    fills = [3, 4, 2, 4, 2, *[4] * 20]
    frames = steadied(with_hole(wall(n), fill, np.s_[40:70]) for n, fill in enumerate(fills))
    depths = np.array([frame.depth[55, 40] for frame in frames])
    assert abs(np.diff(np.log(depths))).max() < 0.06
    assert depths[-1] == pytest.approx(4, rel=0.02)


def test_carried_depth_nears_with_the_camera():
    depth = steadied([wall(0), with_hole(wall(1, 2.7), 2.7)])[1].depth
    assert depth[HOLE] == pytest.approx(2.7, rel=0.005)


@pytest.mark.parametrize("camouflaged", [False, True])
def test_a_thing_that_moves_on_leaves_no_ghost(camouflaged):
    first = wall(0)
    first.colour //= 2
    first.depth[30:80, 50:110] = 1
    if not camouflaged:
        first.colour[30:80, 50:110] = 230
    second = with_hole(wall(1), 3.0, np.s_[40:70, 70:74] if camouflaged else np.s_[35:75, 56:96])
    second.colour //= 2
    second = steadied([first, second])[1]
    assert second.link
    assert second.depth.min() > 2.9


@pytest.mark.parametrize("change", ["time", "colour", "depth"])
def test_nothing_crosses_a_gap_or_a_cut(change):
    first, second = wall(0), with_hole(wall(1), 5.0)
    assert steadied([first, second])[1].depth[HOLE].max() < 3.2
    other = {"time": -3, "colour": wall(0, seed=1).colour, "depth": texture((120, 160))[..., 0]}
    other["depth"] = 1 + other["depth"] / np.float32(64)
    first = replace(first, **{change: other[change]})
    assert np.array_equal(steadied([first, second])[1].depth, second.depth)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (13, 17), (96, 96), (1080, 1920)])
def test_any_size_gives_the_same_on_any_threads(shape):
    def run(threads, batch):
        frames = (with_hole(wall(n, shape=shape), 3 + n % 2, np.s_[1::3, 1::2]) for n in range(4))
        return list(run_stages(steady_stages() + motion_stages(), frames, threads, batch))

    with ThreadPoolExecutor(3) as pool:
        for alone, shared in zip(run(None, 1), run(Threads(pool, 3), 3), strict=True):
            assert np.array_equal(alone.depth, shared.depth)
            assert np.array_equal(alone.pose, shared.pose)
            assert np.isfinite(alone.pose).all()
            soft = soften_edges(alone.millimetres, alone.colour)
            assert (soft.shape, soft.dtype) == (shape, np.uint16)
            assert 2500 < soft.min() <= soft.max() <= 4000


def test_old_frames_are_let_go():
    stream = run_stages(steady_stages() + motion_stages(), map(wall, range(9)))
    first = weakref.ref(next(stream).small.grey)
    for _ in range(4):
        next(stream)
    assert first() is None


def test_a_ragged_edge_moves_towards_the_colour_edge():
    colour, true = np.full((461, 622, 3), 40, np.uint8), np.full((461, 622), 1000, np.uint16)
    colour[:, 500:], true[:, 500:] = 200, 4000
    ends = 500 + np.random.default_rng(0).integers(-3, 4, (461, 1))
    ragged = np.where(np.arange(622) < ends, 1000, 4000).astype(np.uint16)
    given = ragged.copy()
    soft = soften_edges(given, colour)
    assert np.array_equal(given, ragged)
    assert np.square(soft - true.astype(float)).mean() < np.square(ragged - 1.0 * true).mean() / 4
    assert np.array_equal(soft[:, :480], true[:, :480])


def test_the_cafe_is_steady_and_nearer_the_truth(data, monkeypatch, request):
    pytest.importorskip("psutil")
    monkeypatch.syspath_prepend(request.config.rootpath)
    from benchmarks.steady import filled, hidden_error, jump_share, sources, turned_holes

    [scene] = find_nyu(data / "nyu/sync/cafe_0001c").scenes
    scene = replace(scene, frames=scene.frames[50:66])
    whole, holed = filled(scene), filled(scene, turned_holes)
    places = sources(whole)
    assert jump_share(steadied(whole), places) < 0.02 < jump_share(whole, places)
    assert hidden_error(steadied(holed), whole) < hidden_error(holed, whole)
