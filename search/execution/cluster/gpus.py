"""The GPUs of a cluster as torch finds them. Ray also counts those that torch cannot use."""

import math
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import torch

from bertoxic.models.hardware.devices import cuda_problem, is_out_of_memory
from search.execution.cluster.nodes import Amounts, Node, ask

# Among a node's resources: the memory of one GPU. A type of worker that is not running can declare it.
GPU_GB = "GPU_GB"
# What a 16 GB GPU has free.
ASSUMED_GPU_GB = 15
# What Ray offers trials on a cloud's usual GPU machine, for a type of worker that does not declare it.
ASSUMED_MEMORY_PER_CPU = 2.8e9
NODE_LABEL = "ray.io/node-id"


@dataclass(frozen=True)
class NodeGpus:
    names: tuple[str, ...] = ()
    free_gb: float = 0
    """On the fullest of them. With none, each trial gets a GPU to itself."""
    problem: str | None = None


def inspect_gpus() -> NodeGpus:
    """Those of this machine. Ray may give a trial any of them, so all must work."""
    count = torch.cuda.device_count()
    for gpu in range(max(1, count)):
        if problem := cuda_problem(gpu):
            return NodeGpus(problem=problem if count < 2 else f"on GPU {gpu}, {problem}")
    names = tuple(torch.cuda.get_device_name(gpu) for gpu in range(count))
    if _takes_one_process():
        return NodeGpus(names)
    try:
        return NodeGpus(names, min(torch.cuda.mem_get_info(gpu)[0] for gpu in range(count)) / 1e9)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        return NodeGpus(names)


def _takes_one_process() -> bool:
    """Whether a GPU is in NVIDIA's exclusive mode, which torch does not tell."""
    command = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    with suppress(OSError, subprocess.SubprocessError):
        return "Exclusive" in subprocess.run(command, capture_output=True, text=True, timeout=30).stdout
    return False


@dataclass(frozen=True)
class ClusterGpus:
    nodes: dict[str, NodeGpus] = field(default_factory=dict)
    """By id, for the running nodes on which Ray counts a GPU."""
    addresses: dict[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, live: Sequence[Node]) -> Self:
        claiming = [node for node in live if node.resources.get("GPU") and node.resources.get("CPU")]
        # Apart, as a process that has opened every GPU could no longer be confined to one.
        answers = {node.id: found for node, found in ask(claiming, inspect_gpus, apart=True)}
        silent = NodeGpus(problem="the process that tried it died")
        addresses = {node.id: node.address for node in live} if len(live) > 1 else {}
        return cls({node.id: answers.get(node.id, silent) for node in claiming}, addresses)

    def __str__(self) -> str:
        names = sorted({name for found in self.nodes.values() for name in found.names})
        return " and ".join(names) or "the GPUs of workers that are yet to start"

    def resources_of(self, node: Node) -> Amounts:
        found = self.nodes.get(node.id)
        if found is None:
            return node.resources
        return node.resources | ({"GPU": 0} if found.problem else {GPU_GB: found.free_gb})

    def labels(self) -> dict[str, str]:
        """Keeps work off the nodes whose GPUs are of no use."""
        shunned = [node for node, found in self.nodes.items() if found.problem]
        return {NODE_LABEL: f"!in({','.join(shunned)})"} if shunned else {}

    def complaints(self) -> list[str]:
        places: dict[str, list[str]] = {}
        for node, found in self.nodes.items():
            if found.problem:
                places.setdefault(found.problem, []).append(self.addresses.get(node, "this machine"))
        return [
            f"The GPU of {', '.join(where)} goes unused: {problem} (see docs/how-to/install.md)."
            for problem, where in places.items()
        ]


def trials_per_gpu(nodes: Sequence[Amounts], wanted: float, each: Amounts, gpu_bytes: float) -> int:
    """As many as fit the smallest GPU, if that many are `wanted` and a node can feed them. 0 without GPUs.

    `each` is what a trial needs of its node besides.
    """
    with_gpus = [
        {GPU_GB: ASSUMED_GPU_GB, "memory": ASSUMED_MEMORY_PER_CPU * node["CPU"]} | node
        for node in nodes
        if node.get("GPU")
    ]
    if not with_gpus:
        return 0
    fit = min(node[GPU_GB] for node in with_gpus) * 1e9 // gpu_bytes
    fed = max(min(node[name] // amount for name, amount in each.items()) // node["GPU"] for node in with_gpus)
    return int(max(1, min(fit, fed, math.ceil(wanted))))
