"""The machines of a Ray cluster: those that run, those that its autoscaler may start, and what they see.

Other nodes import this module to answer questions, so it stays free of torch.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

import ray
import yaml
from pydantic import BaseModel, Field, TypeAdapter
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bertoxic.core.errors import BertoxicError
from bertoxic.models.backbones.hub import LoginError, check_encoder
from search.common.internals import HEAD, autoscaler_file
from search.store.storage import Storage, StorageError

WORKER_TYPES_VARIABLE = "BERTOXIC_WORKER_TYPES"
# Kubernetes spells "no limit" as two billion.
MOST_WORKERS = 1000

Amounts = dict[str, float]
T = TypeVar("T")


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    resources: Amounts


def live_nodes() -> list[Node]:
    return [
        Node(node["NodeID"], node["NodeManagerAddress"], node["Resources"])
        for node in ray.nodes()
        if node["Alive"]
    ]


class WorkerType(BaseModel):
    """An entry of `available_node_types` in a cluster file."""

    resources: Amounts
    max_workers: int = Field(ge=0)


@dataclass(frozen=True)
class Autoscaler:
    """Has no workers on a cluster of fixed size."""

    workers: list[Amounts] = field(default_factory=list)
    """Each type of worker, as many times as it may be started."""
    limit: int = MOST_WORKERS
    """How many of them may run at once."""

    @classmethod
    def find(cls) -> Self:
        """Ray does not publish its node types, so they come from the file that its autoscaler was given."""
        if declared := os.environ.get(WORKER_TYPES_VARIABLE):
            try:
                return cls.of({"available_node_types": yaml.safe_load(declared)})
            except (ValueError, yaml.YAMLError):
                raise BertoxicError(
                    f"{WORKER_TYPES_VARIABLE} cannot be read. Write it like this: "
                    "{gpu: {resources: {CPU: 4, GPU: 1}, max_workers: 8}}"
                ) from None
        heads = [node for node in live_nodes() if HEAD in node.resources]
        files = [text for _, text in ask(heads, autoscaler_file) if text]
        return cls.of(yaml.safe_load(files[0])) if files else cls()

    @classmethod
    def of(cls, cluster_file: dict) -> Self:
        limit = min(cluster_file.get("max_workers", MOST_WORKERS), MOST_WORKERS)
        entries = TypeAdapter(dict[str, dict]).validate_python(cluster_file.get("available_node_types"))
        workers = []
        for name, entry in entries.items():
            most = 0 if name == cluster_file.get("head_node_type") else limit
            kind = WorkerType.model_validate({"max_workers": most} | entry)
            workers += [kind.resources] * min(kind.max_workers, limit)
        return cls(workers, limit)

    def capacity(self, live: Sequence[Amounts], room_on: Callable[[Amounts], int]) -> int:
        """How many processes fit on the cluster as it is, or as large as it may grow."""
        grown = sorted(map(room_on, self.workers), reverse=True)[: self.limit]
        grown += [room_on(node) for node in live if HEAD in node]
        return max(sum(map(room_on, live)), sum(grown))


def ask(
    nodes: Iterable[Node], question: Callable[..., T], *arguments: object, apart: bool = False
) -> list[tuple[Node, T]]:
    """Call a function on each node, however busy. A node that dies meanwhile gives no answer.

    With `apart`, it runs in a process that ends with it.
    """
    here, answers, asked = ray.get_runtime_context().get_node_id(), [], []
    for node in nodes:
        if node.id == here and not apart:
            answers.append((node, question(*arguments)))
        else:
            pinned = NodeAffinitySchedulingStrategy(node.id, soft=False)
            task = ray.remote(num_cpus=0, max_retries=0, max_calls=int(apart))(question)
            asked.append((node, task.options(scheduling_strategy=pinned).remote(*arguments)))
    for node, answer in asked:
        try:
            answers.append((node, ray.get(answer)))
        except RayTaskError as error:
            raise BertoxicError(
                f"The node {node.address} cannot run this project: {str(error).strip().splitlines()[-1]} "
                "Install the same version on every node."
            ) from None
        except RayError:
            continue
    return answers


def storage_problem(probe: Storage) -> str | None:
    """What keeps this node from sharing a file that the driver has written."""
    try:
        if not probe.exists():
            return "it does not see the files there."
        probe.write(b"")
    except StorageError as error:
        return str(error)
    return None


def encoder_problem(folders: list[str], names: list[str]) -> str | None:
    """Of the Hub's errors only a refusal counts: an offline node may have the revision in its cache."""
    for folder in folders:
        if not Path(folder).is_dir():
            return (
                f"It does not see the encoder's folder {folder}. "
                "Put it at that path on every node, or give a Hugging Face name."
            )
    for name in names:
        try:
            check_encoder(name)
        except BertoxicError as error:
            if isinstance(error, LoginError):
                return str(error)
    return None
