"""The README's pictures, from the demo's rooms."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from PIL import Image

from benchmarks.timing import run_suve
from suve.compute import Compute
from suve.dataset.format import video_path
from suve.enhance import load_enhancer
from suve.images import Size, resize, write_image
from suve.images.sheets import contact_sheet, labelled
from suve.inspection.preview import Panels


@click.command(help=__doc__)
@click.option("--out", type=Path, default="docs")
@click.option("--room", default="demo_office")
def main(out: Path, room: str) -> None:
    with TemporaryDirectory() as name:
        run_suve("demo", "--out", name)
        video = Panels(video_path(Path(name), room))
        conditions = [str(labels["condition"]) for labels in video.header.labels]
        clips = {"clean": video.clean, **dict(zip(conditions, video.variants, strict=True))}

        def sheet(index: int) -> Image.Image:
            tiles = [labelled(resize(clips[key][index], Size(200, 270)), key) for key in clips]
            return Image.fromarray(contact_sheet([tiles[:3], tiles[3:]]))

        first, *rest = map(sheet, range(len(video.clean)))
        there_and_back = [*rest, *rest[-2::-1]]
        first.save(out / "conditions.webp", append_images=there_and_back, duration=167, quality=68)

        before = list(clips["coastal"])
        after = list(load_enhancer(None, "realtime", Compute())(before))
        pair: list[np.ndarray] = [labelled(before[0], "before"), labelled(after[0], "after")]
        write_image(out / "enhanced.jpg", contact_sheet([pair]))


if __name__ == "__main__":
    main()
