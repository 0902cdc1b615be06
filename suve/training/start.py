"""Going from a network and the user's settings to a finished run."""

import logging
from pathlib import Path
from typing import Any

from suve.compute import choose_compute
from suve.errors import SuveError, log
from suve.settings import Given, bundled
from suve.training.loop import Progress, Trainer
from suve.training.ranks import join_ranks


def train(
    network: Any, data: Path, out: Path, config: str | None, device: str, **flags: Any
) -> Progress | None:
    """Train with the network's own settings, overridden by `config` and then by `flags`.

    Under torchrun, only the first rank speaks and gets a result.
    """
    given, shipped = Given(**flags), [path.stem for path in bundled("suve_models").glob("*.yaml")]
    if config and config != network.name:
        if config in shipped and not config.startswith(network.name):
            raise SuveError(f"the configuration {config} is not for {network.name}")
        given = Given.from_file(config, "suve_models", **flags)
    settings = given.take_all(network.settings)
    with join_ranks(device) as ranks:
        if settings.batch_size % (ranks.count * settings.accumulate):
            raise SuveError(
                f"batch_size {settings.batch_size} is the whole batch, so it must divide by "
                f"accumulate ({settings.accumulate}) times the number of processes ({ranks.count})"
            )
        if not ranks.leads:
            log.setLevel(logging.ERROR)
        training = network.training(
            settings, data, choose_compute(ranks.device, settings.precision)
        )
        progress = Trainer(network, training, out, ranks).train()
    return progress if ranks.leads else None
