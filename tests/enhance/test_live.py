import io
import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import av
import msgspec
import numpy as np
import pytest
from footage import decoded, distance, panning, pixels, record

from suve import SuveError
from suve.checkpoints import Checkpoint, write_checkpoint
from suve.compute import Compute
from suve.enhance import Enhancer, load_enhancer
from suve.nets.uvenet.model import UVENet, UVENetConfig
from suve.video import Stream, Video, feed, rewrite_video
from suve.video.pace import Pace

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="FIFOs and signals")

COMMAND = [sys.executable, "-m", "suve", "enhance", "--method", "udcp"]
PATIENCE = 60  # seconds after which a test is taken to hang


def noise(count):
    return np.random.default_rng(0).integers(0, 256, (count, 96, 128, 3), np.uint8)


def run(*arguments, **how):
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
    return subprocess.run([*COMMAND, *map(str, arguments)], timeout=PATIENCE, **how)


def fifo_of(path, content):
    def send():
        with suppress(BrokenPipeError):
            path.write_bytes(content)

    os.mkfifo(path)
    threading.Thread(target=send, daemon=True).start()
    return path


@contextmanager
def served(content, stated_length=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            if stated_length:
                self.send_header("Content-Length", str(stated_length))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/dive"
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def behind(monkeypatch):
    """Give a transform that stalls until a stream has come whole, each packet after `wait` s."""

    def arrange(wait):
        ticks, ended, to_the_end = count(), threading.Event(), feed.to_the_end

        def watched(*arguments):
            yield from to_the_end(*arguments)
            ended.set()

        def stalling(frames):
            for frame in frames:
                assert ended.wait(PATIENCE)
                yield frame

        monkeypatch.setattr(feed, "time", SimpleNamespace(monotonic=lambda: next(ticks) * wait))
        monkeypatch.setattr(feed, "to_the_end", watched)
        return stalling

    return arrange


@pytest.mark.parametrize(
    ("name", "sound", "width"),
    [("a.ts", ("aac", 48000), 64), ("a.mkv", ("aac", 44100), 64), ("a.nut", ("mp2", 48000), 63)],
)
def test_a_file_goes_through_pipes_whole_and_with_its_sound(tmp_path, name, sound, width):
    codec = "libvpx-vp9" if width % 2 else "libx264"
    source = record(tmp_path / name, panning(75, width=width), codec, sound=sound)
    result = run("-", "--out", "-", input=source.read_bytes())
    assert result.returncode == 0 and b"Dropped" not in result.stderr
    (out := tmp_path / "out.mkv").write_bytes(result.stdout)
    expected = list(load_enhancer(None, "udcp", Compute())(Video.open(source).frames()))
    assert distance(pixels(out), expected) < distance(pixels(source), expected) / 3
    assert np.diff([frame.time for frame in decoded(out)]) == pytest.approx([0.04] * 74, abs=0.002)
    assert result.stdout.startswith(b"\x1a\x45\xdf\xa3")
    with av.open(io.BytesIO(result.stdout)) as container:
        parts = list(container.decode(audio=0))
    samples = np.concatenate([part.to_ndarray()[0] for part in parts])
    seconds = len(samples) / parts[0].sample_rate
    assert seconds == pytest.approx(3, abs=0.1)
    assert np.abs(np.fft.rfft(samples)).argmax() / seconds == pytest.approx(440, abs=2)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.h264", "a.flv"])
def test_a_fifo_and_a_url_are_inputs(suve, tmp_path, name):
    content = record(tmp_path / name, panning(30)).read_bytes()
    with served(content) as url:
        for source in (fifo_of(tmp_path / "fifo", content), f"{url}?key=secret"):
            options = ("--out", tmp_path / "out.mp4", "--method", "udcp", "--overwrite")
            assert "secret" not in suve("enhance", source, *options).stderr
            assert len(decoded(tmp_path / "out.mp4")) == 30


def test_a_camera_is_opened_through_v4l2(tmp_path, monkeypatch):
    source, kinds, real = record(tmp_path / "video0.nut", panning(3)), [], av.open

    def camera(address, mode, kind, **_):
        kinds.append(kind)
        return real(address)

    assert Stream.at(str(source)) is None
    monkeypatch.setattr(Path, "is_char_device", lambda _: True)
    monkeypatch.setattr(av, "open", camera)
    with Stream.at(str(source)).read() as reader:
        assert len(list(reader.timed_frames())) == 3 and kinds == ["v4l2"]


@pytest.mark.parametrize(
    ("waits", "slack"),
    [
        ([0.04] * 20, 0.125),
        ([0] * 200 + [0.04] * 20, 0.125),  # a backlog first
        (([1] + [0] * 24) * 12, 2),  # a second at a time
        ([0.001] * 2000, None),
        ([0.02] * 2000, None),
        (([0.001] * 500 + [5]) * 4, None),  # a file that stalls
    ],
)
def test_a_source_is_live_if_it_comes_no_faster_than_it_plays(waits, slack):
    pace, slacks = Pace(), []
    for wait in waits:
        pace.note(0.04, wait)
        slacks.append(pace.slack)
    assert min(slacks) == slacks[-1] == (slack or float("inf"))


@pytest.mark.parametrize("keyframes", [10, 250])
@pytest.mark.parametrize(
    ("wait", "live", "drops"),
    [(0.04, None, True), (0, None, False), (0.04, False, False), (0, True, True)],
)
def test_only_a_live_source_loses_frames(tmp_path, behind, caplog, keyframes, wait, live, drops):
    def prepare(stream):
        stream.codec_context.gop_size = keyframes

    source, out = record(tmp_path / "a.mkv", panning(100), prepare=prepare), tmp_path / "out.mp4"
    with served(source.read_bytes()) as url:
        rewrite_video(Stream(url, live), out, behind(wait))
    numbers = [round(frame.time * 25) for frame in decoded(out)]
    assert distance(pixels(out), pixels(source)[numbers]) < 4
    if drops:
        assert len(numbers) < 10 and numbers[-1] == 99
        assert f"Dropped {100 - len(numbers)} of 100 frames" in caplog.text
    else:
        assert numbers == list(range(100)) and not caplog.text


def test_a_slow_download_loses_no_frame(tmp_path, behind):
    content = record(tmp_path / "a.mkv", panning(100)).read_bytes()
    with served(content, len(content)) as url:
        rewrite_video(Stream(url), tmp_path / "out.mp4", behind(0.1))
    assert len(decoded(tmp_path / "out.mp4")) == 100


def test_a_sender_is_held_up_rather_than_memory_filled(tmp_path, monkeypatch):
    monkeypatch.setattr(feed, "MOST_HELD_BYTES", 20_000)
    source = record(tmp_path / "a.mkv", noise(50))
    fed = feed.Feed("a", lambda: av.open(str(source)), None)
    fed._thread.join(0.2)
    assert fed._thread.is_alive()
    assert sum(packet.size > 0 for packet in fed.packets()) == 50


def test_a_causal_method_reads_no_frame_ahead(tmp_path):
    events = []

    def method(frames):
        for frame in frames:
            events.append("enhanced")
            yield frame

    def asking(frames):
        return Enhancer("same", method)(events.append("asked") or frame for frame in frames)

    rewrite_video(Video.open(record(tmp_path / "a.mp4", panning(5))), tmp_path / "b.mp4", asking)
    assert events == ["asked", "enhanced"] * 5


def test_uvenet_reads_only_its_window_of_a_stream(suve, tmp_path, monkeypatch):
    config = UVENetConfig(widths=(8, 8, 16, 16), depths=(1, 1, 1, 1), decoder_width=8, grm_width=8)
    tensors = {key: value.numpy() for key, value in UVENet(config).state_dict().items()}
    weights, call, reads = tmp_path / "tiny.safetensors", Enhancer.__call__, []
    write_checkpoint(weights, Checkpoint("uvenet", tensors, msgspec.to_builtins(config), {}))

    def watched(enhancer, frames):
        read = []
        for result in call(enhancer, (read.append(1) or frame for frame in frames)):
            reads.append(len(read))
            yield result

    monkeypatch.setattr(Enhancer, "__call__", watched)
    fifo = fifo_of(tmp_path / "fifo", record(tmp_path / "a.mkv", panning(6)).read_bytes())
    suve("enhance", fifo, "--out", tmp_path / "out.mp4", "--weights", weights)
    assert reads == [3, 4, 5, 6, 6, 6]


def test_an_mp4_with_its_index_at_the_end_is_explained(suve, tmp_path):
    options = ("--out", tmp_path / "out.mp4", "--method", "udcp", "--overwrite")
    late = record(tmp_path / "a.mp4", noise(60))
    fifo = fifo_of(tmp_path / "late", late.read_bytes())
    assert "index at the end" in suve("enhance", fifo, *options, fails=True).stderr
    with late.open("rb") as seekable:
        assert run("-", *options[:2], stdin=seekable).returncode == 0
    early = record(tmp_path / "b.mp4", noise(9), options={"movflags": "faststart"})
    suve("enhance", fifo_of(tmp_path / "early", early.read_bytes()), *options)
    assert len(decoded(tmp_path / "out.mp4")) == 9


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
@pytest.mark.parametrize(("stated", "kept"), [(False, "out.mp4"), (True, "out.unfinished.mp4")])
def test_a_stream_that_breaks_off_keeps_what_came(tmp_path, name, options, stated, kept):
    content = record(tmp_path / name, noise(40), options=options).read_bytes()
    with served(content[: len(content) // 2], stated and len(content)) as url:  # noqa: SIM117
        with pytest.raises(SuveError, match=r"broke off|truncated"):
            rewrite_video(Stream(url), tmp_path / "out.mp4", iter)
    assert {path.name for path in tmp_path.iterdir()} == {name, kept}
    assert 10 < len(decoded(tmp_path / kept)) < 25


def test_a_stream_may_be_joined_midway_and_restart_its_clock(tmp_path):
    def prepare(stream):
        stream.codec_context.gop_size = 10

    source = record(tmp_path / "a.ts", noise(50), sound=("aac", 48000), prepare=prepare)
    content = source.read_bytes()
    with served(content[len(content) // 2 :] + content) as url:
        rewrite_video(Stream(url), tmp_path / "out.mp4", iter)
    assert len(decoded(tmp_path / "out.mp4")) >= 70


def test_an_interrupted_file_plays_but_does_not_pass_for_finished(suve, tmp_path):
    def interrupted(frames):
        for number, frame in enumerate(frames):
            if number == 7:
                raise KeyboardInterrupt
            yield frame

    source, out = record(tmp_path / "a.mp4", panning(20), sound=("aac", 48000)), tmp_path / "b.mp4"
    for kept in ("b.unfinished.mp4", "b.unfinished2.mp4"):
        with pytest.raises(KeyboardInterrupt):
            rewrite_video(Video.open(source), out, interrupted)
        assert Video.open(tmp_path / kept).count == 7
    suve("enhance", source, "--out", out, "--method", "udcp", "--skip-existing")
    assert len(decoded(out)) == 20


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_recording_whose_sender_is_silent(tmp_path, stop):
    content, out = record(tmp_path / "a.mkv", noise(60)).read_bytes(), tmp_path / "out.mp4"
    with subprocess.Popen([*COMMAND, "-", "--out", out], stdin=subprocess.PIPE) as process:
        process.stdin.write(content[:-5000])
        process.stdin.flush()
        while not any(path.stat().st_size for path in tmp_path.glob(".out*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.send_signal(stop)
        assert process.wait(PATIENCE) == 130
    assert Video.open(out).count == len(decoded(out)) > 0


def test_frames_leave_while_the_sender_is_still_there(tmp_path):
    content = record(tmp_path / "a.mkv", panning(60)).read_bytes()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, "-", "--out", "-"], **pipes) as process:
        (watchdog := threading.Timer(PATIENCE, process.kill)).start()
        process.stdin.write(content)
        with av.open(f"pipe:{process.stdout.fileno()}") as container:
            assert any(frame.time > 2.2 for frame in container.decode(video=0))
        watchdog.cancel()
        assert process.poll() is None
        process.kill()


def test_a_closed_stdout_ends_quietly(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    result = run(record(tmp_path / "a.mp4", panning(9)), "--out", "-", stdout=writing)
    os.close(writing)
    assert result.returncode == 0 and len(result.stderr.splitlines()) == 1


def test_unusable_pipes_are_refused(tmp_path):
    source = record(tmp_path / "a.mp4", panning(2))
    assert b"stdout is closed" in run(source, "--out", "-", preexec_fn=lambda: os.close(1)).stderr
    assert b"stdin is closed" in run("-", "--out", "-", preexec_fn=lambda: os.close(0)).stderr
    with source.open("ab") as appended:
        assert b"stdout is the input" in run(source, "--out", "-", stdout=appended).stderr


@pytest.mark.parametrize(
    "rest", ["me:XX/XX@host/a", "me:XX?XX@host", "me:XX@XX@host#XX", "host/a?k=XX@XX", "host/a;XX"]
)
def test_no_part_of_a_password_is_shown(rest):
    stream = Stream(f"rtsp://{rest}")
    assert "XX" not in stream.name + repr(stream)


def test_a_terminal_is_refused(tmp_path):
    source, (ours, theirs) = record(tmp_path / "a.mp4", panning(2)), pty.openpty()
    assert b"stdout is a terminal" in run(source, "--out", "-", stdout=theirs).stderr
    assert b"stdin is a terminal" in run("-", "--out", "-", stdin=theirs).stderr
    os.close(ours)
    os.close(theirs)


def test_mistakes_with_streams_are_explained(suve, tmp_path):
    source, fifo = record(tmp_path / "a.mp4", panning(2)), fifo_of(tmp_path / "b.mp4", b"words")
    for arguments, message in [
        ((tmp_path, "--out", "-"), "only a video"),
        ((tmp_path / "none", "--out", "-"), "does not exist"),
        ((source, "--out", "-", "--live"), "is for streams"),
        ((source, "--out", "rtmp://me:secret@127.0.0.1/a.mp4"), "cannot be a URL"),
        ((fifo, "--out", tmp_path), "Name an .mp4"),
        ((fifo, "--out", source), "--overwrite"),
        ((fifo, "--out", source, "--skip-existing"), "is for files"),
        ((f"file://{source}", "--out", source, "--overwrite"), "is an input"),
        ((fifo, "--out", tmp_path / "c.mp4"), "finds no video"),
    ]:
        assert message in suve("enhance", *arguments, "--method", "udcp", fails=True).stderr
    with pytest.raises(SuveError, match="is a pipe"):
        Video.open(fifo)


def test_a_video_starts_without_the_heavy_imports(tmp_path):
    source = record(tmp_path / "a.mp4", panning(2))
    timing = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = run(source, "--out", tmp_path / "b.mp4", env=timing).stderr.decode().splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert len(decoded(tmp_path / "b.mp4")) == 2
    assert "av" in imported and not imported & {"torch", "numba", "h5py"}
