"""From a network's name and its settings to a finished run."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from suve.compute import choose_compute
from suve.errors import SuveError
from suve.settings import bundled, find_layer, flag_layer, merge_layers
from suve.training.loop import Progress, Trainer
from suve.training.ranks import join_ranks


def train(
    network: str,
    data: Path,
    out: Path,
    config: str | None,
    flags: Mapping[str, Any],
    device: str,
    say: Callable[[str], None],
) -> Progress | None:
    """Settings come from models/<network>.yaml, then `config`, then `flags`.

    Under torchrun, only the first rank speaks and gets a result.
    """
    module = import_module(f"suve.training.{network}")
    shipped = {path.stem for path in bundled("suve_models").glob("*.yaml")}
    if config in shipped and not config.startswith(network):
        raise SuveError(f"the configuration {config} is not for {network}")
    files = [find_layer(name, "suve_models") for name in (network, config or network)]
    settings = merge_layers(module.Settings, [*files, flag_layer(flags)])
    with join_ranks(device) as ranks:
        if settings.batch_size % (ranks.count * settings.accumulate):
            raise SuveError(
                f"batch_size {settings.batch_size} is the whole batch, so it must divide by "
                f"accumulate ({settings.accumulate}) times the number of processes ({ranks.count})"
            )
        tell = say if ranks.leads else lambda _: None
        compute = choose_compute(ranks.device, settings.precision)
        task = module.Training(settings, data, compute, tell)
        progress = Trainer(network, task, settings, out, ranks).train(tell)
    return progress if ranks.leads else None
