"""A build's pixels change only with a revision, so that old and new videos are never mixed.

After raising one, run this test once: it writes the pixels of the new revision, to be committed.
"""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from factories import arrays_of, rgbd_frame, write_photos, write_raw, write_rgbd_scene

from suve.checkpoints import Checkpoint, write_checkpoint
from suve.renderers.uwnr.model import UWNR

PINNED = Path(__file__).parents[1] / "fixtures" / "pixels"
PLAIN = ["--no-grade", "--no-steady"]
CONDITIONS = ["harbour", "shallow-sun", "deep-lamps"]


def options_for(case, folder):
    if case == "raw":
        write_raw(folder / "in", "hall_0001", [0], [0])
        return ["--nyu", folder / "in", *PLAIN, "--renderer", "lite"]
    write_rgbd_scene(folder / "in/hall", [rgbd_frame("hall", number) for number in range(2)])
    options = ["--rgbd", folder / "in", "--depth-scale", 1000]
    if case == "default":
        return options
    if case in CONDITIONS:
        return [*options, "--conditions", case]
    options += PLAIN
    if case == "photos":
        return [*options, "--renderer", "lite", "--styles", write_photos(folder / "photos", 2)]
    if case == "uwnr":
        random, shapes = np.random.default_rng(0), UWNR(8).state_dict()
        weights = {key: random.normal(0, 0.07, v.shape).astype("f4") for key, v in shapes.items()}
        weights["out.0.bias"] += 0.5
        write_checkpoint(folder / "weights", Checkpoint("uwnr", weights, {"width": 8}))
        options += ["--weights", folder / "weights", "--precision", "fp32"]
    return [*options, "--renderer", case]


@pytest.mark.parametrize(
    "case", ["lite", "physical", "uwnr", "photos", "raw", "default", *CONDITIONS]
)
def test_pixels_are_those_of_their_revisions(suve, tmp_path, case):
    small = ("--size", "23x31", "--variants", 2, "--out", tmp_path / "out")
    suve("build", *options_for(case, tmp_path), *small)
    with h5py.File(next(tmp_path.glob("out/videos/*.h5"))) as file:
        settings = json.loads(file.attrs["recipe"])
    raised = [f"{key}-{n}" for key, n in sorted(settings.get("revisions", {}).items())]
    raised += [f"source-{settings['source_revision']}"] if "source_revision" in settings else []
    path = PINNED / f"{'_'.join([case, *raised]).replace(' ', '-')}.npz"
    arrays = arrays_of(tmp_path / "out")
    if not path.exists():
        np.savez_compressed(path, **arrays)
        pytest.fail(f"Pinned a new revision in {path}. Commit it, and delete the old one.")
    with np.load(path) as pinned:
        assert set(pinned) == set(arrays)
        for name, array in arrays.items():
            gaps = np.abs(array.astype(int) - pinned[name])
            # Another CPU may round a rare value the other way.
            assert gaps.max() <= 1 and gaps.mean() < 0.01, f"{name} changed: raise a revision"
