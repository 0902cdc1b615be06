"""The stages that put clean frames under water and add each variant's effects."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from suve.effects import PARTICLES, DrawnEffect
from suve.renderers import VideoRenderer
from suve.stages import Frame, Stage, each

OPEN_WATER_MM = 60_000


def water_stages(
    water: VideoRenderer, effects: Sequence[Sequence[DrawnEffect]], soft_edges: bool = False
) -> list[Stage]:
    """The stages that set `frame.underwater`. `effects` has a list for each of the variants.

    What the renderer makes of a black frame is the veil, and the rest came from the surfaces.
    Scaling that rest is lighting the scene before the water, but with no clipping to 8 bits, and
    with two calls of the renderer however many variants there are.
    """
    from suve.depth.edges import soften_edges  # a build with nothing to do need not wait for Numba

    used = [drawn.effect for variant in effects for drawn in variant]
    needs_veil = any(effect.order < PARTICLES for effect in used)

    def render(frames: list[Frame]) -> list[Frame]:
        colours = np.stack([frame.colour for frame in frames])
        depths = np.stack(
            [soften_edges(f.millimetres, f.colour) if soft_edges else f.millimetres for f in frames]
        )
        images = water.render(colours, depths)
        veils = water.render(np.zeros_like(colours), depths) if needs_veil else images
        for k, frame in enumerate(frames):
            frame.underwater = (images[:, k], veils[:, k]) if used else images[:, k]
        return frames

    if not used:
        return [Stage(render)]

    from suve.depth.motion import motion_stages
    from suve.effects.shot import Shot, linear  # plain water need not wait for their kernels
    from suve.effects.view import View

    ordered = [sorted(v, key=lambda d: (d.effect.order, d.effect.name)) for v in effects]
    changes = [[(d.effect.order, d.start()) for d in v] for v in ordered]

    @cache
    def open_waters(height: int, width: int) -> list[np.ndarray]:
        far = np.full((1, height, width), OPEN_WATER_MM, np.uint16)
        images = water.render(np.zeros((*far.shape, 3), np.uint8), far)[:, 0]
        every = 1 + min(height, width) // 32
        return [linear(image[::every, ::every]) for image in images]

    def add(frame: Frame) -> Frame:
        view, (images, veils) = View(frame), frame.underwater
        variants = zip(changes, images, veils, open_waters(*view.size), strict=True)
        frame.underwater = []
        for variant, image, veil, open_water in variants:
            if variant:
                shot = Shot(view, image, veil if variant[0][0] < PARTICLES else None, open_water)
                for order, change in variant:
                    if order >= PARTICLES:
                        shot.merge()
                    change(shot)
                image = shot.developed()
            frame.underwater.append(image)
        return frame

    motion = motion_stages() if any(effect.needs_pose for effect in used) else []
    return [*motion, Stage(render), each(add, any(effect.in_order for effect in used))]
