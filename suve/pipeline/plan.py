"""Deciding which videos to build, on which side, and in which styles."""

from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from suve.dataset.folder import mention
from suve.dataset.format import DamagedFile, VideoHeader, digest, stores_water, video_path
from suve.dataset.rooms import noting_rooms, with_rooms
from suve.dataset.sides import TEST_SHARE, Member, SplitPlan
from suve.dataset.split import read_sides
from suve.effects.variants import DrawnVariant, Variety
from suve.errors import SuveError, log, some_of
from suve.files import as_text
from suve.images import Size
from suve.pipeline.chain import Look, raised_revisions
from suve.pipeline.crop import KINECT, KINECT_CROP, covering
from suve.pipeline.recipe import Setup
from suve.pipeline.resume import claim_videos, find_outdated, read_finished
from suve.pipeline.video import VideoTask
from suve.renderers import Renderer
from suve.settings import changed_values
from suve.sources.scene import FoundScenes, Scene, room_of
from suve.styles.photos import divide_styles, find_photos, load_styles
from suve.styles.style import Style

USUAL_VARIANTS = 3
SIDED = ("style_pool", "compact_side")  # the settings that follow a video's side


class Planner:
    """Plans a build from the scenes' names, and revises the plan once their pictures are known."""

    def __init__(self, setup: Setup, found: FoundScenes, folder: Path) -> None:
        recipe, self.source, self.renderer, self.variety = setup
        self.recipe = recipe.settled(found.scenes)
        self.folder, self.size = folder, Size.parse(str(self.recipe.size))
        self.draws = self.recipe.variants or (1 if self.variety.conditions else USUAL_VARIANTS)
        self.listed = self.recipe.listed_scenes()
        self.earlier, self.finished = SplitPlan.read(folder), read_finished(folder)
        self.scenes, self.failures = self._choose_scenes(found)
        self.photos: Mapping[str, Path] = {}
        self.styles: list[Style] = []

    def plan(self, overwrite: bool, pool: Executor) -> list[VideoTask]:
        """Settle `split`, and say which videos are to be built."""
        if self.recipe.test_only:
            self._require_no_training_videos()
        self.split = self._plan_split(self.finished, self.earlier)
        if self.recipe.styles:
            self.photos = find_photos(self.recipe.styles, pool)
        settings = {name: self._settings_of(name) for name in self.scenes}
        # A video that only has to change sides needs no --overwrite.
        moved = self._built_for_the_other_side(self.finished)
        for name in moved:
            settings[name] |= {key: self.finished[name].settings.get(key) for key in SIDED}
        outdated = {*moved} | find_outdated(
            self.finished, self.scenes, settings, self._shared_settings(), overwrite, pool
        )
        wanted = [name for name in self.scenes if name in outdated or name not in self.finished]
        claim_videos(self.folder, wanted, self.finished, self.earlier)
        if self.photos and wanted:
            self.styles = load_styles(self.photos, pool)
        return self._tasks(wanted)

    def revise(self) -> list[VideoTask]:
        """Bring together the videos that turned out to show one room.

        Those that change sides are built again if they were built for the other side.
        """
        built, tried = read_finished(self.folder), self.split.sides
        self.split = self._plan_split(built, self.split)
        wrong = self._built_for_the_other_side(built)
        return self._tasks([name for name in wrong if tried[name] != self.split.sides[name]])

    def voids_split(self, tasks: list[VideoTask]) -> bool:
        """Whether the split files would name other pixels or other sides than the plan does."""
        finished, sides = self.finished, self.split.sides
        if not finished or any(task.scene.name in finished for task in tasks):
            return True
        if self.listed is None and sides == self.earlier.sides:
            return False  # `suve split --lists` may have chosen other sides
        try:
            written = read_sides(self.folder)
        except DamagedFile:
            return True
        names = finished.keys() & {*written, *(self.listed or ())}
        return any(sides.get(name) != written.get(name) for name in names)

    def _require_no_training_videos(self) -> None:
        sides = self.earlier.sides | read_sides(self.folder)
        if trained := [name for name in self.finished if sides.get(name) != "test"]:
            raise SuveError(
                f"{self.folder} has training videos ({some_of(trained)}), which --test-only would "
                "turn into tests. Use another --out."
            )

    def _built_for_the_other_side(self, built: Mapping[str, VideoHeader]) -> list[str]:
        """The videos that have the other side's photos, or are compact on the wrong side."""
        names = [name for name in self.scenes if name in built and not self.listed]
        sides = {name: built[name].built_for for name in names}
        return [name for name, side in sides.items() if side not in (None, self.split.sides[name])]

    def _choose_scenes(self, source: FoundScenes) -> tuple[dict[str, Scene], dict[str, str]]:
        """The scenes to build, with the stride applied, and the reasons of those that cannot be."""
        recipe, listed, scenes = self.recipe, self.listed, source.scenes
        failures = {as_text(name): as_text(reason) for name, reason in source.failures.items()}
        if recipe.test_only:
            scenes = [s for s in scenes if not s.earlier or s.earlier.side == "test"]
            if source.scenes and not scenes:
                raise SuveError(
                    "--test-only takes the source dataset's test videos, and it has none"
                )
        if listed is not None:
            scenes = [scene for scene in scenes if scene.name in listed]
            failures = {name: reason for name, reason in failures.items() if name in listed}
            if not scenes and not failures and not source.broken_files:
                lister = recipe.lists or "the recipe"
                raise SuveError(f"the source has none of the scenes that {lister} lists")
            absent = listed.keys() - {scene.name for scene in source.scenes} - self.finished.keys()
            mention("Listed, but not found", sorted(absent), "scene")
        if recipe.max_videos and len(scenes) > recipe.max_videos:
            log.info(f"Drawing {recipe.max_videos} of the source's {len(scenes)} scenes.")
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
        if self.recipe.test_only:
            split = SplitPlan(dict.fromkeys(videos, "test"), self.recipe.seed, from_lists=True)
        elif self.listed is not None:
            sides: dict[str, str] = {n: self.listed[n].side for n in videos if n in self.listed}
            split = SplitPlan(sides, self.recipe.seed, from_lists=True)
        else:
            seed = self.recipe.seed
            split = earlier if earlier.seed == seed else SplitPlan(seed=seed)
            # Finished videos keep their side, so that a dataset can grow.
            others = self.finished.keys() - self.scenes.keys()
            kept = {name: self.finished[name].built_for for name in others}
            kept |= {name: split.sides[name] for name in self.finished if name in split.sides}
            if inherited := {n: s.earlier.side for n, s in self.scenes.items() if s.earlier}:
                split = split.with_listed(inherited)
            split = split.settled(videos, {name: side for name, side in kept.items() if side})
        return noting_rooms(replace(split, failed=self.failures), headers)

    def _shared_settings(self) -> dict[str, Any]:
        renderer = self.renderer.part
        rarely_set = {
            "renderer_settings": changed_values(renderer.chosen),
            **self.variety.settings(),
            "grade": self.recipe.grade,
            "steady": self.recipe.steady,
            "revisions": raised_revisions(renderer, *self.variety.parts),
        }
        return {
            "renderer": renderer.name,
            "weights": self.renderer.weights_sha256,
            "precision": self.renderer.precision,
            "styles": digest(list(self.photos)) if self.photos else "built-in",
            "variants": self.draws * self.variety.variants_a_draw,
            "size": str(self.size),
            "seed": self.recipe.seed,
        } | {key: value for key, value in rarely_set.items() if value}

    def _settings_of(self, name: str) -> dict[str, Any]:
        scene, source = self.scenes[name], self.source
        listed_side = self.listed[name].style_pool if self.listed else None
        keeps_shape = not source.squeezes and covering(KINECT_CROP, self.size) != self.size
        if keeps_shape and name in self.finished and "fit" not in self.finished[name].settings:
            keeps_shape = scene.size() == KINECT  # no other size was ever squeezed
        return self._shared_settings() | {
            "layout": scene.layout,
            "stride": self._stride_of(scene),
            "style_pool": (listed_side or self.split.sides[name]) if self.photos else None,
            **changed_values(source.chosen),
            **({"compact_side": self.split.sides[name]} if self.recipe.compact else {}),
            **({"from_stride": scene.earlier.stride} if scene.earlier else {}),
            **({"source_revision": source.revision} if source.revision != 1 else {}),
            **({"fit": "cover"} if keeps_shape else {}),
        }

    def _tasks(self, names: list[str]) -> list[VideoTask]:
        recipe, sides, by_side = self.recipe, {*self.split.sides.values()}, {}
        if self.photos and names:
            kept = [header for name, header in self.finished.items() if name not in names]
            in_use = {style: h.settings["style_pool"] for h in kept for style in h.styles}
            by_side = divide_styles(self.styles, sides, self.draws, TEST_SHARE, recipe.seed, in_use)
        return [self._task(name, by_side) for name in names]

    def _task(self, name: str, photos: Mapping[str, list[Style]]) -> VideoTask:
        recipe, settings, path = self.recipe, self._settings_of(name), video_path(self.folder, name)
        pool = photos.get(settings["style_pool"])
        chosen = _choose_photos(pool, self.draws, _chance(recipe.seed, name)) if pool else None
        draws = self.draws if stores_water(settings) else 0
        draw = partial(
            _draw_variants, recipe.seed, name, self.renderer.part, self.variety, draws, chosen
        )
        earlier = self.scenes[name].earlier
        grades = recipe.grade and not (earlier and earlier.grade is not None)
        look = Look(
            (),
            self.size,
            crop=not (earlier and earlier.size == self.size),
            squeeze=self.source.squeezes,
            grade_seed=int(digest([recipe.seed, name, "grade"]), 16) if grades else None,
            steady=bool(recipe.steady and not earlier),
            soft_edges=bool(recipe.steady),
        )
        return VideoTask(self.source, self.scenes[name], look, draw, self.renderer, settings, path)


def _tell_of_copies(
    merged: Mapping[str, str], known: set[tuple[str, str]], headers: list[VideoHeader]
) -> None:
    names = defaultdict(list)
    for name, room in merged.items():
        names[room].append(name)
    for room in sorted({h.room for h in headers if (h.name, h.room) not in known}):
        if len(names[room]) > 1:
            log.info("These share footage, so they are one room: %s.", some_of(names[room]))


def _chance(seed: int, *names: str) -> np.random.Generator:
    return np.random.default_rng(int(digest([seed, *names]), 16))


def _choose_photos(photos: list[Style], count: int, random: np.random.Generator) -> list[Style]:
    chosen = random.choice(len(photos), count, replace=False)
    return [replace(photos[index], seed=int(random.integers(2**63))) for index in chosen]


def _draw_variants(
    seed: int,
    scene: str,
    renderer: Renderer,
    variety: Variety,
    draws: int,
    photos: list[Style] | None,
) -> list[DrawnVariant]:
    random = _chance(seed, scene)
    styles = photos or [renderer.draw_style(random) for _ in range(draws)]
    return variety.draw(styles, bool(photos), partial(_chance, seed, scene))
