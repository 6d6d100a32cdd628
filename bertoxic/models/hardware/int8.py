"""Turn the matrix products of an encoder's ONNX graph into int8 ones, for training heads and for serving.

In a transformer a few channels and a few tokens are far larger than the rest, and on one scale would leave
those no precision. ONNX Runtime's own `quantize_dynamic` does nothing about them. Here the channels are
evened out, and each token is rounded on a scale of its own, so that it depends on no other.

Stored heads have learned from features that were rounded in just this way, so it must not change.
"""

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bertoxic.models.hardware.tracing import save_graph
from bertoxic.runtime.graphs import Graph

# Weights have seven bits, since a CPU without VNNI adds pairs of products in 16 bits, which would overflow.
LARGEST_WEIGHT, LARGEST_INPUT, ZERO = 63, 127, 128
_TINY = np.float32(1e-8)


def quantise(model: onnx.ModelProto, sample: dict[str, NDArray]) -> None:
    """In place. The channels are measured on the `sample` of its inputs."""
    _Rewrite(model.graph, _channel_peaks(model, sample)).run()


def _products(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those with a matrix of weights."""
    matrices = {
        each.name
        for each in graph.initializer
        if len(each.dims) == 2 and each.data_type == onnx.TensorProto.FLOAT
    }
    return [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in matrices]


def _channel_peaks(model: onnx.ModelProto, sample: dict[str, NDArray]) -> dict[str, NDArray]:
    """For the input of each product, the largest size that each of its channels reaches on the sample."""
    outputs = model.graph.output
    own = len(outputs)
    inputs = {node.input[0] for node in _products(model.graph)} - {each.name for each in outputs}
    outputs.extend(onnx.ValueInfoProto(name=name) for name in inputs)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # One message holds at most 2 GB.
        save_graph(deepcopy(model), path := Path(scratch, "opened.onnx"))
        values = Graph(path, optimised=False).run(sample)
    del outputs[own:]
    return {name: np.abs(value).reshape(-1, value.shape[-1]).max(0) for name, value in values.items()}


class _Rewrite:
    """Writes standard operators, in the pattern that ONNX Runtime fuses into one int8 kernel."""

    def __init__(self, graph: onnx.GraphProto, peaks: dict[str, NDArray]) -> None:
        self._graph, self._peaks = graph, peaks
        self._weights = {each.name: each for each in graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self._step = self._constant(np.array(1 / LARGEST_INPUT, np.float32))
        self._zero = self._constant(np.array(ZERO, np.uint8))

    def run(self) -> None:
        products = {node.output[0] for node in _products(self._graph)}
        for node in self._graph.node:
            if node.output[0] in products:
                self._product(node.input[0], node.input[1], node.output[0])
            else:
                self._nodes.append(node)
        self._graph.ClearField("node")
        self._graph.node.extend(self._nodes)
        used = {name for node in self._nodes for name in node.input}
        for index in reversed(range(len(self._graph.initializer))):
            if self._graph.initializer[index].name not in used:
                del self._graph.initializer[index]

    def _product(self, source: str, weights: str, output: str) -> None:
        matrix, peaks = numpy_helper.to_array(self._weights[weights]), self._peaks[source]
        # As in SmoothQuant, the inputs and the weights of a large channel share its size.
        peaks = np.maximum(peaks, np.quantile(peaks, 0.5, method="lower") + _TINY)
        smoothing = np.sqrt(peaks / np.maximum(np.abs(matrix).max(1), _TINY))
        matrix = matrix * smoothing[:, None]
        scales = np.maximum(np.abs(matrix).max(0), _TINY) / LARGEST_WEIGHT
        even = self._node("Mul", source, self._constant(1 / smoothing))
        sizes = self._node("ReduceMax", self._node("Abs", even), self._constant(np.array([-1], np.int64)))
        sizes = self._node("Max", sizes, self._constant(np.array(_TINY)))
        values = self._node("QuantizeLinear", self._node("Div", even, sizes), self._step, self._zero)
        integers = self._node(
            "MatMulInteger",
            values,
            self._constant(np.rint(matrix / scales).astype(np.int8)),
            self._zero,
            self._constant(np.zeros(len(scales), np.int8)),
        )
        floats = self._node("Cast", integers, to=onnx.TensorProto.FLOAT)
        self._node(
            "Mul", self._node("Mul", floats, self._node("Mul", self._step, self._constant(scales))), sizes
        )
        self._nodes[-1].output[0] = output

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"int8_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, value: NDArray) -> str:
        name = f"int8_constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name
