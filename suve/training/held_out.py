"""A dataset's training split, with some of its rooms held out for validation."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from suve.checkpoints.seen import record_seen
from suve.dataset.clips import ClipDataset
from suve.dataset.format import digest, read_header
from suve.dataset.fresh import why_not_drawn_again
from suve.dataset.reader import find_split, read_pairs
from suve.dataset.rooms import read_signatures
from suve.dataset.sides import Member, choose_sides
from suve.errors import SuveError, counted, log, some_of
from suve.streams import evenly_spaced

VALIDATION_SHARE = 0.05
MOST_VALIDATION_WINDOWS = 96


class Rooms(NamedTuple):
    train: ClipDataset
    validation: ClipDataset
    record: dict[str, str]

    def validation_items(self) -> list[dict]:
        places = evenly_spaced(len(self.validation), MOST_VALIDATION_WINDOWS)
        return [self.validation.draw(place, np.random.default_rng(place)) for place in places]


def hold_out_rooms(data: Path, frames: int, size: int, fresh: bool = False) -> Rooms:
    path = find_split(data, "train")
    # A compact video has no stored variants to fall back on.
    if fresh and (pairs := read_pairs(path)) and all(pair.stored for pair in pairs):
        if why := why_not_drawn_again(read_header(pairs[0].clean.path)):
            log.info(f"Training on the stored variants of {data}, not on fresh water, as {why}.")
        fresh = not why
    clips = ClipDataset(path, frames, size, fresh=fresh, crop=fresh)
    if clips.side != "train":
        raise SuveError(f"{path} is the test split. Train on train.h5.")
    if not clips.pairs:
        raise SuveError(f"{path} holds no pairs")
    videos = {pair.scene: Member(pair.room, len(pair.clean)) for pair in clips.pairs}
    # The same rooms for every seed, so that runs can be compared.
    sides = choose_sides(videos, seed=0, share=VALIDATION_SHARE)
    rooms = {video.group for video in videos.values()}
    held = {videos[name].group for name, side in sides.items() if side == "test"}
    validation = clips.in_rooms(held or rooms)
    validation.augment = validation.crop = False
    if all(pair.stored for pair in validation.pairs):
        validation.water = None
    train = clips.in_rooms(rooms - held)
    said = f"Training on {counted(len(train), 'window')}; validating on {some_of(sorted(held))}."
    alone = "The training split has one room, so validation scores the room that it trains on."
    log.info(said if held else alone)
    headers = [read_header(file) for file in sorted({pair.clean.path for pair in clips.pairs})]
    trained, validated = (
        [read_signatures(h) for h in headers if videos[h.name].group in some]
        for some in (rooms - held, held)
    )
    record = {"data": digest([h.fingerprint for h in headers]), **record_seen(trained, validated)}
    return Rooms(train, validation, record)
