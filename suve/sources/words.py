"""What the words in a file's or folder's name say that it holds."""

import re
from functools import lru_cache
from typing import NamedTuple

COLOUR = {"rgb", "rgbs", "color", "colors", "colour", "colours"}
# In a folder's name these mean colour. Files of every kind are called so.
PICTURES = {"image", "images", "img", "imgs", "photo", "photos", "clean", "final"}
DISPARITY = {"disp", "disps", "disparity", "disparities"}
INVERSE = {"inv", "inverse", "invdepth", "inversedepth", "idepth"}
ALIGNED = {"aligned", "registered", "transformed"}
OTHER = {
    *("albedo", "conf", "confidence", "edge", "flow", "instance", "label", "mask", "normal"),
    *("occlusion", "pose", "seg", "segmentation", "semantic", "valid", "validity", "uncertainty"),
    *("infra", "infrared", "ir", "thermal", "intrinsic", "extrinsic", "thumbnail"),
    *("colored", "coloured", "colorized", "colormap", "vis", "visual", "visualization", "viz"),
}
FILLERS = {"to", "map", "maps", "frame", "frames", "data", "gt", "groundtruth", "proj", "camera"}
FILLERS |= {"png", "jpg", "jpeg", "tif", "tiff", "npy", "npz", "exr", "pfm"}
MAPS = ("depth", "disparity")  # the roles that say how far things are
DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")


class Meaning(NamedTuple):
    """`role` is colour, depth, disparity, other or empty. `rest` is the words that say no role."""

    role: str
    aligned: bool
    rest: tuple[str, ...]


@lru_cache(4096)
def meaning_of(name: str, is_folder: bool = False) -> Meaning:
    words = [word.lower() for word in _WORD.findall(name)]
    roles = [_role(word, is_folder) for word in words]
    if "depth" in roles and not INVERSE.isdisjoint(words):
        roles = ["disparity" if w in INVERSE else r for w, r in zip(words, roles, strict=True)]
    # aligned_depth_to_color is depth, and color_to_depth is colour.
    subject = roles[: words.index("to")] if "to" in words else roles
    order = ["other"] if "other" in roles else ["disparity", "depth", "colour"]
    role = next((r for some in (subject, roles) for r in order if r in some), "")
    rest = [w for w, r in zip(words, roles, strict=True) if not (r or w in _UNTELLING)]
    return Meaning(role, not ALIGNED.isdisjoint(words), tuple(rest))


_UNTELLING = FILLERS | PICTURES | ALIGNED


def _role(word: str, is_folder: bool) -> str:
    if word in COLOUR or (is_folder and word in PICTURES):
        return "colour"
    if word in DISPARITY:
        return "disparity"
    if word in OTHER or word.removesuffix("s") in OTHER:
        return "other"
    return "depth" if word.startswith("depth") or word.endswith("depth") else ""
