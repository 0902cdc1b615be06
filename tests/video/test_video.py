from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter
from footage import decoded, distance, panning, pixels, record

from suve import SuveError
from suve.images import Size, write_image
from suve.media import FrameFolder, Photo, VideoFile, find_clips
from suve.video import Video, rewrite_video, write_video
from suve.video.colour import to_rgb, to_yuv


def rewritten(source, transform=list):
    out = source.with_name("out.mp4")
    rewrite_video(Video.open(source), out, transform)
    return out


@pytest.mark.parametrize(
    ("size", "codec"), [((48, 64), "h264"), ((2, 2), "h264"), ((47, 64), "vp9"), ((1, 1), "vp9")]
)
def test_videos_keep_size_and_colour_in_a_form_that_browsers_play(tmp_path, size, codec):
    colours = [(200, 30, 40), (20, 180, 90), (0, 0, 0), (255, 255, 255)]
    frames = [np.full((*size, 3), colour, np.uint8) for colour in colours]
    path = tmp_path / "12:30 récif.mp4"
    write_video(path, iter(frames), 30000 / 1001)
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        decoder = stream.codec_context
        assert (decoder.name, decoder.pix_fmt, decoder.colorspace) == (codec, "yuv420p", 1)
        assert stream.average_rate == Fraction(30000, 1001)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    assert distance(list(Video.open(path).frames()), frames) < 1.5
    assert distance(pixels(path), frames) < 2


@pytest.mark.parametrize("form", ["yuv420p", "yuv422p", "yuv444p", "yuv420p10le"])
@pytest.mark.parametrize(("matrix", "tag"), [("ITU709", 1), ("ITU601", 6), (9, 9)])
@pytest.mark.parametrize("span", ["MPEG", "JPEG"])
def test_colours_are_those_of_ffmpegs_exact_conversion(form, matrix, tag, span):
    flags = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
    coarse = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    rgb = cv2.resize(coarse, (330, 250), interpolation=cv2.INTER_CUBIC)
    source = av.VideoFrame.from_ndarray(rgb, "rgb24")
    yuv = source.reformat(
        format=form, dst_colorspace=matrix, dst_color_range=span, interpolation=flags
    )
    yuv.colorspace = tag
    shown = yuv.to_ndarray(format="rgb24", src_color_range=span, interpolation=flags)
    assert distance(to_rgb(yuv, Size.of(rgb), VideoReformatter()), shown) < 0.5
    exact = source.reformat(
        format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG", interpolation=flags
    )
    assert distance(to_yuv(rgb, VideoReformatter()).to_ndarray(), exact.to_ndarray()) < 0.2


def test_full_range_video_is_not_stretched(tmp_path):
    frames = [np.full((32, 32, 3), level, np.uint8) for level in (5, 250)]
    path = record(tmp_path / "a.avi", frames, "mjpeg", prepare=_full_range)
    assert distance(list(Video.open(path).frames()), frames) < 1.5


@pytest.mark.parametrize(
    ("size", "matrix", "tag"),
    [
        ((720, 1280), Colorspace.ITU709, 2),
        ((720, 960), Colorspace.ITU709, 2),
        ((576, 720), Colorspace.ITU601, 2),
        ((720, 1280), Colorspace.ITU601, 6),
    ],
)
def test_untagged_video_has_the_colours_that_players_show(tmp_path, size, matrix, tag):
    rgb = np.full((*size, 3), (20, 180, 90), np.uint8)
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
        format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG"
    )
    with av.open(str(tmp_path / "a.mp4"), "w") as output:
        stream = output.add_stream("libx264", 25)
        encoder = stream.codec_context
        encoder.height, encoder.width = size
        encoder.colorspace = frame.colorspace = tag
        output.mux(stream.encode(frame) + stream.encode(None))
    assert decoded(tmp_path / "a.mp4")[0].colorspace == tag
    assert distance(list(Video.open(tmp_path / "a.mp4").frames()), [rgb]) < 1.5


@pytest.mark.parametrize("count", [2, 8])
@pytest.mark.parametrize(
    ("name", "order"), [("a.mp4", "tff"), ("a.mts", "bff"), ("a.avi", "tff"), ("a.h264", "tff")]
)
def test_interlaced_video_is_not_combed_and_keeps_its_timing(suve, tmp_path, name, order, count):
    def prepare(stream):
        stream.codec_context.options = {"flags": "+ildct", "crf": "5"}

    def combing(frames):
        return np.abs(np.diff(np.asarray(frames, float), 2, axis=1)).mean()

    fields = np.array(panning(12 * count, 96, 128)[::6])
    woven, late = fields[::2].copy(), slice(order == "tff", None, 2)
    woven[:, late] = fields[1::2, late]
    source = record(tmp_path / name, woven, prepare=prepare, fields=order)
    assert combing(pixels(source)) > 20
    assert distance(list(Video.open(source).frames()), fields[::2]) < 3
    suve("enhance", source, "--method", "udcp", "--out", tmp_path / "out.mp4")
    times = [frame.time for frame in decoded(tmp_path / "out.mp4")]
    assert np.diff(times) == pytest.approx([0.04] * (count - 1))
    assert combing(pixels(tmp_path / "out.mp4")) < 10


def _full_range(stream):
    stream.codec_context.pix_fmt = "yuvj420p"


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("width", [64, 63])
def test_a_varying_rate_is_kept(tmp_path, name, width):
    times = [0, 40, 50, 200, 233, 900, 940, 1500]
    source = record(tmp_path / name, panning(8), times=times)
    out = rewritten(source, lambda frames: [frame[:, :width] for frame in frames])
    assert [round(frame.time * 1000) for frame in decoded(out)] == times


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mov", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.ts", "libx264"),
        ("a.h264", "libx264"),
        ("a.webm", "libvpx"),
        ("a.flv", "libx264"),
        ("a.mpg", "mpeg2video"),
    ],
)
@pytest.mark.parametrize("count", [1, 12])
def test_a_steady_rate_is_kept_from_any_container(tmp_path, name, codec, count):
    source = record(tmp_path / name, panning(count, 96, 128), codec)
    out = rewritten(source)
    assert Video.open(source).count == count
    assert np.diff([frame.time for frame in decoded(out)]) == pytest.approx([0.04] * (count - 1))
    assert distance(pixels(out), pixels(source)) < 4


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_come_upright_and_are_stored_as_they_were(tmp_path, turns, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    source = record(tmp_path / "phone.mp4", panning(3), prepare=prepare)
    upright = np.rot90(pixels(source), turns, (1, 2))[:, :, :: -1 if mirrored else 1]
    assert distance(list(Video.open(source).frames()), upright) < 3
    out = rewritten(source)
    assert Video.open(out).orientation == Video.open(source).orientation
    assert distance(pixels(out), pixels(source)) < 5


def test_wide_pixels_and_hdr_tags_are_kept(tmp_path):
    def prepare(stream):
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.color_primaries, encoder.color_trc = "yuv420p10le", 9, 18
        encoder.sample_aspect_ratio = Fraction(4, 3)

    out = Video.open(rewritten(record(tmp_path / "a.mp4", panning(2), prepare=prepare)))
    assert (out.pixel_aspect, out.primaries, out.transfer) == (Fraction(4, 3), 9, 18)


@pytest.mark.parametrize(
    ("name", "sound"),
    [
        ("a.mp4", ("aac", 44100)),
        ("a.ts", ("aac", 48000)),
        ("a.mts", ("ac3", 48000)),
        ("a.mov", ("pcm_s24le", 96000)),
        ("a.avi", ("pcm_u8", 11025)),
        ("a.avi", ("libmp3lame", 22050)),
        ("a.mkv", ("libopus", 48000)),
        ("a.mkv", ("pcm_s16le", 44100)),
    ],
)
def test_sound_is_kept_as_aac(tmp_path, name, sound):
    with av.open(str(rewritten(record(tmp_path / name, panning(25), sound=sound)))) as container:
        track = container.streams.audio[0]
        samples = np.concatenate([part.to_ndarray()[0] for part in container.decode(track)])
        assert track.codec_context.name == "aac"
        assert len(samples) / track.codec_context.rate == pytest.approx(1, abs=0.1)
        pitch = np.abs(np.fft.rfft(samples)).argmax() * track.codec_context.rate / len(samples)
        assert pitch == pytest.approx(440, abs=2)


def test_a_broadcast_clock_starts_at_zero_with_the_sound_in_step(tmp_path):
    def starts(path):
        with av.open(str(path)) as container:
            return [float(one.start_time * one.time_base) for one in container.streams]

    late = {"output_ts_offset": "3600"}
    source = record(tmp_path / "a.ts", panning(10), sound=("aac", 48000), options=late)
    before, after = starts(source), starts(rewritten(source))
    assert min(before) > 3000 and min(after) == pytest.approx(0, abs=0.002)
    assert np.diff(after) == pytest.approx(np.diff(before), abs=0.002)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
        ("a.avi", {}),
        ("a.flv", {}),
    ],
)
@pytest.mark.parametrize("share", [0, 0.4, 0.8])
def test_a_truncated_video_is_refused_before_any_work(tmp_path, name, options, share):
    noise = np.random.default_rng(0).integers(0, 256, (20, 48, 64, 3), np.uint8)
    path = record(tmp_path / name, noise, options=options)
    assert Video.open(path).count == 20
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(SuveError, match=f"{name} is truncated"):
        Video.open(path)


@pytest.mark.parametrize("size", [(2, 8194), (8194, 2)])
def test_a_side_over_the_limit_is_refused(tmp_path, size):
    frame = np.zeros((*size, 3), np.uint8)
    assert Video.open(record(tmp_path / "a.mkv", [frame[:8192, :8192]])).count == 1
    with pytest.raises(SuveError, match=r"b\.mkv has frames of .* limit of 8192"):
        Video.open(record(tmp_path / "b.mkv", [frame]))


def test_the_limit_holds_for_a_header_alone_and_for_later_frames(tmp_path):
    (tmp_path / "a.y4m").write_text("YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n")
    with pytest.raises(SuveError, match="16000x16000, over the limit"):
        Video.open(tmp_path / "a.y4m")
    small = record(tmp_path / "a.h264", panning(300, 16, 16)).read_bytes()
    wide = record(tmp_path / "b.h264", panning(1, 16, 8200)).read_bytes()
    (tmp_path / "c.h264").write_bytes(small + wide)
    with pytest.raises(SuveError, match="16x8200, over the limit"):
        list(Video.open(tmp_path / "c.h264").frames())


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda frames: list(frames)[1:], "fewer"),
        (lambda frames: [next(frames)], "fewer"),
        (lambda frames: 2 * list(frames), "more"),
    ],
)
def test_a_transform_that_loses_or_adds_frames_leaves_no_output(tmp_path, transform, message):
    path = record(tmp_path / "a.mp4", panning(3))
    with pytest.raises(SuveError, match=message):
        rewritten(path, transform)
    assert list(tmp_path.iterdir()) == [path]


def test_damage_in_the_middle_leaves_no_output(tmp_path):
    path = record(tmp_path / "a.mp4", panning(40, 96, 128))
    content = path.read_bytes()
    middle = len(content) * 5 // 8
    path.write_bytes(content[:middle] + bytes(300) + content[middle + 300 :])
    with pytest.raises(SuveError, match=r"a\.mp4 is truncated, damaged"):
        rewritten(path, iter)
    assert list(tmp_path.iterdir()) == [path]


def save(folder, frames, name="{}.png"):
    for number, frame in enumerate(frames, 1):
        write_image(folder / name.format(number), frame)


def test_frames_are_told_from_photos_by_what_they_show(tmp_path):
    save(tmp_path / "dive", panning(11))
    save(tmp_path / "dive", panning(1), "cover.JPG")
    save(tmp_path / "set", [panning(1, seed=seed)[0] for seed in range(3)])
    record(tmp_path / "reef.MP4", panning(2))
    (tmp_path / "notes.txt").touch()
    (tmp_path / "dive" / "._1.png").touch()
    clips = find_clips(tmp_path)
    assert [(type(clip), clip.name, clip.count) for clip in clips] == [
        (FrameFolder, "dive", 11),
        (Photo, "dive/cover", 1),
        (VideoFile, "reef", 2),
        *[(Photo, f"set/{number}", 1) for number in (1, 2, 3)],
    ]
    assert [file.stem for file in clips[0].files] == [str(number) for number in range(1, 12)]
    assert distance(list(clips[0].frames()), panning(11)) == 0
    assert [clip.count for clip in find_clips(tmp_path / "set", "frames")] == [3]
    assert len(find_clips(tmp_path / "dive", "photos")) == 12


def test_real_photo_sets_and_real_frames_are_told_apart(data):
    assert {type(clip) for clip in find_clips(data / "pairs")} == {Photo}
    assert {type(clip) for clip in find_clips(data / "rgbd")} == {FrameFolder}


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    path = record(tmp_path / "a.mp4", panning(3))
    assert b"VideoHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert Video.open(rewritten(path)).count == 3
