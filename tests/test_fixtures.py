"""Files stored by a released suve open, whole, in every later one. Never regenerate them."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from factories import arrays_of

import suve as package

FORMAT_1 = Path(__file__).parent / "fixtures" / "format-1"
DATASET, WEIGHTS = FORMAT_1 / "dataset", FORMAT_1 / "uvenet.safetensors"


def test_a_format_1_dataset_opens_whole(suve):
    suve("verify", DATASET)
    info = json.loads(suve("info", DATASET, "--json").stdout)
    assert (info["pairs"], info["frames"], info["split"]["test"]["pairs"]) == (4, 6, 2)
    arrays = arrays_of(DATASET)
    pixels = hashlib.sha256(b"".join(array.tobytes() for array in arrays.values())).hexdigest()
    assert pixels == "e6d80f97ba761bc47df3f366a55fdc81349b7b7c8e9392ce24db4efa9c7f6ce8"
    clips = package.ClipDataset(DATASET / "test.h5", frames=3, size=None)
    window = (255 * clips[4]["underwater"]).round().movedim(1, -1).numpy()
    assert (window == arrays[f"{clips.pairs[1].scene}/underwater/1"]).all()


def test_a_format_1_dataset_can_be_split_and_released(suve, tmp_path):
    copy = shutil.copytree(DATASET, tmp_path / "copy")
    assert "test:    2 pairs" in suve("split", copy).stdout
    suve("release", copy, "--version", "1.0.0", "--license", "CC0-1.0", "--out", tmp_path)
    suve("verify", tmp_path / "suve-1.0.0")


def test_a_format_1_checkpoint_scores_as_it_did(suve):
    options = ("--precision", "fp32", "--size", "native", "--metrics", "psnr", "--json")
    report = json.loads(suve("eval", DATASET, "--weights", WEIGHTS, *options).stdout)
    assert report["overall"]["psnr"] == pytest.approx(16.02, abs=0.02)


def test_a_format_1_run_resumes(suve, tmp_path):
    shutil.copy(WEIGHTS, tmp_path / "latest.safetensors")
    options = ("--config", FORMAT_1 / "uvenet.yaml", "--steps", 151, "--out", tmp_path)
    output = suve("train", "uvenet", "--data", DATASET, *options).output
    assert "is at step 150" in output and "at step 151" in output
