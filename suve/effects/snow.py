"""Marine snow: specks and flakes that sink and drift through the scene."""

from typing import Annotated

import msgspec
import numpy as np

from suve.effects import PARTICLES, Amount, Change, Effect, PerChannel, with_seed
from suve.effects.shot import Shot
from suve.effects.view import View, turned
from suve.kernels import kernel
from suve.settings import Schema

# Small particles are many, but seen only nearby. For each class: the metres within which it is
# drawn, its size and number against the settings, and the lumps that one is made of.
CLASSES = ((1.2, 0.35, 7.0, 1), (2.0, 0.8, 0.6, 2), (3.5, 1.7, 0.06, 4))
BRIGHTEST = 12
NEAREST, FOCUS, SHUTTER, EDDY = 0.07, 2.0, 1 / 30, 0.03  # metres, but the shutter in seconds


class Settings(Schema, frozen=True):
    density: Annotated[float, msgspec.Meta(ge=0, le=5000)] = 200
    """Particles of about `size` in a cubic metre."""
    size: Annotated[float, msgspec.Meta(gt=0, le=30)] = 3
    """The width of a usual particle, in millimetres."""
    brightness: Amount = 0.8
    """How much of the light a particle gives back."""
    sink: Amount = 0.03
    """How fast a usual particle sinks, in metres a second."""
    drift: Amount = 0.1
    """The current, in metres a second."""
    aperture: Amount = 9
    """The lens's width in millimetres, which defocuses near particles."""
    attenuation: PerChannel = (0.3, 0.2, 0.2)
    """The loss of red, green and blue on the way to the camera, per metre."""


def start(
    seed: int,
    density: float,
    size: float,
    brightness: float,
    sink: float,
    drift: float,
    aperture: float,
    attenuation: PerChannel,
) -> Change:
    heading = np.random.default_rng(seed).uniform(0, 2 * np.pi)
    current = drift * np.array([np.cos(heading), 0, np.sin(heading)])
    swarms = []
    for k, (reach, scale, share, lumps) in enumerate(CLASSES):
        random, count = np.random.default_rng([seed, k]), int(density * share * (2 * reach) ** 3)
        velocity = current + np.array([0, sink * scale, 0])
        swarms.append(_Swarm(random, count, reach, size * scale / 2000, lumps, velocity))
    losses = np.array(attenuation, np.float32)[:, None]

    def fall(shot: Shot) -> None:
        view = shot.view
        found = np.hstack([swarm.seen(view) for swarm in swarms])
        if not found.size:
            return
        points, velocities, (radii, shades, cover) = found.reshape(3, 3, -1)
        scale = view.focal / points[2]
        centres = points[:2] * scale + (np.array(view.size[::-1], np.float32)[:, None] - 1) / 2
        streaks = SHUTTER * scale * (velocities[:2] - points[:2] * velocities[2] / points[2])
        defocus = aperture / 2000 * view.focal * np.abs(1 / points[2] - 1 / FOCUS)
        left = np.exp(-losses * points[2])
        # Water takes a particle's own light, and its shadow on what is behind, alike.
        light = shot.light_at(points)
        colours = brightness * shades * left * light / (1 + light.max(0) / BRIGHTEST)
        shapes = [*centres, *streaks, radii * scale, defocus, points[2], cover, left.max(0)]
        _splat(shot.image, view.depth, np.vstack([shapes, colours]).T.astype(np.float32, "C"))

    return fall


class _Swarm:
    """Particles in a cube that repeats through all space, and moves with the current."""

    def __init__(
        self,
        random: np.random.Generator,
        count: int,
        reach: float,
        radius: float,
        lumps: int,
        velocity: np.ndarray,
    ) -> None:
        self.reach, self.radius, self.lumps, self.velocity = reach, radius, lumps, velocity
        # Drawn particle by particle, so that a denser swarm holds all of a thinner one.
        self.places = random.random((count, 3), np.float32).T.copy()

    def seen(self, view: View) -> np.ndarray:
        """(9,N) for the lumps in view: place, velocity, radius, shade and cover."""
        time, side = float(view.frame.time), 2 * self.reach
        places = self.places + ((self.velocity * time - view.eye) / side % 1)[:, None].astype("f")
        x, y, z = points = turned(side * view.turn.T, places - np.rint(places))
        tall, wide = (length / 2 / view.focal for length in view.size)
        margin = 4 * EDDY + 10 * self.radius
        near = np.flatnonzero((np.abs(x) < wide * z + margin) & (np.abs(y) < tall * z + margin))
        # The low digits of a particle's first place give it its character.
        traits = np.array([97, 211, 389], np.float32)[:, None, None] * self.places[:, near]
        phases, rates, (bulk, shade, spin) = traits - np.floor(traits)
        rates = 0.6 + 1.8 * rates
        angles = 2 * np.pi * phases + rates * time
        points = points[:, near] + turned(view.turn.T, EDDY * np.sin(angles))
        velocities = turned(view.turn.T, EDDY * rates * np.cos(angles) + self.velocity[:, None])
        cover = (4 - 4 * np.sqrt((points**2).sum(0)) / (self.reach - 2 * EDDY)).clip(0, 1)
        cover *= (points[2] / NEAREST - 1).clip(0, 1)
        radii, lumps = self.radius * (0.55 + 1.2 * bulk**3), []
        for k in range(self.lumps):  # a crooked, tapering chain that tumbles
            lumps.append([*points, *velocities, radii, 0.15 + 1.6 * shade**2, cover])
            way = np.sin(40 * phases + (2 * spin - 1) * time + 2.5 * k * (rates - 1.5))
            points, radii = points + turned(view.turn.T, 1.15 * radii * way), 0.8 * radii
        found = np.hstack(lumps, dtype=np.float32)
        return found[:, (found[8] > 0) & (found[2] > NEAREST / 2)]


@kernel(fastmath=True, error_model="numpy")
def _splat(image: np.ndarray, depth: np.ndarray, particles: np.ndarray) -> None:
    """Draw each as a soft disc, stretched along its streak. Spreading adds nothing to its light."""
    height, width = depth.shape
    for i in range(len(particles)):
        x0, y0, dx, dy, radius, defocus, z, cover, left = particles[i, :9]
        edge = max(min(radius, defocus), 0.6 * radius, 0.35 * defocus) + 0.8
        short, length = max(radius, defocus, 0.5) + edge, np.sqrt(dx * dx + dy * dy) + 1e-6
        long, ramp = np.sqrt(short**2 + 0.5 * length**2), min(2 * edge / short, 1.0)
        cos, sin = (dx + 1e-6) / length, dy / length
        cover *= min(radius**2 / (short * long * ((1 - ramp / 2) ** 2 + ramp**2 / 20)), 0.9)
        wide, tall = short + (long - short) * abs(cos), short + (long - short) * abs(sin)
        for y in range(max(int(y0 - tall + 1), 0), min(int(y0 + tall + 1), height)):
            for x in range(max(int(x0 - wide + 1), 0), min(int(x0 + wide + 1), width)):
                along, across = (x - x0) * cos + (y - y0) * sin, (y - y0) * cos - (x - x0) * sin
                inside = min((1 - np.sqrt((along / long) ** 2 + (across / short) ** 2)) / ramp, 1.0)
                if inside > 0 and depth[y, x] > z:
                    share = cover * inside**2 * (3 - 2 * inside) * min(20 * (depth[y, x] - z), 1.0)
                    for c in range(3):
                        image[c, y, x] += share * (particles[i, 9 + c] - left * image[c, y, x])


PART = Effect(
    draw=with_seed,
    start=start,
    settings=Settings,
    order=PARTICLES,
    needs_pose=True,
    card="Marine snow sinks and drifts through the scene.",
    credits={"PHISWID, arXiv 2404.03998": "Marine snow as a part of synthetic underwater stills."},
)
