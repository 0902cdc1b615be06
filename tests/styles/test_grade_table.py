import cv2
import numpy as np
import pytest
from factories import smooth_picture

from suve.styles.grade import fit_grade

ROOM = cv2.normalize(
    smooth_picture(np.random.default_rng(0), (96, 128)), None, 0, 255, cv2.NORM_MINMAX
).astype(np.uint8)
DIM_AND_ORANGE = (ROOM * [0.7, 0.5, 0.4]).astype(np.uint8)
FLAT = [np.full((1, 1, 3), colour, np.uint8) for colour in (0, 128, 255, (255, 0, 0))]


def grade(frames, seed=0):
    return fit_grade(frames, np.random.default_rng(seed))


def test_a_dim_orange_room_is_lifted_and_balanced():
    graded = np.array(
        [cv2.LUT(DIM_AND_ORANGE, grade([DIM_AND_ORANGE], s)[None]) for s in range(40)]
    )
    red, green, blue = graded.mean((0, 1, 2))
    assert 100 < green < 135 and abs(blue - green) < 12 and -25 < red - green < 0
    assert graded.std((1, 2)).mean() > 1.4 * DIM_AND_ORANGE.std((0, 1)).mean()


@pytest.mark.parametrize("frame", [ROOM, DIM_AND_ORANGE, ROOM // 8, 255 - ROOM // 8, *FLAT])
def test_no_level_is_burnt_or_banded(frame):
    for seed in range(20):
        table = grade([frame], seed)
        assert table.shape == (256, 3) and table.dtype == np.uint8
        assert not table[0].any() and (table[-1] == 255).all()
        levels = table.astype(int)
        assert 0 <= np.diff(levels, axis=0).min() <= np.diff(levels, axis=0).max() <= 4
        assert (levels[16:] - levels[:-16]).min() >= 4


def test_a_flat_video_is_not_blown_up():
    wall = np.random.default_rng(0).normal(140, 2, (64, 64, 3)).astype(np.uint8)
    for seed in range(20):
        assert cv2.LUT(wall, grade([wall], seed)[None]).std((0, 1)).max() < 5


def test_the_seed_and_the_whole_video_decide():
    np.testing.assert_array_equal(grade([ROOM]), grade([ROOM]))
    assert (grade([ROOM]) != grade([ROOM], 1)).any()
    assert grade([ROOM // 2] * 20)[100].min() > grade([ROOM // 2] * 10 + [ROOM] * 10)[100].max()
