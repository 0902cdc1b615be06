"""Writing the whole enhancer as an ONNX graph.

`step` is run on stand-ins for arrays that record what is done to them, so the maths is
written once. Only the thumbnail and the full-size pass are written again here.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from suve.checkpoints import Checkpoint
from suve.enhance.methods.realtime.clip import STATE_SIZE, step
from suve.enhance.methods.realtime.model import THUMBNAIL, RealtimeConfig

OPSET, IR_VERSION = 17, 8


def _operator(name: str, function: Callable[..., Any], reflected: bool = False) -> Any:
    def method(self: "Traced", other: Any) -> "Traced":
        return self.graph.elementwise(
            name, function, *((other, self) if reflected else (self, other))
        )

    return method


class Traced:
    """A float32 value in the graph. `example` is a real array, which keeps track of its shape."""

    __array_ufunc__ = None  # so that NumPy leaves `array @ traced` to us
    dtype, device = np.float32, "cpu"

    def __init__(self, graph: "Graph", name: str, example: np.ndarray) -> None:
        self.graph, self.name, self.example = graph, name, example

    __add__, __radd__ = _operator("Add", np.add), _operator("Add", np.add, True)
    __sub__, __rsub__ = _operator("Sub", np.subtract), _operator("Sub", np.subtract, True)
    __mul__, __rmul__ = _operator("Mul", np.multiply), _operator("Mul", np.multiply, True)
    __matmul__, __rmatmul__ = _operator("MatMul", np.matmul), _operator("MatMul", np.matmul, True)
    __truediv__, __pow__ = _operator("Div", np.divide), _operator("Pow", np.power)

    def _then(self, example: np.ndarray, name: str, *inputs: Any, **attributes: Any) -> "Traced":
        return Traced(self.graph, self.graph.node(name, self, *inputs, **attributes), example)

    def __len__(self) -> int:
        return len(self.example)

    def __getitem__(self, key: Any) -> "Traced":
        places = np.arange(self.example.size).reshape(self.example.shape)[key]
        return self.reshape(-1)._then(self.example[key], "Gather", places)

    @property
    def T(self) -> "Traced":
        return self._then(self.example.T, "Transpose")

    def reshape(self, *shape: int) -> "Traced":
        return self._then(self.example.reshape(shape), "Reshape", np.array(shape))

    def mean(self, axis: int) -> "Traced":
        return self._then(self.example.mean(axis), "ReduceMean", axes=[axis], keepdims=0)

    def clip(self, low: float, high: float) -> "Traced":
        return self._then(self.example, "Clip", np.float32(low), np.float32(high))


class Graph:
    """A stand-in for the module `numpy`, which collects nodes."""

    asarray = staticmethod(np.asarray)

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        names, output = [self._name(x) for x in inputs], f"value_{len(self.nodes)}"
        outputs = [output, f"{output}_places"] if operator == "TopK" else [output]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return output

    def _name(self, value: Any) -> str:
        if isinstance(value, Traced | str):
            return value if isinstance(value, str) else value.name
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def elementwise(self, name: str, function: Callable[..., Any], *inputs: Any) -> Traced:
        values = [x if isinstance(x, Traced) else np.asarray(x, np.float32) for x in inputs]
        with np.errstate(all="ignore"):
            example = function(*(getattr(x, "example", x) for x in values))
        return Traced(self, self.node(name, *values), example)

    def __getattr__(self, name: str) -> Callable[..., Traced]:
        names = {"minimum": "Min", "maximum": "Max"}
        if name not in ("abs", "ceil", "exp", "log", "tanh", *names):
            raise AttributeError(name)
        return lambda *x: self.elementwise(names.get(name, name.title()), getattr(np, name), *x)

    def sort(self, x: Traced) -> Traced:
        return Traced(self, self.node("TopK", x, [x.example.shape[-1]], largest=0), x.example)

    def concatenate(self, parts: Sequence[Traced], axis: int) -> Traced:
        example = np.concatenate([part.example for part in parts], axis)
        return Traced(self, self.node("Concat", *parts, axis=axis), example)


def was_exported(path: Path) -> bool:
    with path.open("rb") as file:
        return (
            file.read(8)
            == onnx.ModelProto(ir_version=IR_VERSION, producer_name="suve").SerializeToString()
        )


def as_onnx(checkpoint: Checkpoint) -> onnx.ModelProto:
    checkpoint.require_shapes(checkpoint.configured(RealtimeConfig).shapes())
    graph: Any = Graph()
    node, picked = graph.node, "frame"
    for axis in (0, 1):
        length = node("Shape", "frame", start=axis, end=axis + 1)
        places = node("Div", node("Mul", length, 2 * np.arange(THUMBNAIL) + 1), 2 * THUMBNAIL)
        picked = node("Gather", picked, places, axis=axis)
    thumbnail = Traced(
        graph, node("Cast", picked, to=TensorProto.FLOAT), np.zeros((THUMBNAIL, THUMBNAIL, 3))
    )
    state = Traced(graph, "state", np.zeros(STATE_SIZE))
    curves, matrix, state = step(graph, checkpoint.weights, thumbnail / 255, state)

    places = node(
        "Add", node("Cast", "frame", to=TensorProto.INT32), np.array([0, 256, 512], np.int32)
    )
    curved = node("GatherElements", curves.reshape(-1), node("Reshape", places, [-1]))
    mixed = node(
        "Add", node("MatMul", node("Reshape", curved, [-1, 3]), matrix.T), np.float32(127.5)
    )
    levels = node("Round", node("Clip", mixed, np.float32(0), np.float32(255)))
    enhanced = node("Reshape", node("Cast", levels, to=TensorProto.UINT8), node("Shape", "frame"))
    for value, name in ((enhanced, "enhanced"), (state.name, "next_state")):
        graph.nodes.append(helper.make_node("Identity", [value], [name]))

    def ports(frame: str, state: str) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(frame, TensorProto.UINT8, ["height", "width", 3]),
            helper.make_tensor_value_info(state, TensorProto.FLOAT, [STATE_SIZE]),
        ]

    inputs, outputs = ports("frame", "state"), ports("enhanced", "next_state")
    model = helper.make_model(
        helper.make_graph(graph.nodes, "realtime", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="suve",
        doc_string=checkpoint.terms,
    )
    onnx.checker.check_model(model, full_check=True)
    return model
