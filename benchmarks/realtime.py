"""The whole of `suve enhance`: its rate beside a plain transcode, its memory and its start."""

import os
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path

import av
import click

from benchmarks.timing import DATA, print_table, run_suve, seconds
from suve.images import Size, resize
from suve.video import Video, write_video
from suve.video.write import ENCODER_THREADS, H264


def scaled(source: Path, path: Path, size: Size, frames: int) -> Path:
    video = Video.open(source)
    looped = chain.from_iterable(map(Video.frames, repeat(video)))
    write_video(path, (resize(frame, size) for frame in islice(looped, frames)), video.rate)
    return path


def transcode(source: Path, path: Path, **options: str) -> None:
    with av.open(str(source)) as original, av.open(str(path), "w") as output:
        pictures = original.streams.video[0]
        options |= {"crf": H264["crf"], "preset": "veryfast"}
        stream = output.add_stream("libx264", pictures.average_rate, options)
        encoder, decoder = stream.codec_context, pictures.codec_context
        encoder.width, encoder.height = decoder.width, decoder.height
        encoder.thread_type, encoder.thread_count = "AUTO", ENCODER_THREADS
        for frame in original.decode(pictures):
            frame.pict_type = 0  # or the encoder would copy the source's choice
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def wall_and_cpu(work: Callable[[], object]) -> tuple[float, float]:
    before = sum(os.times()[:4])
    return seconds(work), sum(os.times()[:4]) - before


@click.command(help=__doc__)
@click.option("--video", type=Path, default=DATA / "video" / "reef_720p.mp4")
@click.option("--method", default="realtime", show_default=True)
@click.option("--frames", default=300, show_default=True, help="At 1080p; a fifth as many at 4K.")
@click.option("--rounds", default=3, show_default=True)
def main(video: Path, method: str, frames: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out = folder / "out.mp4"
        enhance = partial(run_suve, "enhance", "--method", method, "--out", out, "--overwrite")
        full_hd = scaled(video, folder / "1080p.mp4", Size(1080, 1920), frames)
        contenders = {
            f"suve enhance --method {method}, with its start": partial(enhance, full_hd),
            "plain transcode, x264 veryfast": partial(transcode, full_hd, out),
            "the same without B-frames, as in ours": partial(transcode, full_hd, out, bf="0"),
        }
        times = [list(map(wall_and_cpu, contenders.values())) for _ in range(rounds)]
        medians = [
            [statistics.median(kind) for kind in zip(*column, strict=True)]
            for column in zip(*times, strict=True)
        ]
        print_table(
            ["1080p", "frames a second", "suve's share of that", "CPU ms a frame"],
            [
                [
                    label,
                    f"{frames / wall:.1f}",
                    f"{wall / medians[0][0]:.2f}",
                    f"{cpu / frames * 1e3:.1f}",
                ]
                for label, (wall, cpu) in zip(contenders, medians, strict=True)
            ],
        )
        _, peak = enhance(scaled(video, folder / "4k.mp4", Size(2160, 3840), frames // 5))
        tiny = scaled(video, folder / "tiny.mp4", Size(48, 64), 3)
        start = statistics.median(enhance(tiny)[0] for _ in range(rounds))
        print_table(["peak MB at 4K", "seconds for a tiny clip"], [[f"{peak:.0f}", f"{start:.2f}"]])


if __name__ == "__main__":
    main()
