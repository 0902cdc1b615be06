"""Deciding, before any frame is read, which videos to build, on which side, in which styles."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from suve.dataset.format import VideoHeader, digest, video_path
from suve.dataset.lists import listed_sides
from suve.dataset.sides import TEST_SHARE, Member, SplitPlan, choose_sides
from suve.errors import SuveError, counted, some_of
from suve.pipeline.earlier import find_outdated, read_finished
from suve.pipeline.recipe import Recipe
from suve.pipeline.video import VideoTask
from suve.renderers.choice import RendererChoice
from suve.renderers.style import Style
from suve.renderers.style_generator import generate_style
from suve.renderers.style_photos import divide_styles, find_photos, load_styles
from suve.sources.scene import Scene, Source

# Raise this with any change to the pixels, so that old and new videos are never mixed.
REVISION = 1


@dataclass(frozen=True)
class Plan:
    tasks: list[VideoTask]
    split: SplitPlan
    already_built: int
    voids_split: bool


def plan_build(
    source: Source,
    recipe: Recipe,
    renderer: RendererChoice,
    folder: Path,
    overwrite: bool,
    pool: Executor,
    say: Callable[[str], None],
) -> Plan:
    listed = listed_sides(recipe.lists) if recipe.lists else None
    finished = read_finished(folder, say)
    scenes, failures = _choose_scenes(source, recipe, listed, finished, say)
    if listed is None:
        sides = _plan_sides(scenes, finished, SplitPlan.read(folder), recipe.seed)
    else:
        sides = {name: listed[name] for name in (*scenes, *finished) if name in listed}

    photos = find_photos(recipe.styles, pool, say) if recipe.styles else {}
    shared = _shared_settings(recipe, renderer, photos)
    recipes = {
        name: shared
        | {
            "layout": scene.layout,
            "stride": recipe.stride or scene.default_stride,
            "depth_scale": scene.depth_scale,
            "style_pool": sides[name] if photos else None,
        }
        for name, scene in scenes.items()
    }
    outdated = find_outdated(finished, scenes, recipes, shared, overwrite, pool, say)
    wanted = [name for name in scenes if name in outdated or name not in finished]

    pools = None
    if photos and wanted:
        styles = load_styles(photos, pool, say)
        pools = divide_styles(styles, {*sides.values()}, recipe.variants, TEST_SHARE, recipe.seed)
    tasks = [
        VideoTask(
            scenes[name],
            _draw_styles(name, recipe, pools[sides[name]] if pools else None),
            recipe.frame_size,
            renderer,
            recipes[name],
            video_path(folder, name),
        )
        for name in wanted
    ]
    split = SplitPlan(sides, recipe.seed, listed is not None, failures)
    return Plan(tasks, split, len(scenes) - len(wanted), bool(outdated) or not finished)


def _choose_scenes(
    source: Source,
    recipe: Recipe,
    listed: Mapping[str, str] | None,
    finished: Mapping[str, VideoHeader],
    say: Callable[[str], None],
) -> tuple[dict[str, Scene], dict[str, str]]:
    """The scenes to build, with the stride applied, and the reasons of those that cannot be."""
    scenes, failures = source.scenes, dict(source.failures)
    if listed is not None:
        scenes = [scene for scene in scenes if scene.name in listed]
        failures = {name: reason for name, reason in failures.items() if name in listed}
        if not scenes and not failures and not source.broken_files:
            raise SuveError(f"the source has none of the scenes that {recipe.lists} lists")
        if absent := sorted(listed.keys() - {scene.name for scene in scenes} - finished.keys()):
            say(f"Listed, but not found: {counted(len(absent), 'scene')} ({some_of(absent)}).")
    if recipe.max_videos and len(scenes) > recipe.max_videos:
        say(f"Drawing {recipe.max_videos} of the source's {len(scenes)} scenes.")
        drawn = sorted(
            scenes, key=lambda s: (s.name not in finished, digest([recipe.seed, s.name]))
        )
        scenes = sorted(drawn[: recipe.max_videos], key=lambda scene: scene.name)
    strided = {
        scene.name: replace(scene, frames=scene.frames[:: recipe.stride or scene.default_stride])
        for scene in scenes
    }
    return strided, failures | source.broken_files


def _plan_sides(
    scenes: Mapping[str, Scene], finished: Mapping[str, VideoHeader], earlier: SplitPlan, seed: int
) -> dict[str, str]:
    """Finished videos keep their side, so that a dataset can grow."""
    videos = {name: Member(header.room, header.frames) for name, header in finished.items()}
    videos |= {name: Member(scene.room, len(scene.frames)) for name, scene in scenes.items()}
    before = {} if earlier.from_lists or earlier.seed != seed else earlier.sides
    if before.keys() == videos.keys():
        return before
    pinned = {name: before[name] for name in finished if name in before}
    for name, header in finished.items():
        if name not in scenes and header.recipe.get("style_pool"):
            pinned[name] = header.recipe["style_pool"]
    return choose_sides(videos, seed, pinned)


def _shared_settings(
    recipe: Recipe, renderer: RendererChoice, photos: Mapping[str, Path]
) -> dict[str, Any]:
    return {
        "renderer": renderer.name,
        "weights": renderer.weights_sha256,
        "precision": renderer.precision,
        "styles": digest(list(photos)) if photos else "built-in",
        "variants": recipe.variants,
        "size": str(recipe.frame_size),
        "seed": recipe.seed,
        "revision": REVISION,
    }


def _draw_styles(scene: str, recipe: Recipe, pool: list[Style] | None) -> list[Style]:
    random = np.random.default_rng(int(digest([recipe.seed, scene]), 16))
    if pool is None:
        return [generate_style(random) for _ in range(recipe.variants)]
    return [pool[index] for index in random.choice(len(pool), recipe.variants, replace=False)]
