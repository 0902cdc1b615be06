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
COMPACT = FORMAT_1.parent / "format-2" / "dataset"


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


def test_a_compact_dataset_opens_whole_and_gets_water(suve, build):
    suve("verify", COMPACT)
    info = json.loads(suve("info", COMPACT, "--json").stdout)
    assert (info["format_version"], info["pairs"], info["compact_videos"]) == (2, 4, 1)
    assert info["labels"] == [{"condition": "coastal", "severity": s} for s in (1, 5)]
    pixels = b"".join(array.tobytes() for array in arrays_of(COMPACT).values())
    digest = hashlib.sha256(pixels).hexdigest()
    assert digest == "ab070b98d9b801567f387970d2f061f6a54cfdebb19a9901fbb5b144218317c6"
    item = package.ClipDataset(COMPACT, frames=3, size=16, fresh=True)[0]
    assert item["underwater"].shape == (3, 3, 16, 16)
    assert "compact" not in suve("info", build("--from", COMPACT)).stdout


def test_a_format_1_checkpoint_scores_as_it_did(suve):
    options = ("--precision", "fp32", "--size", "native", "--metrics", "psnr", "--json")
    report = json.loads(suve("eval", DATASET, "--weights", WEIGHTS, *options).stdout)
    assert report["overall"]["psnr"] == pytest.approx(16.02, abs=0.02)


@pytest.mark.parametrize("key", ["network", "config", "run"])
def test_a_checkpoint_that_lacks_part_of_its_description_is_named(suve, tmp_path, key):
    damaged = tmp_path / "damaged.safetensors"
    damaged.write_bytes(
        WEIGHTS.read_bytes().replace(f'"{key}'.encode(), f'"{key.upper()}'.encode(), 1)
    )
    assert f"lacks {key}" in suve("eval", DATASET, "--weights", damaged, fails=True).stderr


def test_a_format_1_run_resumes(suve, tmp_path):
    shutil.copy(WEIGHTS, tmp_path / "latest.safetensors")
    options = ("--config", FORMAT_1 / "uvenet.yaml", "--steps", 151, "--out", tmp_path)
    output = suve("train", "uvenet", "--data", DATASET, *options).output
    assert "is at step 150" in output and "at step 151" in output
