import numpy as np
import pytest
from footage import panning

from suve.compute import Compute
from suve.enhance import load_enhancer


@pytest.mark.parametrize("method", ["stretch", "clahe", "udcp"])
def test_a_fade_in_is_followed(method):
    enhancer, (scene, *_) = load_enhancer(None, method, Compute()), panning(2)
    *_, last = enhancer((scene * light).astype(np.uint8) for light in np.linspace(0, 1, 25))
    assert np.abs(last.astype(int) - next(enhancer([scene]))).mean() < 12
