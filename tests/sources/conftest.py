import h5py
import pytest
from factories import arrays_of


@pytest.fixture
def build(suve, tmp_path):
    def run(*arguments, out="out", fails=False):
        result = suve("build", *arguments, "--no-grade", "--out", tmp_path / out, fails=fails)
        return arrays_of(tmp_path / out), result.output

    return run


@pytest.fixture
def build_in(build, tmp_path):
    """Build the folder `in`, at the size of the factories' frames."""

    def run(*options, source="--rgbd", **how):
        return build(source, tmp_path / "in", *options, "--size", "48x64", "--variants", 1, **how)

    return run


@pytest.fixture
def rooms(tmp_path):
    def read():
        found = {}
        for path in (tmp_path / "out/videos").glob("*.h5"):
            with h5py.File(path) as file:
                found[path.stem] = file.attrs["room"]
        return found

    return read
