"""Turn the matrix products of an encoder's ONNX graph into int8 ones, for training heads and for serving.

A product's input is rounded as it comes, on one scale. In a transformer a few channels and a few tokens are
far larger than the rest, and would leave those no precision. ONNX Runtime's own `quantize_dynamic` does
nothing about them, so they are evened out here first.
"""

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from bertoxic.models.hardware.tracing import OPSET, save_graph
from bertoxic.runtime.graphs import PROBE_SIZE, Graph

_TINY = np.float32(1e-8)


def quantise(model: onnx.ModelProto, sample: dict[str, NDArray]) -> None:
    """In place. The channels are measured on the `sample` of its inputs."""
    _Rewrite(model.graph, _channel_peaks(model, sample)).run()


def overflow_probe() -> onnx.ModelProto:
    shape = PROBE_SIZE, PROBE_SIZE
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["values", "weights"], ["sums"])],
        "probe",
        [helper.make_tensor_value_info("values", onnx.TensorProto.UINT8, shape)],
        [helper.make_tensor_value_info("sums", onnx.TensorProto.INT32, shape)],
        [numpy_helper.from_array(np.full(shape, 127, np.int8), "weights")],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", OPSET)])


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
        self._rounded: dict[tuple[str, bool], tuple[list[str], str | None]] = {}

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
        matrix = numpy_helper.to_array(self._weights[weights])
        # After the activation of a feed-forward block, the outliers are tokens. Elsewhere they are channels.
        by_token = matrix.shape[0] > matrix.shape[1]
        if not by_token:
            matrix = matrix * self._smoothing(source)[:, None]
        scales = np.maximum(np.abs(matrix).max(0), _TINY) / 127
        (values, scale, zero), sizes = self._round(source, by_token)
        integers = self._node(
            "MatMulInteger",
            values,
            self._constant(np.rint(matrix / scales).astype(np.int8)),
            zero,
            self._constant(np.zeros(len(scales), np.int8)),
        )
        floats = self._node("Cast", integers, to=onnx.TensorProto.FLOAT)
        scaled = self._node("Mul", floats, self._node("Mul", scale, self._constant(scales)))
        if sizes:
            self._node("Mul", scaled, sizes)
        self._nodes[-1].output[0] = output

    def _smoothing(self, source: str) -> NDArray:
        """Half of a large channel's size moves into the weights, as in SmoothQuant."""
        peaks = self._peaks[source]
        return np.sqrt(np.maximum(peaks, np.median(peaks) + _TINY))

    def _round(self, source: str, by_token: bool) -> tuple[list[str], str | None]:
        """The 8-bit values with their scale and zero, and what each token was divided by, if anything."""
        if (source, by_token) not in self._rounded:
            sizes = None
            if by_token:
                norms = self._node("ReduceL2", source, self._constant(np.array([-1], np.int64)))
                sizes = self._node("Add", norms, self._constant(np.array(_TINY)))
                even = self._node("Div", source, sizes)
            else:
                even = self._node("Mul", source, self._constant(1 / self._smoothing(source)))
            parts = [f"{even}_{part}" for part in ("values", "scale", "zero")]
            self._nodes.append(helper.make_node("DynamicQuantizeLinear", [even], parts))
            self._rounded[source, by_token] = parts, sizes
        return self._rounded[source, by_token]

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"int8_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, value: NDArray) -> str:
        name = f"int8_constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name
