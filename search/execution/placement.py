"""What one trial asks of Ray, so that trials fill the cluster without oversubscribing it."""

import math
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.models.encoders import count_parameters
from search.common.internals import HEAD
from search.execution.nodes import (
    Amounts,
    Autoscaler,
    ask,
    live_nodes,
    missing_folders,
    storage_problem,
)
from search.space.space import Space
from search.store.storage import Storage

# Weights, gradients, Adam's two moments, the best weights, late fusion's other network, and activations.
BYTES_PER_PARAMETER = 7 * 4
BYTES_BESIDES = 1.5e9
# How many trials may share a card, and up to how many parameters. Ray knows no card's memory, so these
# are meant for 16 GB.
CARD_SHARING = {4: 15e6, 2: 45e6}


@dataclass(frozen=True)
class Workers:
    """The processes of one trial. More than one train data-parallel."""

    count: int
    each: Amounts


@dataclass(frozen=True)
class Placement:
    """`cpus`, `gpus` and `memory` are those of one of a trial's `processes`."""

    cpus: int
    gpus: float
    memory: float
    max_concurrent: int | None
    processes: int = 1
    autoscaler: Autoscaler = field(default_factory=Autoscaler)
    spans_nodes: bool = False

    @classmethod
    def plan(cls, space: Space) -> Self:
        """Refuses what the cluster could never run, even at its largest."""
        asked, encoders = space.settings.resources, space.possible("model.encoder")
        autoscaler, live = Autoscaler.find(), [node.resources for node in live_nodes()]
        usable = [node for node in live + autoscaler.workers if node.get("CPU")]
        if not usable:
            raise BertoxicError("No node of this cluster offers a CPU to trials. Start a worker node.")
        at_once = min(space.settings.budget.trials, asked.max_concurrent or 10**6)
        parameters = max(map(count_parameters, encoders), default=0)

        gpus = asked.gpus_per_trial
        if gpus == "auto":
            cards = sum(node.get("GPU", 0) for node in live if node.get("CPU"))
            cpus_each = 1 if asked.cpus_per_trial == "auto" else asked.cpus_per_trial
            gpus = _share_of_a_card(parameters, at_once / max(1, cards), cpus_each, usable)
        processes, gpus = max(1, int(gpus)), min(gpus, 1)
        fitting = [node for node in usable if node.get("GPU", 0) >= gpus]
        if not fitting:
            raise BertoxicError(
                "A trial asks for a GPU, and this cluster has none. Set resources.gpus_per_trial to auto."
            )

        # The autoscaler would never start a type of worker for memory that the type does not declare.
        sizes = [node.get("memory", 0) for node in fitting]
        memory = min(parameters * BYTES_PER_PARAMETER + BYTES_BESIDES, max(sizes)) if all(sizes) else 0
        if asked.cpus_per_trial == "auto":
            cpus = 1 if gpus else _share_of_cores(at_once, memory, fitting)
        else:
            cpus = math.ceil(asked.cpus_per_trial / processes)
        if all(node["CPU"] < cpus for node in fitting):
            raise BertoxicError(f"No node can give a trial {cpus} CPUs. Lower resources.cpus_per_trial.")

        placement = cls(
            cpus,
            gpus,
            int(memory),
            asked.max_concurrent,
            processes,
            autoscaler,
            len(usable) > 1 or bool(autoscaler.workers),
        )
        if (room := placement._room()) < processes:
            raise BertoxicError(
                f"A trial asks for {processes * gpus:g} GPUs, each with {cpus} CPU and "
                f"{memory / 1e9:.1f} GB of memory, and this cluster has room for {room} at most. "
                "Lower resources.gpus_per_trial."
            )
        placement._check_folders([encoder for encoder in encoders if Path(encoder).is_dir()])
        return placement

    @property
    def workers(self) -> Workers:
        needs = {"CPU": self.cpus, "GPU": self.gpus, "memory": self.memory}
        return Workers(self.processes, {name: amount for name, amount in needs.items() if amount})

    def request(self) -> Amounts:
        """What Tune reserves. Ray Train reserves its own workers; their trial waits for them on the head."""
        return self.workers.each if self.processes == 1 else {HEAD: 0.001}

    def slots(self) -> int:
        """How many trials to keep going at once. Those that have to wait make the autoscaler add nodes."""
        return min(max(1, self._room() // self.processes), self.max_concurrent or 10**6)

    def check_storage(self, storage: Storage) -> None:
        """Refuse a storage that the driver or a worker could not use."""
        advice = "Give --storage a folder that every node mounts at the same path, or an s3:// address."
        nodes = live_nodes()
        if (len(nodes) > 1 or self.autoscaler.workers) and Path(storage.uri).is_relative_to(
            home() / "searches"
        ):
            raise BertoxicError(
                f"A search on several nodes needs shared storage, and {storage.uri} is this machine's own. "
                + advice
            )
        probe = storage / f".probe-{uuid.uuid4().hex}"
        probe.write(b"")
        try:
            answers = ask([node for node in nodes if self._room_on(node.resources)], storage_problem, probe)
        finally:
            probe.delete()
        for node, problem in answers:
            if problem:
                raise BertoxicError(f"The node {node.address} cannot use {storage.uri}: {problem} {advice}")

    def _check_folders(self, encoders: list[str]) -> None:
        trainers = [node for node in live_nodes() if encoders and self._room_on(node.resources)]
        for node, missing in ask(trainers, missing_folders, encoders):
            if missing:
                raise BertoxicError(
                    f"The node {node.address} does not see the encoder's folder {missing[0]}. "
                    "Put it at that path on every node, or give a Hugging Face name."
                )

    def _room(self) -> int:
        """How many processes fit on the cluster as it is, or as large as it may grow."""
        nodes = [node.resources for node in live_nodes()]
        grown = sorted(map(self._room_on, self.autoscaler.workers), reverse=True)[: self.autoscaler.limit]
        grown += [self._room_on(node) for node in nodes if HEAD in node]
        return max(sum(map(self._room_on, nodes)), sum(grown))

    def _room_on(self, node: Amounts) -> int:
        # Shares of a card cannot be pieced together from what is left of several.
        fits = [int(node.get("GPU", 0)) * int(1 / self.gpus + 1e-9)] if self.gpus else []
        fits += [int(node.get("memory", 0) // self.memory)] if self.memory else []
        return min([int(node.get("CPU", 0) // self.cpus), *fits])


def _share_of_a_card(parameters: int, trials_per_card: float, cpus: int, nodes: list[Amounts]) -> float:
    """0 without cards. Trials share one only if they would otherwise wait, and have the CPUs to feed it."""
    cpus_per_card = [node["CPU"] / node["GPU"] for node in nodes if node.get("GPU")]
    if not cpus_per_card:
        return 0
    wanted = min(math.ceil(trials_per_card), max(cpus_per_card) / cpus)
    return 1 / max([1, *(n for n, most in CARD_SHARING.items() if parameters <= most and n <= wanted)])


def _share_of_cores(at_once: int, memory: float, nodes: list[Amounts]) -> int:
    """One thread a trial is the most efficient; cores that would stay idle are shared out."""
    per_node = math.ceil(at_once / len(nodes))
    trials = [min(per_node, node["memory"] // memory) if memory else per_node for node in nodes]
    return max(1, int(min(node["CPU"] // max(1, count) for node, count in zip(nodes, trials, strict=True))))
