"""Runs the tests marked `cuda` on the CPU when there is no GPU.

This checks placement: that tensors which meet are on one device, and leave it before NumPy reads
them. It checks neither speed nor CUDA's numerics, since every number comes from the CPU's kernels.
"""

import threading
import warnings
from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda:0")
MAY_MIX = {"copy_", "index", "index_put", "index_put_", "_index_put_impl_"}


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


class Operations(TorchDispatchMode):
    """Passes the mark on, and refuses to mix devices."""

    making_on_gpu = False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        inputs, name = tensors_in(args, kwargs), func.overloadpacket.__name__
        marked = any(map(on_gpu, inputs))
        if marked and name in MAY_MIX:
            mixed = name != "copy_" and not on_gpu(inputs[0])
        else:  # a CPU scalar may be read, but not written
            written = inputs[0] if marked and name.endswith("_") else None
            mixed = marked and any(not on_gpu(t) and (t.ndim or t is written) for t in inputs)
        if mixed:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {func}")
        result = func(*args, **kwargs or {})
        if marked or (self.making_on_gpu and not inputs):
            given = [tensor.untyped_storage() for tensor in inputs]
            for storage in {tensor.untyped_storage() for tensor in tensors_in(result)} - {*given}:
                storage.on_gpu = True
        return result


class Requests(TorchFunctionMode):
    """Answers requests for the GPU with CPU tensors whose storage is marked."""

    def __init__(self, operations):
        self.operations = operations

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        marked, wanted = any(map(on_gpu, tensors_in(args, kwargs))), None
        if marked and name == "__get__" and func.__self__.__name__ in ("device", "is_cuda"):
            return GPU if func.__self__.__name__ == "device" else True
        if marked and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if kwargs.get("device") is not None and name != "_parse_to":
            wanted = "cuda" in str(kwargs["device"])
            kwargs["device"] = "cpu" if wanted else kwargs["device"]
        elif name in ("cpu", "cuda"):
            func, wanted = Tensor.cpu, name == "cuda"
        elif name == "to" and args[1:] and isinstance(args[1], str | torch.device):
            args, wanted = (args[0], "cpu", *args[2:]), "cuda" in str(args[1])
        elif name == "new_tensor":
            wanted = on_gpu(args[0])
        # What torch makes for itself within a call, as in backward, is on that call's device.
        self.operations.making_on_gpu = marked if wanted is None else wanted
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and wanted not in (None, on_gpu(result)):
            result = result.clone()
            vars(result.untyped_storage()).clear()
            if wanted:
                result.untyped_storage().on_gpu = True
        return result


class Generator(torch.Generator):
    device = None

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.device = torch.device(device)
        return generator


@contextmanager
def simulation():
    with Operations() as operations, Requests(operations):
        yield


@pytest.fixture(autouse=True)
def simulated_cuda(request):
    if not request.node.get_closest_marker("cuda") or torch.cuda.is_available():
        yield
        return
    with pytest.MonkeyPatch.context() as patch, simulation():
        patch.setattr("suve.compute._gpu_count", lambda: 1)
        patch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))
        patch.setattr(torch.cuda, "set_device", lambda _: None)
        patch.setattr(torch, "Generator", Generator)
        for name in ("autocast", "is_autocast_enabled", "get_autocast_dtype", "GradScaler"):
            real = getattr(torch, name)
            patch.setattr(torch, name, lambda _, *a, real=real, **k: real("cpu", *a, **k))
        warnings.filterwarnings("ignore", "'pin_memory' argument")
        # Modes belong to one thread.
        patch.setattr(threading.Thread, "run", simulation()(threading.Thread.run))
        yield
