"""`ClipDataset(fresh=True)`, and training on it."""

import pickle
from pathlib import Path

import pytest
import torch
from factories import rgbd_frame, write_photos, write_rgbd_scene
from torch.utils.data import DataLoader

from suve import ClipDataset, SuveError

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
TINY = "steps: 2\nbatch_size: 2\nsize: 32\nprecision: fp32\nfresh: true\n"
NETWORKS = {
    "uvenet": "network: {frames: 3, widths: [8, 8, 8, 8], depths: [1, 1, 1, 1]}",
    "gupdm": "perceptual_weight: 0\nnetwork: {width: 6}",
    "realtime": "examples: 8\nnetwork: {members: 2}",
}


def fresh(folder, **options):
    return ClipDataset(folder, 3, **{"size": None, "augment": False, "fresh": True} | options)


def test_seed_epoch_and_index_decide_the_water(compact, whole):
    clips, later, stored = fresh(compact), fresh(compact), fresh(whole, fresh=False)
    later.set_epoch(1)
    item = clips[1]
    assert len(clips) == len(stored) and item["clean"].equal(stored[1]["clean"])
    assert item["underwater"].equal(fresh(whole)[1]["underwater"])
    for other in (later[1], fresh(compact, seed=1)[1], clips[4], stored[1]):
        assert other["clean"].equal(item["clean"])
        assert not other["underwater"].equal(item["underwater"])


def test_a_window_has_one_water_and_one_crop(build, tmp_path):
    source = write_rgbd_scene(tmp_path / "still", [rgbd_frame("still", 0)] * 3)
    folder = build("--rgbd", source, "--depth-scale", 1000, "--size", "32x48", "--no-steady")
    item = fresh(folder, size=16, crop=True)[1]
    assert item["underwater"].shape == (3, 3, 16, 16)
    assert (item["underwater"] == item["underwater"][0]).all()
    assert not item["clean"].equal(fresh(folder, size=16)[1]["clean"])


def test_it_follows_the_conditions_in_any_worker(build, rooms, tmp_path):
    ink = tmp_path / "ink.yaml"
    ink.write_text("water: {type: I, visibility: 0.5, colour: [1, 0, 0]}\neffects: {snow: }")
    clips = fresh(build(*rooms, "--compact", "--conditions", ink), crop=True)
    expected = torch.stack([clips[index]["underwater"] for index in range(len(clips))])
    assert expected[:, :, 0].mean() > 3 * expected[:, :, 1:].mean()
    assert pickle.loads(pickle.dumps(clips))[0]["underwater"].equal(expected[0])
    loader = DataLoader(
        clips, len(clips), num_workers=1, multiprocessing_context="fork", timeout=60
    )
    assert next(iter(loader))["underwater"].equal(expected)


def test_it_follows_the_effects(build, rooms, compact, tmp_path):
    (tmp_path / "noisy.yaml").write_text("effects: {noise: {read: 0.05}}")
    noisy = build(*rooms, "--compact", "--recipe", tmp_path / "noisy.yaml")
    rough, smooth = (fresh(f)[1]["underwater"].diff().abs().mean() for f in (noisy, compact))
    assert rough > 1.5 * smooth


def test_a_compact_dataset_needs_fresh_water(compact):
    with pytest.raises(SuveError, match="fresh=True"):
        ClipDataset(compact)


def train(suve, network, data, folder):
    (folder / "tiny.yaml").write_text(TINY + NETWORKS[network])
    options = ("--data", data, "--config", folder / "tiny.yaml", "--out", folder / "run")
    return suve("train", network, *options).stderr


@pytest.mark.parametrize("network", NETWORKS)
def test_each_network_trains_on_a_compact_dataset(suve, compact, tmp_path, network):
    assert "stored variants" not in train(suve, network, compact, tmp_path)


@pytest.mark.parametrize("reason", ["photos", "0.1.0"])
def test_training_says_when_it_uses_the_stored_variants(suve, build, rooms, tmp_path, reason):
    data = FORMAT_1 / "dataset"
    if reason == "photos":
        data = build(*rooms, "--styles", write_photos(tmp_path / "p", 2), "--variants", 1)
    said = train(suve, "uvenet", data, tmp_path)
    assert "stored variants" in said and reason in said
