import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from factories import rgbd_frame, save

from suve.checkpoints import read_checkpoint
from suve.images import Size
from suve.renderers.choice import choose_renderer
from suve.renderers.sea import draw_style, fitting, sea_water
from suve.renderers.sea.model import COLOUR, CONTRAST, MIXING, SHADING, USUAL_CLEAN, Sea
from suve.renderers.water import renderer_of
from suve.renderers.water_torch import TensorWaters
from suve.styles.style import Style

CHOICE = choose_renderer("sea", None, "fp32")
SEA = Sea(read_checkpoint(CHOICE.weights, ["sea"]))
STYLES = [draw_style(np.random.default_rng(seed)) for seed in range(200)]
COLOURS = np.array([style.mean_colour for style in STYLES])
SIZE = Size(8, 8)
USUAL = 255 * USUAL_CLEAN


def seen(colour, metres, styles=STYLES, scene=3.0, choice=CHOICE):
    """The mean colour, in each style, of a plain wall in a scene that is mostly `scene` away."""
    depth, sample = (np.full(SIZE, 1000 * distance, np.uint16) for distance in (metres, scene))
    water = choice.load("cpu").prepare(styles, SIZE, [sample])
    wall = np.full((1, *SIZE, 3), colour, np.uint8)
    return water.render(wall, depth[None]).mean((1, 2, 3)) / 255


def test_red_fades_half_as_fast_again_as_the_best_channel():
    near, far = (seen(170, metres) - seen(90, metres) for metres in (2, 5))
    fading = np.log(near.clip(1e-3) / far.clip(1e-4))
    assert np.mean(fading[:, 0] >= 1.5 * fading[:, 1:].min(1)) > 0.85


def test_far_things_take_the_waters_colour():
    for colour in (0, 255, (255, 0, 0)):
        assert np.abs(seen(colour, 60) - COLOURS).max() < 0.07


def test_a_close_up_looks_as_a_room_does():
    assert np.abs(seen(200, 0.4, scene=0.3) - seen(200, 4, scene=3)).max() < 0.005
    assert np.abs(seen(USUAL, 0.3, scene=0.3) - COLOURS).max() < 0.03


@pytest.mark.parametrize("metres", [1.5, 3, 9])
def test_no_water_is_mauve_or_grey(metres):
    colours = seen(USUAL, metres)
    assert (colours[:, 0] < colours[:, 1] + 0.02).all()
    assert (np.ptp(colours, axis=1) > 0.25 * colours.max(1)).all()


def test_waters_vary_in_hue_brightness_and_contrast():
    _, green, blue = COLOURS.T
    assert np.mean(blue > green) > 0.15 and np.mean(blue < 0.8 * green) > 0.15
    contrast = (seen(170, 3) - seen(90, 3))[:, 1] * 255 / 80
    assert green.std() > 0.06 and np.percentile(contrast, 90) > 1.8 * np.percentile(contrast, 10)
    assert len({style.name for style in STYLES}) == len(STYLES)


def test_no_water_is_a_copy_of_a_measured_one():
    for style in STYLES:
        water = SEA.draw(style.seed)
        apart = np.abs(SEA.waters[..., MIXING] - water.mixing).sum((1, 2))
        apart += np.abs(SEA.waters[..., SHADING] - water.shading).sum((1, 2))
        assert apart.min() > 0.05


@pytest.mark.parametrize("colour", [(10, 90, 170), (70, 150, 90), (120, 120, 120), (0, 0, 0)])
def test_a_photo_decides_the_colour_and_the_seed_the_rest(colour):
    photo = Style.from_photo(np.full((8, 8, 3), colour, np.uint8))
    styles = [replace(photo, seed=seed) for seed in range(20)]
    assert np.abs(255 * seen(USUAL, 3, styles) - colour).max() < 3
    assert len({tuple(row) for row in seen(220, 3, styles)}) > 10
    np.testing.assert_array_equal(seen(220, 3, styles), seen(220, 3, styles))


def test_tensors_agree_with_the_kernel():
    rgb, depth = (part[None] for part in rgbd_frame("room", 0, (48, 64)))
    depth[0, 0, :2] = 0, 65535
    waters, size = [sea_water(SEA, style, 2.0) for style in STYLES[:20]], Size(48, 64)
    exact = renderer_of(waters, size, "cpu").render(rgb, depth)
    assert np.abs(exact.astype(int) - TensorWaters(waters, size, "cpu")(rgb, depth)).max() <= 1


def test_a_fitted_model_finds_the_water_and_is_selected_by_its_weights(tmp_path):
    colour, random = np.array([0.1, 0.3, 0.7]), np.random.default_rng(0)
    command = [str(tmp_path), str(out := tmp_path / "own.safetensors")]
    assert "at least two" in CliRunner().invoke(fitting.main, command).output
    for name in "abc":
        clean = random.integers(60, 200, (32, 32, 3), np.uint8)
        save(tmp_path / f"reference/{name}.png", clean)
        raw = 255 * colour + [0.2, 0.5, 0.6] * (clean - USUAL)
        save(tmp_path / f"raw/{name}.png", raw.round().astype(np.uint8))
    assert CliRunner().invoke(fitting.main, command).exit_code == 0
    waters = read_checkpoint(out, ["sea"]).weights["waters"]
    assert np.abs(waters[..., COLOUR] - colour).max() < 0.01
    assert np.abs(waters[..., CONTRAST] - [0.2, 0.5, 0.6]).max() < 0.02
    choice = choose_renderer(None, out, "fp32")
    assert np.abs(seen(USUAL, 3, choice=choice) - colour).max() < 0.02
    (stored,) = choice.load("cpu").prepare(STYLES[:1], SIZE, []).parameters
    assert np.abs(stored["mean_colour"] - colour).max() < 0.02


def test_rendering_does_not_import_torch():
    code = (
        "import sys, numpy, suve; frame = numpy.zeros((8, 8, 3), 'uint8');"
        "suve.render(frame, numpy.ones((8, 8)), frame, 'sea'); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
