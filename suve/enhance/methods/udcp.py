"""The underwater dark channel prior."""

from collections.abc import Iterable, Iterator

import numpy as np

import gupdm_aug
from suve.enhance.methods import Method

# How far the water's colour moves towards each new frame's estimate, which alone would flicker.
ATMOSPHERE_RATE = 0.1


def _udcp(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    atmosphere = None
    for frame in frames:
        seen = gupdm_aug.estimate_atmosphere(frame)
        atmosphere = seen if atmosphere is None else atmosphere
        atmosphere = atmosphere + ATMOSPHERE_RATE * (seen - atmosphere)
        yield gupdm_aug.restore(
            frame, gupdm_aug.estimate_transmission(frame, atmosphere), atmosphere
        )


PART = Method(enhance=_udcp, credits={"Drews et al. 2013": "The prior."})
