"""The card's plots and its sample sheet."""

from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from suve.images import write_image
from suve.inspection.preview import choose_videos, sample_sheet
from suve.release.facts import Facts
from suve.release.survey import DEPTH_BIN_MILLIMETRES

SIDE_COLOURS = {"train": "#1f6f9f", "test": "#e08a1e"}


def write_figures(folder: Path, facts: Facts) -> None:
    write_image(folder / "figures" / "samples.jpg", sample_sheet(choose_videos(folder)))
    plots = {"clip_length": _clip_length, "water_colour": _water_colour}
    for name, plot in (plots if facts.imported else plots | {"depth": _depth}).items():
        with style.context("default"):
            canvas = FigureCanvasAgg(Figure((6.4, 3.6), dpi=110, layout="constrained"))
            axes = canvas.figure.subplots()
            axes.spines[["top", "right"]].set_visible(False)
            plot(axes, facts)
            canvas.draw()
        write_image(folder / "figures" / f"{name}.png", np.asarray(canvas.buffer_rgba())[..., :3])


def _clip_length(axes: Axes, facts: Facts) -> None:
    step = max(facts.lengths) // 30 + 1
    axes.hist(
        [[video.frames for video in videos] for videos in facts.sides.values()],
        bins=(np.arange(0, max(facts.lengths) + step + 1, step) - 0.5).tolist(),
        stacked=True,
        label=list(facts.sides),
        color=[SIDE_COLOURS[side] for side in facts.sides],
        edgecolor="white",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="Clip length", xlabel="frames", ylabel="videos")
    axes.legend(frameon=False)


def _depth(axes: Axes, facts: Facts) -> None:
    edges = np.arange(len(facts.depth_counts) + 1) * DEPTH_BIN_MILLIMETRES / 1000
    shares = 100 * facts.depth_counts / facts.depth_counts.sum()
    axes.stairs(shares, edges, fill=True, color=SIDE_COLOURS["train"])
    axes.set(title="Depth", xlabel="metres", xlim=(0, 1.05 * facts.depth_at(0.999)))
    axes.set_ylabel(f"% of pixels in each {DEPTH_BIN_MILLIMETRES // 10} cm")


def _water_colour(axes: Axes, facts: Facts) -> None:
    by_name = {survey.header.name: survey.colours for survey in facts.surveys}
    for (side, videos), marker in zip(facts.sides.items(), "o^", strict=False):
        colours = np.concatenate([by_name[video.name] for video in videos]).clip(0, 1)
        red, green, blue = 255 * colours.T
        axes.scatter(blue - green, (green + blue) / 2 - red, 36, colours, marker=marker)
        axes.scatter([], [], 36, "grey", marker=marker, label=side)
    axes.set(
        title="Mean colour of each underwater clip",
        xlabel="blue - green (8-bit levels)",
        ylabel="loss of red: (green + blue) / 2 - red",
    )
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
