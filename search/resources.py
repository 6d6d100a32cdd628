"""What one trial asks of Ray, so that trials fill the cluster without oversubscribing it."""

import uuid
from dataclasses import dataclass
from typing import Self

import ray

from bertoxic.errors import BertoxicError
from bertoxic.models.encoders import count_parameters
from search.space import Space
from search.storage import Storage

# Weights, gradients, Adam's two moments, the best weights, and late fusion's other network.
BYTES_PER_PARAMETER = 6 * 4
BYTES_BESIDES = 1.5e9


@dataclass(frozen=True)
class Placement:
    cpus: int
    gpus: float
    memory: float
    max_concurrent: int | None

    @classmethod
    def plan(cls, space: Space) -> Self:
        asked, nodes = space.settings.resources, _nodes()
        gpus = asked.gpus_per_trial
        if gpus == "auto":
            gpus = float(any(node.get("GPU") for node in nodes))
        fitting = [node for node in nodes if node.get("GPU", 0) >= gpus and node.get("CPU")]
        if not fitting:
            raise BertoxicError(f"No node can give a trial {gpus:g} GPUs. Lower resources.gpus_per_trial.")
        parameters = max(map(count_parameters, space.possible("model.encoder")))
        memory = min(
            parameters * BYTES_PER_PARAMETER + BYTES_BESIDES, max(node["memory"] for node in fitting)
        )
        cpus = asked.cpus_per_trial
        if cpus == "auto":
            # One thread a trial is the most efficient; cores that would stay idle are shared out.
            at_once = min(space.settings.budget.trials, asked.max_concurrent or 10**6)
            per_node = -(-at_once // len(fitting))
            shares = [node["CPU"] // max(1, min(per_node, node["memory"] // memory)) for node in fitting]
            cpus = 1 if gpus else max(1, int(min(shares)))
        if all(node["CPU"] < cpus for node in fitting):
            raise BertoxicError(f"No node can give a trial {cpus} CPUs. Lower resources.cpus_per_trial.")
        return cls(cpus, gpus, memory, asked.max_concurrent)

    @property
    def workers(self) -> int:
        return 1

    def check_storage(self, storage: Storage) -> None:
        """Refuse a storage that the search could not write to."""
        probe = storage / f".probe-{uuid.uuid4().hex}"
        probe.write(b"")
        probe.delete()

    def request(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus, "memory": self.memory}

    def slots(self) -> int:
        """How many trials to keep going at once, on the cluster as it is now."""
        needs = {name: amount for name, amount in self.request().items() if amount}
        fit = sum(int(min(node.get(name, 0) / amount for name, amount in needs.items())) for node in _nodes())
        return min(max(1, fit), self.max_concurrent or 10**6)


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
