"""Adds the sum of all times so far, which it can know only if frames come in order."""

from suve.effects import Effect
from suve.effects.shot import linear


def start():
    total = 0

    def add(shot):
        nonlocal total
        total += round(4 * shot.frame.time)
        shot.image = linear(shot.developed() + total)

    return add


PART = Effect(start=start, in_order=True)
