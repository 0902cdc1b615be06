"""Two lamps beside the camera, their glow in the water, and darkness beyond."""

from typing import Annotated, Any

import cv2
import msgspec
import numpy as np

from suve.effects import LIGHT, Amount, Change, Effect, PerChannel
from suve.effects.shot import Shot, relight
from suve.effects.view import SLICES, View
from suve.settings import Schema, Share

ABOVE, BEHIND, CROSSING = 0.2, 0.05, 3.0  # metres
SPILL, BRIGHTEST, RAYS_ACROSS = 0.008, 3, 44
LAMP_COLOUR = np.array([0.7, 0.97, 1], np.float32)
GLOW_COLOUR = np.array([0.18, 0.6, 1], np.float32)[:, None, None]


class Settings(Schema, frozen=True):
    beam: Annotated[float, msgspec.Meta(ge=5, le=90)] = 25
    """The angle from a beam's middle at which it is half as bright, in degrees."""
    apart: Annotated[float, msgspec.Meta(ge=0, le=3)] = 0.5
    """The distance between the lamps, in metres."""
    daylight: Share = 0.03
    """The share of the daylight that is left."""
    exposure: Amount = 1.0
    """How bright the camera makes what the beams fall on."""
    glow: Amount = 0.004
    """The share of a beam, per metre, that is scattered back."""
    attenuation: PerChannel = (0.3, 0.12, 0.1)
    """The loss of red, green and blue on the way out, per metre."""


def draw(random: np.random.Generator, **settings: Any) -> dict[str, Any]:
    aim = {"yaw": random.uniform(-6, 6), "pitch": random.uniform(0, 7)}
    return settings | aim | {"balance": random.uniform(-0.4, 0.4)}


def start(
    beam: float,
    apart: float,
    daylight: float,
    exposure: float,
    glow: float,
    attenuation: PerChannel,
    yaw: float,
    pitch: float,
    balance: float,
) -> Change:
    target = CROSSING * np.array([*np.tan(np.radians([yaw, pitch])), 1])
    lamps = [
        _Lamp(np.array([side * apart / 2, -ABOVE, -BEHIND]), target, beam, 1 + side * balance)
        for side in (-1, 1)
    ]

    def left_after(metres: np.ndarray) -> np.ndarray:
        loss = np.multiply.outer(-np.array(attenuation, np.float32), metres)
        return (np.exp(loss).T * LAMP_COLOUR).T

    def beams_at(points: np.ndarray) -> np.ndarray:
        return np.add(*(lamp.shine(points)[0] for lamp in lamps))

    def switch_on(shot: Shot) -> None:
        view, ambient = shot.view, shot.light_at
        left, falling, lit = left_after(np.sqrt((view.points**2).sum(0))), 0, 0
        for lamp in lamps:
            light, directions = lamp.shine(view.points)
            facing = (-directions * view.normals).sum(0).clip(0, 1)
            falling, lit = falling + light, lit + light * (0.4 + 0.6 * facing) * lamp.reaches(view)
        # The camera meters on the beams, by depth alone: the picture's content cannot pump it.
        metered = np.sqrt(falling * left.max(0) ** 1.5).mean() ** 2
        metered /= np.sqrt(beams_at(view.rays(view.grid) * CROSSING)).mean() ** 2
        metered *= beams_at(target.astype(np.float32)[:, None])[0]
        power = exposure / float(metered + 0.004)
        lit = power * lit * left
        relight(shot.image, daylight + lit / (1 + lit.max(0) / BRIGHTEST))

        water = view.rays(view.coarser(RAYS_ACROSS))[:, None] * SLICES
        scattered = beams_at(water) * left_after(2 * SLICES)
        haze = glow * power * GLOW_COLOUR * np.stack([view.summed(one) for one in scattered])
        relight(shot.veil, np.full(view.grid, daylight), haze / (1 + haze.max(0)))

        def light_at(points: np.ndarray) -> np.ndarray:
            light = power * beams_at(points) * left_after(points[2]) * GLOW_COLOUR[:, 0] ** 0.25
            return daylight * ambient(points) + light

        shot.light_at, shot.gain = light_at, shot.gain * max(power / 8, 1) ** 0.5

    return switch_on


class _Lamp:
    def __init__(self, place: np.ndarray, target: np.ndarray, beam: float, power: float) -> None:
        self.place, self.power = place.astype(np.float32), float(power)
        self.axis = ((target - place) / np.linalg.norm(target - place)).astype(np.float32)
        self.edge = float(1 - np.cos(np.radians(beam)))

    def shine(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The light at points (3,...) if the water took none, and the direction that it goes in."""
        ways = (points.T - self.place).T
        squared = (ways**2).sum(0)
        ways /= np.sqrt(squared)
        off = (1 - sum(way * part for way, part in zip(ways, self.axis, strict=True))) / self.edge
        cone = SPILL + np.exp(-0.69 * off * np.sqrt(0.5 + 0.5 * off**2))
        return self.power * cone / (squared + 0.05), ways

    def reaches(self, view: View) -> np.ndarray:
        """On the grid, 1 less the shadows that things cast to the side away from the lamp."""
        side = 1 if self.place[0] < 0 else -1
        bearings = side * ((view.points[0] - self.place[0]) / view.grid_depth)[:, ::side]
        hidden = (np.maximum.accumulate(bearings, axis=1) - bearings)[:, ::side]
        shadow = (60 * hidden - 0.2).clip(0, 0.8)
        return 1 - cv2.GaussianBlur(shadow, (0, 0), max(view.grid) / 130)


PART = Effect(
    draw=draw,
    start=start,
    settings=Settings,
    order=LIGHT + 1,
    card="Two lamps on the camera light the scene and the water, and little else does.",
)
