"""A function of torch's tensors as an ONNX graph."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from torch import Tensor, nn

OPSET = 20


@torch.no_grad()
def traced(
    weights: nn.Module,
    function: Callable[..., list[Tensor]],
    inputs: dict[str, Tensor],
    outputs: list[str],
    free_axes: Mapping[str, Sequence[int]] = {},
) -> onnx.ModelProto:
    """The first axis of each input and output can have any length, or else its `free_axes`."""
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        # The tracing exporter is deprecated, but its successor takes seconds even for a tiny network.
        torch.onnx.export(
            _Function(weights, function).eval(),
            tuple(inputs.values()),
            f"{scratch}/graph.onnx",
            dynamo=False,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: list(free_axes.get(name, [0])) for name in [*inputs, *outputs]},
            opset_version=OPSET,
        )
        return onnx.load(f"{scratch}/graph.onnx")


def save_graph(graph: onnx.ModelProto, path: Path) -> None:
    """The weights go beside it. ONNX Runtime maps that file, and reads only the embeddings that it meets."""
    weights = path.with_suffix(".weights")
    weights.touch()  # ONNX would make it readable by its owner alone.
    onnx.external_data_helper.convert_model_to_external_data(graph, location=weights.name)
    onnx.save(graph, path)


class _Function(nn.Module):
    """The exporter takes a module, whose parameters become the graph's weights."""

    def __init__(self, weights: nn.Module, function: Callable[..., list[Tensor]]) -> None:
        super().__init__()
        self.weights, self._function = weights, function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._function(*inputs))
