"""ONNX graphs, each call on one core, and the threads that keep the other cores busy."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

PROBE_SIZE = 64

Item = TypeVar("Item")
Result = TypeVar("Result")


class Graph:
    def __init__(self, source: Path | bytes, optimised: bool = True, exact_int8: bool = False) -> None:
        # ONNX Runtime reports to its makers, unless this is set before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # A post is too little work to share out, so the cores take a post each.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.x64quantprecision", str(int(exact_int8)))
        if not optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            if isinstance(source, Path) and (weights := source.with_suffix(".weights")).is_symlink():
                # As DVC and git-annex leave them. ONNX Runtime follows no link out of the graph's folder.
                self._weights = np.fromfile(weights, np.uint8)
                options.add_external_initializers_from_files_in_memory(
                    [weights.name], [self._weights], [len(self._weights)]
                )
            self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no other base in common.
            raise ValueError(f"ONNX Runtime cannot load a graph: {error}") from None
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def run(self, values: dict[str, NDArray]) -> dict[str, NDArray]:
        """Its outputs by name. It takes those of the values that it needs."""
        results = self._session.run(self._outputs, {name: values[name] for name in self._inputs})
        return dict(zip(self._outputs, results, strict=True))


def int8_overflows(probe: Path) -> bool:
    """Without VNNI, an x86 CPU's quickest int8 product does. The exact one takes twice as long on any CPU.

    Models that were stored with weights of eight bits have a probe, which multiplies by the largest of them.
    """
    [sums] = Graph(probe).run({"values": np.full((PROBE_SIZE, PROBE_SIZE), 255, np.uint8)}).values()
    return bool((sums != PROBE_SIZE * 255 * 127).any())


def thread_count() -> int:
    """OMP_NUM_THREADS, which Ray sets and torch follows too, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_on_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    threads = min(thread_count(), len(items))
    if threads <= 1:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
