"""Styles from a folder of real photos, divided between the two sides of the split."""

from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from suve.errors import SuveError, counted, log, some_of
from suve.files import as_text, sha256_of
from suve.images import find_images, read_image, resize
from suve.images.signatures import LENGTH, any_match, signature
from suve.styles.style import PHOTO_SIZE, Style

# Paired sets keep cleaned photos and depth maps beside the underwater ones, under these names.
OTHER_FOLDERS = ("reference", "reference-890", "gt", "hr", "trainb", "depth")
# A picture whose mean colour differs by more, in 0..1, is another style.
SAME_COLOUR = 0.03


def find_photos(folder: Path, pool: Executor) -> dict[str, Path]:
    """The underwater photos below `folder`, by the hash of their content."""
    if not folder.exists():
        raise SuveError(f"the styles folder {folder} does not exist")
    every = find_images(folder)
    paths = [path for path in every if not _is_no_style(path.relative_to(folder))]
    if others := len(every) - len(paths):
        log.info(f"Left out {counted(others, 'reference or depth image')} in {folder}.")
    if not paths:
        raise SuveError(f"the styles folder {folder} holds no photos")
    return dict(sorted(zip(pool.map(sha256_of, paths), paths, strict=True)))


def _is_no_style(path: Path) -> bool:
    return any(part.lower() in OTHER_FOLDERS for part in path.parent.parts)


def load_styles(photos: Mapping[str, Path], pool: Executor) -> list[Style]:
    """One style for each distinct, readable photo."""
    styles: list[Style] = []
    unreadable = []
    signatures, colours = np.empty((len(photos), LENGTH), np.int8), np.empty((len(photos), 3))
    for path, loaded in zip(photos.values(), pool.map(_load, photos, photos.values()), strict=True):
        if loaded is None:
            unreadable.append(path.name)
            continue
        style, own = loaded
        close = np.abs(colours[: len(styles)] - style.mean_colour).max(axis=1) < SAME_COLOUR
        alike = signatures[: len(styles)][close]
        # Open water has no pattern by which to know it again, and is known by its colour alone.
        plain = not any_match(own[None], own[None])
        if not (len(alike) if plain else any_match(own[None], alike)):
            signatures[len(styles)], colours[len(styles)] = own, style.mean_colour
            styles.append(style)
    if unreadable:
        log.info(f"Left out {counted(len(unreadable), 'unreadable photo')}: {some_of(unreadable)}.")
    return styles


def _load(sha256: str, path: Path) -> tuple[Style, np.ndarray] | None:
    try:
        photo = resize(read_image(path), PHOTO_SIZE)
    except SuveError:
        return None
    style = Style.from_photo(photo, f"{as_text(path.name)}:{sha256[:12]}")
    return style, signature(photo)


def divide_styles(
    styles: list[Style],
    sides: Collection[str],
    variants: int,
    test_share: float,
    seed: int,
    in_use: Mapping[str, str],
) -> dict[str, list[Style]]:
    """Each side's own styles. A style that is `in_use` stays on the side that it is used on."""
    if len(styles) < variants * len(sides):
        reason = f"for each of {' and '.join(sorted(sides, reverse=True))}"
        raise SuveError(
            f"the styles folder has {counted(len(styles), 'distinct, readable photo')}, but needs "
            f"{variants * len(sides)}: {variants} {reason}. Add photos, or lower --variants."
        )
    shuffled = [styles[index] for index in np.random.default_rng(seed).permutation(len(styles))]
    if len(styles) < 2 * variants:
        return dict.fromkeys(sides, shuffled)
    held = min(max(round(test_share * len(styles)), variants), len(styles) - variants)
    homes = {style.name: "test" if at < held else "train" for at, style in enumerate(shuffled)}
    homes |= in_use
    by_side = {side: [s for s in shuffled if homes[s.name] == side] for side in ("train", "test")}
    if short := [side for side in sides if len(by_side[side]) < variants]:
        raise SuveError(f"too few style photos are left for {short[0]}. Use another --out.")
    return by_side
