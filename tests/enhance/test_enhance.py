import dataclasses
from itertools import count, islice

import av
import msgspec
import numpy as np
import pytest
import torch
from factories import write_photos
from footage import decoded, distance, panning, pixels, record

import gupdm_aug
from suve.checkpoints import Checkpoint, write_checkpoint
from suve.compute import Compute
from suve.enhance import STRATEGIES, Enhancer, load_enhancer
from suve.images import Size, read_image, write_image
from suve.nets.gupdm.model import GUPDM, GUPDMConfig
from suve.nets.uvenet.model import UVENet, UVENetConfig
from suve.streams import windows

TINY = UVENetConfig(widths=(8, 8, 16, 16), depths=(1, 1, 1, 1), decoder_width=8, grm_width=8)


def stored(path, name, network):
    weights = {key: value.numpy() for key, value in network.state_dict().items()}
    config = msgspec.to_builtins(network.config)
    write_checkpoint(path, Checkpoint(name, weights, config, {"settings": {"size": 64}}))
    return path


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = UVENet(TINY).requires_grad_(False)
    network.decoder.up_last.conv_last.weight.normal_()
    return network


@pytest.fixture(scope="module")
def weights(network, tmp_path_factory):
    return stored(tmp_path_factory.mktemp("weights") / "tiny.safetensors", "uvenet", network)


@pytest.fixture
def enhance(suve, weights):
    def run(source, out, *options, fails=False):
        arguments = (source, "--out", out, "--weights", weights, "--precision", "fp32", *options)
        return suve("enhance", *arguments, fails=fails)

    return run


def tensor(frames):
    return torch.from_numpy(np.array(frames)).movedim(-1, -3) / 255


def levels(images):
    return (images.clamp(0, 1) * 255).round().movedim(-3, -1).numpy()


def window_by_window(network, frames):
    indices = (torch.arange(len(frames))[:, None] + torch.arange(-2, 3)).clamp(0, len(frames) - 1)
    return levels(network(tensor(frames)[indices]))


def save(folder, frames):
    for number, frame in enumerate(frames, 1):
        write_image(folder / f"{number}.png", frame)
    return folder


def load(folder, length):
    return [read_image(folder / f"{number}.png") for number in range(1, length + 1)]


@pytest.mark.parametrize(("precision", "most"), [("fp32", 0.01), ("bf16", 0.5)])
def test_the_command_gives_the_authors_output(
    suve, data, seeded_checkpoint, tmp_path, precision, most
):
    golden = np.load(data / "golden" / "uvenet.npz")
    options = ("--weights", seeded_checkpoint("uvenet"), "--precision", precision)
    suve("enhance", save(tmp_path / "in", golden["input"]), "--out", tmp_path / "out", *options)
    assert distance(load(tmp_path / "out", 7), (golden["output"] * 255).round()) < most


@pytest.mark.parametrize("length", [1, 2, 3, 23])
def test_streaming_equals_window_by_window(enhance, network, tmp_path, length):
    frames = panning(length, 47, 63)
    enhance(save(tmp_path / "plongée 1", frames), tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == length
    assert distance(load(tmp_path / "out", length), window_by_window(network, frames)) < 0.01


@pytest.mark.parametrize("length", [1, 3, 5, 7])
def test_windows_repeat_the_ends(length):
    for items in range(9):
        reach = range(-(length // 2), length // 2 + 1)
        expected = [tuple(min(max(at + by, 0), items - 1) for by in reach) for at in range(items)]
        assert list(windows(range(items), length)) == expected


def test_an_endless_clip_is_read_only_a_little_ahead_and_encoded_once(weights):
    enhancer, read, encoded = load_enhancer(weights, None, Compute()), count(), []
    enhancer.method.network.backbone.register_forward_pre_hook(
        lambda _, images: encoded.append(len(images[0]))
    )
    frame = panning(1, 80, 96)[0]
    assert len(list(islice(enhancer(frame for _ in read), 64))) == 64
    assert sum(encoded) == next(read) <= 80


def test_a_thread_for_each_frame_gives_the_same_frames(weights):
    frames = np.random.default_rng(0).integers(0, 256, (11, 32, 40, 3), np.uint8)
    enhancer = load_enhancer(weights, None, Compute())
    alone = np.stack(list(enhancer(frames)))
    torch.set_num_threads(3)
    try:
        together = np.stack(list(enhancer(frames)))
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    assert np.abs(together.astype(int) - alone).max() <= 1


def test_few_frames_wait_however_small_the_network_sees_them(weights):
    enhancer, read = (
        dataclasses.replace(load_enhancer(weights, None, Compute()), trained_size=16),
        count(),
    )
    frame = panning(1, 80, 96)[0]
    next(enhancer(frame for _ in read))
    assert next(read) <= 32


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["uvenet", "gupdm"])
@pytest.mark.parametrize(
    ("size", "precision", "most"),
    [((47, 63), "fp32", 0.1), ((47, 63), "fp16", 0.25), ((90, 120), "auto", 0.5)],
)
def test_cuda_gives_the_cpus_frames(suve, network, tmp_path, name, size, precision, most):
    torch.manual_seed(0)
    network = network if name == "uvenet" else GUPDM(GUPDMConfig(width=8))
    weights = stored(tmp_path / "weights.safetensors", name, network)
    source = save(tmp_path / "in", panning(21, *size))
    for device, own in (("cpu", "fp32"), ("cuda", precision)):
        options = ("--weights", weights, "--device", device, "--precision", own)
        result = suve("enhance", source, "--out", tmp_path / device, *options)
        assert f"({device}" in result.stderr
    assert distance(load(tmp_path / "cuda", 21), load(tmp_path / "cpu", 21)) < most


def test_unrelated_photos_are_never_blended(enhance, network, tmp_path):
    photos = [panning(1, seed=seed)[0] for seed in range(3)]
    assert "3 photos" in enhance(save(tmp_path / "in", photos), tmp_path / "out").stderr
    alone = [window_by_window(network, [photo])[0] for photo in photos]
    assert distance(load(tmp_path / "out", 3), alone) < 0.01
    assert distance(window_by_window(network, photos), alone) > 0.1


def test_a_video_comes_back_as_a_video_with_its_sound(enhance, weights, tmp_path):
    source = record(tmp_path / "dive.MOV", panning(9, 90, 120), sound=("pcm_s16le", 48000))
    out = tmp_path / "out" / "dive.mp4"
    assert enhance(source, out.parent).stdout == f"{out}\n"
    assert [frame.time for frame in decoded(out)] == [frame.time for frame in decoded(source)]
    expected = list(load_enhancer(weights, None, Compute())(pixels(source)))
    assert distance(pixels(out), expected) < distance(pixels(out), pixels(source)) / 3
    with av.open(str(out)) as container:
        assert len(container.streams.audio) == 1


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("size", [(1, 1), (3, 201), (131, 77)])
def test_any_size_comes_back(enhance, tmp_path, strategy, size):
    write_image(tmp_path / "a.png", panning(1, *size)[0])
    enhance(tmp_path / "a.png", tmp_path / "b.JPG", "--large-frames", strategy)
    assert Size.of(read_image(tmp_path / "b.JPG")) == size


def test_large_frames_are_seen_at_a_bounded_size(weights):
    transfer, native = (load_enhancer(weights, None, Compute(), one) for one in STRATEGIES[:2])
    assert transfer.working_size(Size(2160, 3840)) == (64, 64)
    assert native.working_size(Size(1080, 1920)) == (1080, 1920)
    assert native.working_size(Size(2160, 3840)) == (1084, 1927)


def test_transfer_keeps_the_detail_that_resizing_loses():
    def clear(frames):
        return (np.clip(frame * [1.5, 1.2, 0.9] - 20, 0, 255).astype(np.uint8) for frame in frames)

    grain = np.random.default_rng(0).integers(-8, 9, (300, 400, 1))
    frames = [(frame // 2 + 30 + grain).astype(np.uint8) for frame in panning(2, 300, 400)]
    errors = {
        name: distance(list(Enhancer("affine", clear, 64, name)(frames)), list(clear(frames)))
        for name in STRATEGIES
    }
    assert errors["native"] == 0 and errors["transfer"] < 1 and errors["resize"] > 4


def test_gupdm_gets_its_transmission_computed(suve, tmp_path):
    torch.manual_seed(0)
    network = GUPDM(GUPDMConfig(width=8)).requires_grad_(False)
    weights = stored(tmp_path / "gupdm.safetensors", "gupdm", network)
    frames = panning(2, 33, 47)
    options = ("--out", tmp_path / "out", "--weights", weights, "--precision", "fp32")
    suve("enhance", save(tmp_path / "in", frames), *options)
    transmissions = [gupdm_aug.estimate(tensor(frame)).transmission for frame in frames]
    expected = levels(network(tensor(frames), torch.stack(transmissions)))
    assert distance(load(tmp_path / "out", 2), expected) < 0.01


def test_udcp_needs_no_weights(suve, tmp_path):
    photo = panning(1, 300, 280)[0]
    suve("enhance", save(tmp_path / "in", [photo]), "--out", tmp_path / "out", "--method", "udcp")
    expected = gupdm_aug.restore(photo, *gupdm_aug.estimate(photo))
    assert distance(load(tmp_path / "out", 1)[0], expected) < 0.01


def test_broken_clips_are_named_and_leave_nothing_while_the_rest_are_done(enhance, tmp_path):
    source = tmp_path / "in"
    save(source / "good", panning(3))
    broken = save(source / "bad", panning(30)) / "29.png"
    broken.write_bytes(broken.read_bytes()[:200])
    (source / "cut.mp4").write_bytes(record(tmp_path / "a.mp4", panning(9)).read_bytes()[:900])
    message = enhance(source, tmp_path / "out", fails=True).stderr
    assert "29.png is truncated" in message and "cut.mp4 is truncated" in message
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["good"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.mp4", "in", "out"]


def test_no_file_is_lost(enhance, tmp_path):
    source, out = save(tmp_path / "in", panning(2)), tmp_path / "out"
    (tmp_path / "link").symlink_to(source)
    for given, place, message in [
        (source, tmp_path / "link", "within the input"),
        (source / "1.png", tmp_path / "link", "is an input"),
        (source, tmp_path / "a.mp4", "Name a folder"),
        (source / "1.png", tmp_path / "a.mp4", "ends in .png"),
    ]:
        assert message in enhance(given, place, "--overwrite", fails=True).stderr
    assert distance(load(source, 2), panning(2)) == 0

    save(out, panning(1))
    assert "--overwrite" in enhance(source, out, fails=True).stderr
    assert distance(load(out, 1), panning(1)) == 0
    enhance(source, out, "--overwrite")
    assert distance(load(out, 1), panning(1)) > 1

    write_image(source / "1.jpg", panning(1)[0])
    assert "would both become" in enhance(source, tmp_path / "new", fails=True).stderr


def test_skip_existing_does_only_what_is_left(suve, tmp_path):
    options = (
        "enhance",
        write_photos(tmp_path / "in", 3),
        "--method",
        "udcp",
        "--out",
        tmp_path / "o",
    )
    suve(*options)
    (tmp_path / "o/photo 0.png").write_bytes(b"mine")
    (tmp_path / "o/photo 1.png").unlink()
    assert "1 photo " in suve(*options, "--skip-existing").stderr
    assert (tmp_path / "o/photo 0.png").read_bytes() == b"mine"
    assert "every result" in suve(*options, "--skip-existing").stderr
