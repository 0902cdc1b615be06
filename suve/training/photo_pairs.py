"""Folders of real underwater photos and their cleaned references, as the public sets ship them."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from suve.checkpoints.seen import record_seen
from suve.compute import frame_pool, usable_cores
from suve.dataset.format import digest
from suve.errors import SuveError, counted, log, some_of
from suve.files import sha256_of
from suve.images import decode_image, find_images, read_image
from suve.images.signatures import signature

# (underwater, clean): ours, UIEB, LSUI, EUVP, UFO-120.
FOLDER_NAMES = (
    ("raw", "reference"),
    ("raw-890", "reference-890"),
    ("input", "gt"),
    ("traina", "trainb"),
    ("lrd", "hr"),
)
VALIDATION_FOLDERS = ("val", "valid", "validation")
MOST_HELD_OUT = 64


class PhotoPair(NamedTuple):
    underwater: Path
    clean: Path
    depth: Path | None


class PhotoPairs(NamedTuple):
    train: list[PhotoPair]
    validation: list[PhotoPair]
    record: dict[str, str]


def find_photo_pairs(root: Path) -> PhotoPairs:
    """The pairs below `root`, but for test folders. Those in val/ validate, or else a tenth."""
    if not root.is_dir():
        raise SuveError(f"the data {root} is not a folder. Give --data a folder of photo pairs.")
    folders: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in find_images(root):
        folders[path.parent.parent][path.parent.name.lower()].append(path)
    train: list[PhotoPair] = []
    validation: list[PhotoPair] = []
    for parent, images in folders.items():
        parts = [part.lower() for part in parent.parts[len(root.parts) :]]
        if not any(part.startswith("test") or part == "unpaired" for part in parts):
            (validation if {*parts} & {*VALIDATION_FOLDERS} else train).extend(_pairs_in(images))
    if len(train) < (1 if validation else 2):
        layouts = ", ".join(f"{raw}/ and {clean}/" for raw, clean in FOLDER_NAMES)
        raise SuveError(
            f"{root} has {counted(len(train), 'pair')} of photos to train on, which is too few. "
            f"Pairs are files of one stem in {layouts} (in upper or lower case)."
        )
    with frame_pool(usable_cores()) as pool:
        known = dict(zip(train + validation, pool.map(_check, train + validation), strict=True))
    hashes = {pair: own for pair, (own, _) in known.items()}
    if not validation:
        held = min(max(len(train) // 10, 1), MOST_HELD_OUT)
        validation = sorted(train, key=hashes.__getitem__)[:held]
    unseen = {hashes[pair][0] for pair in validation}
    train = [pair for pair in train if hashes[pair][0] not in unseen]
    if not train:
        raise SuveError(f"every training photo in {root} is also a validation photo")
    log.info(f"Training on {counted(len(train), 'pair')}; validating on {len(validation)}.")
    seen = record_seen(*([known[pair][1] for pair in some] for some in (train, validation)))
    fingerprint = digest([[hashes[pair] for pair in some] for some in (train, validation)])
    return PhotoPairs(train, validation, {"data": fingerprint, **seen})


def _check(pair: PhotoPair) -> tuple[list[str], np.ndarray]:
    """The pair's hashes and signatures. A broken photo stops the run now instead of hours in."""
    signatures = np.array([signature(read_image(path)) for path in pair[:2]])
    if pair.depth:
        decode_image(pair.depth.read_bytes(), str(pair.depth), cv2.IMREAD_ANYDEPTH)
    return [sha256_of(path) for path in pair if path], signatures


def _pairs_in(images: dict[str, list[Path]]) -> list[PhotoPair]:
    for raw, clean in FOLDER_NAMES:
        if raw in images and clean in images:
            roles = [_by_stem(images[name]) for name in (raw, clean, "depth") if name in images]
            for role in roles[1:]:
                if lonely := sorted(role.keys() ^ roles[0].keys()):
                    first, second = (next(iter(s.values())).parent for s in (roles[0], role))
                    raise SuveError(f"only one of {first} and {second} has {some_of(lonely)}")
            depths = roles[2] if len(roles) > 2 else {}
            return [PhotoPair(p, roles[1][stem], depths.get(stem)) for stem, p in roles[0].items()]
    return []


def _by_stem(paths: list[Path]) -> dict[str, Path]:
    stems: dict[str, Path] = {}
    for path in paths:
        if stems.setdefault(path.stem, path) != path:
            raise SuveError(f"{stems[path.stem]} and {path.name} have one stem. Remove one.")
    return stems
