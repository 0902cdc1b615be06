"""A command replaces or deletes only what suve wrote."""

import errno
import json
import os
import shutil

import h5py
import pytest
from factories import contents, save, underwater_photo, write_pairs, write_photos
from footage import panning, record

NOT_OURS = "was not written by suve"


def plant(path):
    """Another tool's healthy file of this name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["images"] = [1, 2, 3]
    elif path.suffix == ".png":
        save(path, underwater_photo(0)[0])
    elif path.suffix == ".mp4":
        record(path, panning(2))
    else:
        path.write_text({".yaml": "steps: 5\n", ".jsonl": '{"epoch": 1}\n'}.get(path.suffix, "{}"))


@pytest.fixture(scope="module")
def commands(suve, dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    suve("export", dataset, "--out", folder / "png")
    return {
        "build": ["build", "--nyu", dataset.parent / "source", "--size", "16x16", "--overwrite"],
        "import": ["import", folder / "png", "--overwrite"],
        "preview": ["preview", dataset],
        "export": ["export", dataset, "--overwrite"],
        "train": ["train", "lite", "--data", write_pairs(folder / "pairs", 3), "--steps", 1],
        "degrade": ["degrade", write_photos(folder / "photos", 1), "--overwrite"],
    }


DATASET_FILES = ["train.h5", "test.h5", "plan.json", "videos/study_0003.h5"]
FILES = {
    "build": DATASET_FILES,
    "import": DATASET_FILES,
    "preview": ["preview.png", "preview.mp4"],
    "export": ["GT/mine/0.png", "meta_info_SUVE_test.txt"],
    "train": ["settings.yaml", "metrics.jsonl", "curves.png", "samples.png"],
    "degrade": ["parameters/photo 0.png.json"],
}


@pytest.mark.parametrize(("command", "name"), [(c, n) for c in FILES for n in FILES[c]])
def test_a_users_file_in_the_way_stops_the_command(suve, commands, tmp_path, command, name):
    plant(tmp_path / name)
    before = contents(tmp_path)
    assert NOT_OURS in suve(*commands[command], "--out", tmp_path, fails=True).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("command", FILES)
def test_a_command_runs_again_over_a_copy_of_its_own_files(suve, commands, tmp_path, command):
    suve(*commands[command], "--out", tmp_path / "first")
    copy = shutil.copytree(tmp_path / "first", tmp_path / "copy", ignore=lambda *_: [".lock"])
    mine = {"notes.txt": b"mine", ".film.webm.partial": b"a download"}
    for name, content in mine.items():
        (copy / name).write_bytes(content)
    suve(*commands[command], "--out", copy)
    assert mine.items() <= contents(copy).items()


def test_split_keeps_a_users_file_and_replaces_its_own_damaged_one(suve, dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    os.truncate(data / "train.h5", 900)
    suve("split", data)
    suve("verify", data)
    plant(data / "test.h5")
    assert NOT_OURS in suve("split", data, fails=True).stderr


@pytest.mark.parametrize("recorded_clips", [True, False])
def test_an_overwriting_export_keeps_what_the_user_added(suve, dataset, tmp_path, recorded_clips):
    out = tmp_path / "out"
    suve("export", dataset, "--out", out)
    if not recorded_clips:
        record = json.loads((out / "suve-export.json").read_text())
        del record["clips"]
        (out / "suve-export.json").write_text(json.dumps(record))
    clip = next((out / "UW_test").iterdir())
    added = [clip.with_name(f"{clip.name[:-1]}mine") / "00000000.png", clip / "00000000_out.png"]
    for path in added:
        plant(path)
    suve("export", dataset, "--out", out, "--size", "8x8", "--overwrite")
    suve("export", dataset, "--out", tmp_path / "fresh", "--size", "8x8")
    for path in added:
        path.unlink()
    assert contents(out) == contents(tmp_path / "fresh")


@pytest.mark.parametrize("failing_call", [0, 1, 2])
def test_a_failed_split_keeps_the_last_one(suve, dataset, tmp_path, monkeypatch, failing_call):
    data, calls = shutil.copytree(dataset, tmp_path / "data"), iter(range(9))
    before = contents(data)

    def fsync(_):
        if next(calls) == failing_call:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space" in suve("split", data, fails=True).stderr
    assert contents(data) == before


def test_what_a_killed_split_left_is_removed(suve, dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    (data / ".test.h5.0123abcd.partial").touch()
    suve("split", data)
    assert contents(data).keys() == contents(dataset).keys()


def test_degrading_again_with_fewer_variants_leaves_no_stale_ones(suve, commands, tmp_path):
    suve(*commands["degrade"], "--out", tmp_path / "out")
    plant(tmp_path / "out/transmission_3/mine.png")
    for out in ("out", "fresh"):
        suve(*commands["degrade"], "--out", tmp_path / out, "--transmissions", 1)
    (tmp_path / "out/transmission_3/mine.png").unlink()
    assert contents(tmp_path / "out") == contents(tmp_path / "fresh")
    assert not (tmp_path / "out/transmission_2").exists()


@pytest.mark.parametrize("command", ["export", "import"])
def test_output_that_cannot_fit_is_refused(suve, commands, tmp_path, monkeypatch, command):
    usage = shutil.disk_usage(tmp_path)._replace(free=10**5)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "GB free" in suve(*commands[command], "--out", tmp_path, fails=True).stderr
    assert not contents(tmp_path)
