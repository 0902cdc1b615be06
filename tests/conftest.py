import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from factories import write_bts

from suve.cli import main

# On tiny tensors torch's threads only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"

pytest_plugins = ["simulated_cuda"]

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def data():
    """Real data that may not be redistributed."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def seeded_checkpoint(data, tmp_path_factory):
    """A file laid out like a published checkpoint, with the weights behind golden/<name>.npz."""
    folder = tmp_path_factory.mktemp("seeded")

    def write(name):
        path = folder / f"{name}.pth"
        if not path.exists():
            tool = SHARED / "tools" / "seeded_checkpoint.py"
            subprocess.run([sys.executable, tool, name, path], check=True)
        return path

    return write


@pytest.fixture(scope="session")
def suve():
    """Run the real command. With `fails=True` it must end in a message, not a traceback."""

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return run


@pytest.fixture(scope="session")
def dataset(suve, tmp_path_factory):
    """A built and split dataset: 5 videos of 6 frames at 32x48. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("dataset")
    names = ["cafe_0001a", "cafe_0001b", "office_0002", "study_0003", "kitchen_0004"]
    for name in names:
        write_bts(folder / "source", name, frames=6)
    suve("build", "--nyu", folder / "source", "--out", folder / "data", "--size", "32x48")
    suve("split", folder / "data")
    return folder / "data"


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """The options of a tiny build: 3 rooms of 3 frames."""
    folder = tmp_path_factory.mktemp("rooms")
    for name in ("den_0001", "hall_0002", "shed_0003"):
        write_bts(folder, name)
    return "--nyu", folder, "--size", "32x48"


@pytest.fixture(scope="session")
def build(suve, tmp_path_factory):
    """Build and split a dataset, in a new folder unless `out` is given."""

    def run(*options, out=None):
        out = out or tmp_path_factory.mktemp("built")
        suve("build", *options, "--out", out)
        suve("split", out)
        return out

    return run


@pytest.fixture(scope="session")
def publish(suve, tmp_path_factory):
    def run(dataset):
        out = tmp_path_factory.mktemp("published")
        suve("release", dataset, "--version", "1.0.0", "--license", "CC0-1.0", "--out", out)
        return out / "suve-1.0.0"

    return run


@pytest.fixture(scope="session")
def whole(build, rooms):
    return build(*rooms)


@pytest.fixture(scope="session")
def compact(build, rooms):
    return build(*rooms, "--compact")


def pytest_configure(config):
    # A background job inherits an ignored SIGINT, and would pass that on to what tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The other tests ask for the CPU's exact results.
    if config.option.markexpr != "cuda":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
