"""GUPDM and its generators beside the released code's way of computing the same network."""

import copy
from pathlib import Path

import click
import numpy as np
import torch
from torch.nn.functional import l1_loss

import gupdm_aug
from benchmarks.published_gupdm import published_forward
from benchmarks.timing import DATA, print_table, side_by_side
from suve.compute import choose_compute
from suve.images import Size, find_images, read_image, resize
from suve.nets.gupdm.model import GUPDM, GUPDMConfig


def six_variants(image, rng):
    water = gupdm_aug.estimate(image)
    generators = [gupdm_aug.vary_atmosphere, gupdm_aug.vary_transmission] * 3
    return [vary(image, *water, rng=rng) for vary in generators]


def descend(optimiser, loss):
    """The loss is plain L1 on both sides, so that the network alone is measured."""
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()


@click.command()
@click.option("--photos", type=Path, default=DATA / "pairs/val/raw", help="Underwater photos.")
@click.option("--device", default="auto", show_default=True)
@click.option("--size", default=256, show_default=True)
@click.option("--batch-size", default=2, show_default=True, help="Of the training step.")
@click.option("--rounds", default=1, show_default=True, help="Of the training step.")
def main(photos, device, size, batch_size, rounds):
    compute = choose_compute(device)
    arrays = [resize(read_image(p), Size(size, size)) for p in find_images(photos)[:batch_size]]
    batch = torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2).to(compute.device) / 255
    maps = gupdm_aug.estimate(batch).transmission
    torch.manual_seed(0)
    theirs = GUPDM(GUPDMConfig()).to(compute.device)
    ours = copy.deepcopy(theirs).to(memory_format=torch.channels_last)
    rng = np.random.default_rng(0)

    def timed(*contenders, rounds):
        def finished(work):
            return lambda: (work(), batch.is_cuda and torch.cuda.synchronize())

        return side_by_side(*map(finished, contenders), rounds=rounds)

    def their_inference():
        with torch.no_grad():
            return published_forward(theirs, batch[:1], maps[:1])

    def our_inference():
        with torch.inference_mode(), compute.autocast():
            return ours(batch[:1], maps[:1])

    def their_step():
        descend(their_optimiser, l1_loss(published_forward(theirs, batch, maps), batch.flip(1)))

    def our_step():
        with compute.autocast():
            loss = l1_loss(ours(batch, maps), batch.flip(1))
        descend(our_optimiser, loss)

    difference = (our_inference() - their_inference()).abs().mean().item() * 255
    released, inference, on_array, on_tensor = timed(
        their_inference,
        our_inference,
        lambda: six_variants(arrays[0], rng),
        lambda: six_variants(batch[0], rng),
        rounds=5,
    )
    # The released main optimiser steps all three parts; Algorithm 1 steps PMS alone.
    their_optimiser = torch.optim.Adam(theirs.parameters(), 1e-4)
    our_optimiser = torch.optim.Adam(ours.pms.parameters(), 1e-4, fused=True)
    ours.requires_grad_(False).pms.requires_grad_(True)
    released_step, step = timed(their_step, our_step, rounds=rounds)

    print(f"{size}x{size} on {compute.device}, ours in {compute.precision}.")
    print(f"The outputs differ by {difference:.2f} of 255 on average.\n")
    rows = [
        ("inference, one image", released, inference),
        (f"training step, batch of {batch_size}", released_step, step),
        ("UDCP and six variants, array (against one released pass)", released, on_array),
        ("UDCP and six variants, tensor (likewise)", released, on_tensor),
    ]
    print_table(
        ["work", "released way, ms", "ours, ms", "ratio"],
        [(name, f"{a * 1e3:.0f}", f"{b * 1e3:.1f}", f"{a / b:.1f}x") for name, a, b in rows],
    )


if __name__ == "__main__":
    main()
