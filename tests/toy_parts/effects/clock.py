"""Adds the sum of all times so far, which it can know only if frames come in order."""

from suve.effects import Effect


def start():
    total = 0

    def add(image, frame):
        nonlocal total
        total += round(4 * frame.time)
        return image + total

    return add


PART = Effect(draw=lambda random: {}, start=start, in_order=True)
