"""Depth formats, and what their numbers mean."""

import io
import struct
import zipfile

import numpy as np
import OpenEXR
import pytest
import tifffile
from factories import assert_same_pixels, rgbd_frame, save

from suve.dataset.format import read_header
from suve.sources.units import to_metres

RGB, MILLIMETRES = rgbd_frame("s", 0)
METRES = (MILLIMETRES + np.arange(48)[:, None] * (MILLIMETRES > 0)).astype("f4") / 1000
WITH_NAN = np.where(METRES > 0, METRES, np.nan)


def exr(path, **channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(path))


FORMATS = {
    "a.npy": lambda path: np.save(path, METRES[..., None].astype(">f8")),
    "b.npy": lambda path: np.save(path, np.asfortranarray(WITH_NAN)[None]),
    "a.npz": lambda path: np.savez_compressed(path, METRES),
    "b.npz": lambda path: np.savez(path, intrinsics=np.eye(3), depth=METRES),
    "a.pfm": lambda path: path.write_bytes(b"Pf\n64 48\n-0.003\n" + METRES[::-1].tobytes()),
    "b.pfm": lambda path: path.write_bytes(
        b"PF\n64 48\n1\n" + METRES[::-1].repeat(3).astype(">f4").tobytes()
    ),
    "a.dpt": lambda path: path.write_bytes(struct.pack("<fii", 202021.25, 64, 48) + bytes(METRES)),
    "a.exr": lambda path: exr(path, R=METRES, G=METRES, B=METRES, A=METRES * 0),
    "b.exr": lambda path: exr(path, R=METRES * 2, G=METRES * 3, B=METRES * 4, Z=METRES),
    "c.exr": lambda path: exr(path, V=METRES),
    "a.tif": lambda path: tifffile.imwrite(path, np.dstack([WITH_NAN] * 3), photometric="rgb"),
    "b.tif": lambda path: tifffile.imwrite(path, METRES.astype("f8")),
}


@pytest.fixture
def scene(tmp_path):
    def write(*maps, suffix=".png"):
        (tmp_path / "in/s/depth").mkdir(parents=True)
        for number, values in enumerate(maps):
            save(tmp_path / f"in/s/rgb/{number}.png", RGB)
            path = tmp_path / f"in/s/depth/{number}{suffix}"
            if callable(values):
                values(path)
            else:
                (np.save if suffix == ".npy" else save)(path, values)
        return path

    return write


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_builds_and_a_cut_file_is_named(build_in, scene, kind):
    last = scene(FORMATS[kind], FORMATS[kind], suffix=kind[1:])
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 2])
    arrays, output = build_in("--depth-scale", 1)
    np.testing.assert_array_equal(
        arrays["s/depth"] * arrays["s/measured"], [np.rint(METRES * 1000)]
    )
    assert f"{last.name} is truncated" in output


def npy_header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def huge_npz(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("depth.npy", npy_header((500, 1000, 1000)))


def huge_exr(path):
    exr(path, Z=METRES)
    window = struct.pack("<4i", 0, 0, 63, 47)
    path.write_bytes(path.read_bytes().replace(window, struct.pack("<4i", 0, 0, 2 * 10**6, 47)))


@pytest.mark.parametrize(
    ("suffix", "write", "cause"),
    [
        (".npy", lambda path: np.save(path, np.array([{}])), "not numbers"),
        (".npy", lambda path: np.save(path, np.ones((5, 48, 64))), "not one depth map"),
        (".npz", lambda path: np.savez(path, a=METRES, b=METRES), "holds a, b"),
        (".npy", lambda path: path.write_bytes(npy_header((10**5, 10**5))), "80 megapixels"),
        (".npz", huge_npz, "256 MiB"),
        (".pfm", lambda path: path.write_bytes(b"Pf\n99999 99999\n-1\n"), "80 megapixels"),
        (".dpt", lambda path: path.write_bytes(b"PIEH" + b"\xff" * 8), "80 megapixels"),
        (".exr", huge_exr, "80 megapixels"),
    ],
)
def test_unusable_arrays_are_named(build_in, scene, suffix, write, cause):
    scene(write, suffix=suffix)
    assert cause in build_in("--depth-scale", 1, fails=True)[1]


@pytest.mark.parametrize(
    ("scale", "sky", "dtype", "is_far"),
    [
        (100, 65535, "u2", True),
        (256, 20000, "u2", True),
        (1, 1e300, "f8", True),
        (1, np.inf, "f4", True),
        (1, 10000, "f4", True),
        (1000, 65535, "u2", False),
        (5000, 65535, "u2", False),
    ],
)
def test_sky_is_far_even_where_it_fills_most_of_the_frame(
    build_in, scene, scale, sky, dtype, is_far
):
    values = (METRES * scale).astype(dtype)
    values[:30] = sky
    scene(values, suffix=".npy")
    arrays, _ = build_in("--depth-scale", scale)
    assert ((arrays["s/depth"][0, :30] == 65535) == is_far).all()
    assert (arrays["s/measured"][0, :30] == is_far).all()


@pytest.mark.parametrize(
    ("top", "dtype", "scale"), [(1, "f4", 1), (255, "u1", 50), (65535, "u2", 10000)]
)
def test_normalised_maps_are_no_metres(build_in, scene, top, dtype, scale):
    scene(*[(METRES / METRES.max() * top).astype(dtype)] * 2, suffix=".npy")
    assert "--depth-kind relative" in build_in("--depth-scale", scale, fails=True)[1]


def test_one_map_that_peaks_at_a_metre_is_not_normalised(build_in, scene):
    scene(METRES / METRES.max(), METRES / 3, suffix=".npy")
    assert len(build_in("--depth-scale", 1)[0]["s/depth"]) == 2


def test_rotated_bits_are_named(build_in, scene):
    values = (METRES * 1000).astype("u2")
    scene(values << 3 | values >> 13)
    assert "SUN RGB-D" in build_in("--depth-scale", 1000, fails=True)[1]


@pytest.mark.parametrize("kind", ["relative", "disparity"])
def test_the_background_holds_still_while_something_passes(suve, build_in, scene, tmp_path, kind):
    truth = np.linspace(6, 2, 48)[:, None] + np.linspace(0, 1, 64) + np.zeros((12, 1, 1))
    for number in range(3, 9):
        truth[number, 20:, : 4 * number] = 1.6 - number / 10
    maps = 1 / truth if kind == "disparity" else truth
    scene(*(np.rint((m - m.min()) / np.ptp(m) * 255).astype("u1") for m in maps))
    options = "--depth-kind", kind, "--distance", 4
    arrays, output = build_in(*options, "--jobs", 1)
    depth = arrays["s/depth"] / 1000
    background = depth[:, 8:40, 40:].mean(axis=(1, 2))
    assert np.ptp(background) < 0.06 * background.mean()
    assert np.median(depth) == pytest.approx(4, rel=0.1)
    assert depth[5, 30, 5] < depth[5, 40, 50] < depth[5, 5, 50]
    assert not arrays["s/measured"].any()
    assert "doubt" not in output + suve("info", tmp_path / "out").stdout
    build_in(*options, "--jobs", 5, out="threads")
    assert_same_pixels(tmp_path / "out", tmp_path / "threads")


def test_depth_that_lacks_only_its_scale_keeps_its_proportions(build_in, scene):
    scene(METRES * 7, METRES / 90, np.zeros((48, 64)), METRES, suffix=".npy")
    ratios = build_in("--depth-kind", "relative")[0]["s/depth"][:, METRES > 0] / METRES[METRES > 0]
    assert len(ratios) == 3 and np.ptp(ratios) < 0.01 * ratios.mean()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--depth-scale is needed"),
        (["--depth-kind", "relative", "--depth-scale", 1], "has no --depth-scale"),
        (["--depth-scale", 1000, "--distance", 2], "--distance goes with"),
        (["--depth-scale", 1000, "--colour", "*.png"], "both --colour and --depth"),
        (["--depth-scale", 1000, "--colour", "/a/*", "--depth", "*"], "must lie below"),
    ],
)
def test_options_that_do_not_go_together(build_in, scene, options, cause):
    scene(MILLIMETRES)
    assert cause in build_in(*options, fails=True)[1]


def test_default_settings_are_not_recorded(build_in, scene, tmp_path):
    scene(MILLIMETRES)
    build_in("--depth-scale", 1000, "--fps", 30, "--depth-kind", "metric")
    settings = read_header(tmp_path / "out/videos/s.h5").settings
    assert not {"fps", "depth_kind", "distance"} & settings.keys()


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_a_sensors_hole_stays_one_in_a_wider_type(dtype):
    assert to_metres(np.array([[2000, 65535]], dtype), 1000, "a.npy").tolist() == [[2, 0]]
