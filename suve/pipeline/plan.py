"""Deciding which videos to build, on which side, and in which styles."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from suve.dataset.format import VideoHeader, digest, video_path
from suve.dataset.rooms import noting_rooms, with_rooms
from suve.dataset.sides import TEST_SHARE, Member, SplitPlan, choose_sides
from suve.errors import SuveError, counted, some_of
from suve.files import as_text
from suve.pipeline.crop import KINECT_CROP, covering
from suve.pipeline.earlier import claim_videos, find_outdated, read_finished
from suve.pipeline.recipe import Recipe
from suve.pipeline.video import VideoTask
from suve.renderers.choice import RendererChoice
from suve.renderers.style import Style
from suve.renderers.style_generator import generate_style
from suve.renderers.style_photos import divide_styles, find_photos, load_styles
from suve.sources.scene import Scene, Source, room_of

# Raise this with any change to the pixels, so that old and new videos are never mixed.
REVISION = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    tasks: list[VideoTask]
    split: SplitPlan


class Planner:
    """Plans a build from the scenes' names, and revises the plan once their pictures are known."""

    def __init__(
        self,
        source: Source,
        recipe: Recipe,
        renderer: RendererChoice,
        folder: Path,
        say: Callable[[str], None],
    ) -> None:
        self.recipe, self.renderer, self.folder, self.say = recipe, renderer, folder, say
        self.listed = recipe.listed_scenes()
        self.earlier, self.finished = SplitPlan.read(folder), read_finished(folder, say)
        self.scenes, self.failures = self._choose_scenes(source)
        self.photos: Mapping[str, Path] = {}
        self.styles: list[Style] = []

    def plan(self, overwrite: bool, pool: Executor) -> Plan:
        split = self._plan_split(self.finished, self.earlier)
        if self.recipe.styles:
            self.photos = find_photos(self.recipe.styles, pool, self.say)
        recipes = {name: self._settings_of(name, split.sides[name]) for name in self.scenes}
        outdated = find_outdated(
            self.finished, self.scenes, recipes, self._shared_settings(), overwrite, pool, self.say
        )
        wanted = [name for name in self.scenes if name in outdated or name not in self.finished]
        claim_videos(self.folder, wanted, self.finished, self.earlier)
        if self.photos and wanted:
            self.styles = load_styles(self.photos, pool, self.say)
        return Plan(self._tasks(wanted, split.sides), split)

    def revise(self, plan: Plan) -> Plan:
        """Bring together the videos that turned out to show one room.

        Those that change sides are built again if their styles are the other side's photos.
        """
        built = read_finished(self.folder, lambda _: None)
        split = self._plan_split(built, plan.split)
        moved = [name for name in self.scenes if split.sides[name] != plan.split.sides[name]]
        again = [name for name in moved if self.photos and name in built]
        return Plan(self._tasks(again, split.sides), split)

    def _choose_scenes(self, source: Source) -> tuple[dict[str, Scene], dict[str, str]]:
        """The scenes to build, with the stride applied, and the reasons of those that cannot be."""
        recipe, listed, scenes = self.recipe, self.listed, source.scenes
        failures = {as_text(name): as_text(reason) for name, reason in source.failures.items()}
        if listed is not None:
            scenes = [scene for scene in scenes if scene.name in listed]
            failures = {name: reason for name, reason in failures.items() if name in listed}
            if not scenes and not failures and not source.broken_files:
                lister = recipe.lists or "the recipe"
                raise SuveError(f"the source has none of the scenes that {lister} lists")
            if absent := sorted(listed.keys() - {s.name for s in scenes} - self.finished.keys()):
                self.say(
                    f"Listed, but not found: {counted(len(absent), 'scene')} ({some_of(absent)})."
                )
        if recipe.max_videos and len(scenes) > recipe.max_videos:
            self.say(f"Drawing {recipe.max_videos} of the source's {len(scenes)} scenes.")
            drawn = sorted(
                scenes, key=lambda s: (s.name not in self.finished, digest([recipe.seed, s.name]))
            )
            scenes = sorted(drawn[: recipe.max_videos], key=lambda scene: scene.name)
        strided = {s.name: replace(s, frames=s.frames[:: self._stride_of(s)]) for s in scenes}
        return strided, failures | source.broken_files

    def _stride_of(self, scene: Scene) -> int:
        own = self.listed[scene.name].stride if self.listed else None
        return own or self.recipe.stride or scene.default_stride

    def _plan_split(self, built: Mapping[str, VideoHeader], earlier: SplitPlan) -> SplitPlan:
        headers = with_rooms([*built.values()], earlier)
        merged = {room_of(built[header.name].room): header.room for header in headers}
        _tell_of_copies(merged, {*earlier.rooms.items()}, headers)
        videos = {header.name: Member(header.room, header.frames) for header in headers}
        for name, scene in self.scenes.items():
            videos[name] = Member(merged.get(scene.room, scene.room), len(scene.frames))
        if self.listed is None:
            sides, given = self._choose_sides(videos, earlier)
        else:
            sides, given = {n: self.listed[n].side for n in videos if n in self.listed}, True
        return noting_rooms(SplitPlan(sides, self.recipe.seed, given, self.failures), headers)

    def _choose_sides(
        self, videos: Mapping[str, Member], earlier: SplitPlan
    ) -> tuple[dict[str, str], bool]:
        """Each video's side, and whether lists gave some. Finished videos keep theirs."""
        before = earlier.sides if earlier.seed == self.recipe.seed else {}
        pinned = {name: before[name] for name in self.finished if name in before}
        for name, header in self.finished.items():
            if name not in self.scenes and header.recipe.get("style_pool"):
                pinned.setdefault(name, header.recipe["style_pool"])
        if earlier.from_lists and before:
            # Lists may put a room on both sides. A new video of that room is never a test.
            trained = {videos[name].group for name, side in pinned.items() if side == "train"}
            joining = {name: "train" for name, video in videos.items() if video.group in trained}
            return choose_sides(videos, self.recipe.seed, pinned | joining) | pinned, True
        if before.keys() == videos.keys():
            placed = {(video.group, before[name]) for name, video in videos.items()}
            if len(placed) == len({group for group, _ in placed}):
                return before, False
        preferred = before if before.keys() == videos.keys() else {}
        return choose_sides(videos, self.recipe.seed, pinned, preferred=preferred), False

    def _shared_settings(self) -> dict[str, Any]:
        return {
            "renderer": self.renderer.name,
            "weights": self.renderer.weights_sha256,
            "precision": self.renderer.precision,
            "styles": digest(list(self.photos)) if self.photos else "built-in",
            "variants": self.recipe.variants,
            "size": str(self.recipe.frame_size),
            "seed": self.recipe.seed,
            "revision": REVISION,
        }

    def _settings_of(self, name: str, side: str) -> dict[str, Any]:
        scene, size = self.scenes[name], self.recipe.frame_size
        own_pool = self.listed[name].style_pool if self.listed else None
        # NYU is squeezed into any shape, as in the paper. For other footage that would be a fault.
        keeps_shape = scene.layout == "rgbd" and covering(KINECT_CROP, size) != size
        return self._shared_settings() | {
            "layout": scene.layout,
            "stride": self._stride_of(scene),
            "depth_scale": scene.depth_scale,
            "style_pool": (own_pool or side) if self.photos else None,
            **({"fit": "cover"} if keeps_shape else {}),
        }

    def _tasks(self, names: list[str], sides: Mapping[str, str]) -> list[VideoTask]:
        recipe, pools = self.recipe, {}
        if self.photos and names:
            kept = [header for name, header in self.finished.items() if name not in names]
            in_use = {style: h.recipe["style_pool"] for h in kept for style in h.styles}
            pools = divide_styles(
                self.styles, {*sides.values()}, recipe.variants, TEST_SHARE, recipe.seed, in_use
            )
        recipes = {name: self._settings_of(name, sides[name]) for name in names}
        return [
            VideoTask(
                self.scenes[name],
                _draw_styles(name, recipe, pools.get(settings["style_pool"])),
                recipe.frame_size,
                self.renderer,
                settings,
                video_path(self.folder, name),
            )
            for name, settings in recipes.items()
        ]


def _tell_of_copies(
    merged: Mapping[str, str], known: set[tuple[str, str]], headers: list[VideoHeader]
) -> None:
    names = defaultdict(list)
    for name, room in merged.items():
        names[room].append(name)
    for room in sorted({h.room for h in headers if (h.name, h.room) not in known}):
        if len(names[room]) > 1:
            log.info("These share footage, so they are one room: %s.", some_of(names[room]))


def _draw_styles(scene: str, recipe: Recipe, pool: list[Style] | None) -> list[Style]:
    random = np.random.default_rng(int(digest([recipe.seed, scene]), 16))
    if pool is None:
        return [generate_style(random) for _ in range(recipe.variants)]
    return [pool[index] for index in random.choice(len(pool), recipe.variants, replace=False)]
