"""What a network saw in training, by content, so that a score on that footage can be marked."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from suve.images.signatures import LENGTH
from suve.streams import evenly_spaced

USES = ("trained_on", "validated_on")
# These keep the record of a dataset of SUVE's size near 1.5 MB.
USUAL_FRAMES, FEWEST_A_CLIP = 8192, 16


def record_seen(trained: Sequence[np.ndarray], validated: Sequence[np.ndarray]) -> dict[str, str]:
    """Entries for a checkpoint's `run`, from a stack of signatures for each clip or photo."""
    share = USUAL_FRAMES / sum(map(len, (*trained, *validated)))

    def thinned(clip: np.ndarray) -> bytes:
        return clip[evenly_spaced(len(clip), max(int(share * len(clip)), FEWEST_A_CLIP))].tobytes()

    return {
        use: base64.b64encode(b"".join(map(thinned, clips))).decode()
        for use, clips in zip(USES, (trained, validated), strict=True)
    }


def read_seen(run: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The signatures for each of `USES`; none if the checkpoint keeps no record."""
    stored = {use: base64.b64decode(run[use]) for use in USES if use in run}
    return {use: np.frombuffer(data, np.int8).reshape(-1, LENGTH) for use, data in stored.items()}


def join_records(records: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """One record of several sets of data. A signature is whole base64 groups, so texts join."""
    return {key: "".join(record[key] for record in records) for key in records[0]}
