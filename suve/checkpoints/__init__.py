"""Reading and writing checkpoints: our safetensors files, and the authors' as they are."""

import json
import pickle
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from suve.errors import SuveError, some_of
from suve.files import write_atomically
from suve.parts import NETWORKS
from suve.settings import Given, SomeSchema

if TYPE_CHECKING:
    from torch import nn

FORMAT_VERSION = 1
DESCRIBED = ("network", "config", "run")
Arrays = Mapping[str, np.ndarray]
# The public sets of underwater pairs are for research, so weights are unless they say otherwise.
USUAL_TERMS = "Research use only, unless the data that the weights were trained on allows more."


@dataclass(frozen=True)
class Checkpoint:
    """A network's weights and its `config`. `run` and `state` let training resume."""

    network: str
    weights: Arrays
    config: Mapping[str, Any] = field(default_factory=dict)
    run: Mapping[str, Any] = field(default_factory=dict)
    state: Arrays = field(default_factory=dict)
    name: str = "the checkpoint"

    def configured(self, schema: type[SomeSchema]) -> SomeSchema:
        return Given(self.config, self.name).take_all(schema)

    @property
    def terms(self) -> str:
        return self.run.get("terms", USUAL_TERMS)

    def load_into(self, module: "nn.Module") -> None:
        """Load the weights. A module made on the meta device takes our arrays over."""
        import torch

        self.require_shapes({key: tuple(value.shape) for key, value in module.state_dict().items()})
        tensors = {key: torch.from_numpy(value) for key, value in self.weights.items()}
        module.load_state_dict(tensors, assign=next(module.parameters()).is_meta)

    def require_shapes(self, wanted: Mapping[str, tuple[int, ...]]) -> None:
        held = {key: value.shape for key, value in self.weights.items()}
        if wrong := sorted(key for key in {*wanted, *held} if wanted.get(key) != held.get(key)):
            raise SuveError(
                f"{self.name} does not fit {self.network}: these weights are missing, "
                f"unexpected or of another shape: {some_of(wrong, 3)}"
            )


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "network": checkpoint.network,
        "config": checkpoint.config,
        "run": checkpoint.run,
    }
    arrays = {
        f"{section}.{key}": np.asarray(value, order="C")
        for section, values in (("weights", checkpoint.weights), ("state", checkpoint.state))
        for key, value in values.items()
    }
    write_atomically(path, save(arrays, {"suve": json.dumps(description)}))


def read_checkpoint(path: Path, networks: Collection[str]) -> Checkpoint:
    """Read a checkpoint of one of `networks`. No code in the file is ever run."""
    if not path.is_file():
        raise SuveError(f"the weights {path} are not a file")
    with path.open("rb") as file:
        start = file.read(64)
    if start.lower().lstrip(b"\xef\xbb\xbf \r\n").startswith((b"<!doctype", b"<html")):
        raise SuveError(
            f"{path} is a web page, not a checkpoint. Google Drive sends one to download tools: "
            "download the file in a browser."
        )
    if kind := _other_kind(path, start):
        raise SuveError(f"{path} is {kind}, but weights are a .safetensors file or a state dict")
    checkpoint = _read_ours(path) if start[8:9] == b"{" else _read_published(path)
    if checkpoint.network not in networks:
        raise SuveError(
            f"{path} holds {checkpoint.network} weights, but this needs {' or '.join(networks)}"
        )
    if not all(np.isfinite(value).all() for value in checkpoint.weights.values()):
        raise SuveError(f"{path} holds weights that are not finite numbers")
    return checkpoint


def _other_kind(path: Path, start: bytes) -> str:
    """What a healthy file is that people take for a checkpoint, if it is one of those."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
        if "constants.pkl" in names:
            return "a TorchScript program"
        return "" if "data.pkl" in names else "an archive that torch did not write"
    kinds = {b"\x89HDF": "an HDF5 file", b"version https://git-lfs": "a Git LFS pointer"}
    by_start = next((kind for magic, kind in kinds.items() if start.startswith(magic)), "")
    return "an ONNX model" if path.suffix.lower() == ".onnx" else by_start


def _read_ours(path: Path) -> Checkpoint:
    sections: dict[str, dict[str, np.ndarray]] = {"weights": {}, "state": {}}
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})["suve"])
            if description["format_version"] > FORMAT_VERSION:
                raise SuveError(f"{path} was written by a newer suve. Upgrade to read it.")
            for full_key in file.keys():  # noqa: SIM118 (not a dict)
                section, key = full_key.split(".", 1)
                sections[section][key] = file.get_tensor(full_key)
    except (KeyError, TypeError):
        raise SuveError(f"{path} is a safetensors file that suve did not write") from None
    except (SafetensorError, json.JSONDecodeError) as error:
        raise SuveError(f"{path} is truncated or damaged ({error})") from None
    if lacking := [key for key in DESCRIBED if key not in description]:
        raise SuveError(f"{path} is damaged: its description lacks {some_of(lacking)}")
    network, config, run = (description[key] for key in DESCRIBED)
    return Checkpoint(network, sections["weights"], config, run, sections["state"], str(path))


def _read_published(path: Path) -> Checkpoint:
    import torch

    try:
        with path.open("rb") as file:
            content = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises a different type for each way of being broken
        if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
            raise SuveError(
                f"{path} holds code besides weights, which suve never runs. Save its state dict."
            ) from None
        raise SuveError(f"{path} is truncated or is not a checkpoint. Download it again.") from None
    for network in NETWORKS.files():
        if not (layout := NETWORKS.load(network).published):
            continue
        state = content.get(layout.entry, content) if isinstance(content, dict) else {}
        state = state if isinstance(state, dict) else {}
        weights = {str(key).removeprefix("module."): value for key, value in state.items()}
        if layout.telling_key in weights:
            used = {key: value for key, value in weights.items() if layout.unused not in key}
            arrays = {key: value.detach().float().numpy() for key, value in used.items()}
            return Checkpoint(network, arrays, name=str(path))
    raise SuveError(f"{path} holds a network that suve does not know")
