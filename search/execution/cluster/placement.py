"""What one trial asks of Ray, so that trials fill the cluster without oversubscribing it."""

import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import psutil

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.models.backbones.encoders import shape_of_encoder
from bertoxic.models.hardware.gpus import sees_gpu
from bertoxic.recipe.variants import variant
from bertoxic.runtime.graphs import thread_count
from bertoxic.training.gpu_memory import gpu_bytes
from bertoxic.training.inputs import Inputs
from search.common.durations import duration
from search.execution.cluster.gpus import ClusterGpus, NodeGpus, inspect_gpus, trials_per_gpu
from search.execution.cluster.nodes import (
    Amounts,
    Autoscaler,
    Node,
    ask,
    encoder_problem,
    live_nodes,
    storage_problem,
)
from search.execution.task import Pool, Workers
from search.scheduling.costs import BF16_EXPONENT, GPU_FLOPS, Costs, core_flops
from search.space.space import Space
from search.store.search import Search
from search.store.storage import Storage

# Weights, gradients, Adam's two moments, the best weights, late fusion's other network, and activations.
# A frozen embedding has no gradient or moments, and most of a multilingual encoder is embeddings.
BYTES_PER_PARAMETER, BYTES_PER_FROZEN_EMBEDDING = 7 * 4, 4 * 4
BYTES_BESIDES = 1.5e9
# Ray counts resources in these parts of one.
PARTS = 10_000
# Processes on one GPU take turns. It takes this many fine-tunings for one to have work while others prepare.
FINE_TUNINGS_PER_GPU = 3
# An estimate of less is mostly start-up, and too rough to refuse a search by.
LEAST_REFUSED_SECONDS = 60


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
    found_gpus: ClusterGpus = field(default_factory=ClusterGpus)
    costs: Costs = field(default_factory=Costs)
    nodes: Callable[[], list[Node]] = field(default=lambda: live_nodes(), compare=False)
    has_cpu_trials: bool = False
    """Some of its trials have no use for a GPU."""
    spreads: bool = False
    """Each GPU gets a trial before any gets a second."""
    families: tuple[str, ...] = ()
    """Those of the space that it was made for."""

    @classmethod
    def plan(cls, space: Space) -> Self:
        """Refuses what the cluster could never run, even at its largest."""
        found_gpus = ClusterGpus.find(live_nodes()) if _wants_gpus(space) else ClusterGpus()
        placement = cls._on(space, live_nodes, Autoscaler.find(), found_gpus)
        folders = [name for name in space.encoders if Path(name).is_dir()]
        placement.check_encoders(folders, [name for name in space.encoders if name not in folders])
        return placement

    @classmethod
    def here(cls, space: Space) -> Self:
        """On this machine alone, without Ray."""
        cores, memory = psutil.cpu_count() or 1, psutil.virtual_memory().available
        found = inspect_gpus() if _wants_gpus(space) and sees_gpu() else NodeGpus()
        node = Node("here", "this machine", {"CPU": cores, "GPU": len(found.names), "memory": memory})
        return cls._on(space, lambda: [node], Autoscaler(), ClusterGpus({node.id: found}))

    @classmethod
    def _on(
        cls, space: Space, nodes: Callable[[], list[Node]], autoscaler: Autoscaler, found_gpus: ClusterGpus
    ) -> Self:
        asked, encoders = space.settings.resources, space.encoders
        live = list(map(found_gpus.resources_of, nodes()))
        usable = [node for node in live + autoscaler.workers if node.get("CPU")]
        if not usable:
            raise BertoxicError("No node of this cluster offers a CPU to trials. Start a worker node.")
        at_once = min(space.settings.budget.trials, asked.max_concurrent or 10**6)
        shapes = [shape_of_encoder(encoder) for encoder in encoders]
        is_frozen = all(space.possible("train.freeze_embeddings"))
        embedding = BYTES_PER_FROZEN_EMBEDDING if is_frozen else BYTES_PER_PARAMETER
        needs = (one.size * BYTES_PER_PARAMETER + (one.parameters - one.size) * embedding for one in shapes)
        memory = max(needs, default=0) + BYTES_BESIDES

        gpus = asked.gpus_per_trial if _wants_gpus(space) else 0
        running = sum(node.get("GPU", 0) for node in live if node.get("CPU"))
        # With an autoscaler, full GPUs are better, as they leave nodes idle that it can stop.
        spreads = gpus == "auto" and running > 1 and not autoscaler.workers
        if gpus == "auto":
            wanted = at_once / max(1, running)
            if any(variant(kind).fine_tunes for kind in space.possible("model.kind")):
                wanted = min(wanted, FINE_TUNINGS_PER_GPU)
            each = {"CPU": 1 if asked.cpus_per_trial == "auto" else asked.cpus_per_trial, "memory": memory}
            sharing = trials_per_gpu(
                usable, wanted, each, gpu_bytes(shapes, space.possible, space.settings.vote)
            )
            gpus = sharing and PARTS // sharing / PARTS
        processes, gpus = max(1, int(gpus)), min(gpus, 1)
        fitting = [node for node in usable if node.get("GPU", 0) >= gpus]
        if not fitting:
            advice = [*found_gpus.complaints(), "Set resources.gpus_per_trial to auto."]
            raise BertoxicError(f"A trial asks for a GPU, and this cluster has none. {' '.join(advice)}")

        # The autoscaler would never start a type of worker for memory that the type does not declare.
        sizes = [node.get("memory", 0) for node in fitting]
        memory = min(memory, max(sizes)) if all(sizes) else 0
        if asked.cpus_per_trial == "auto":
            cpus = 1 if gpus else _share_of_cores(at_once, memory, fitting)
        else:
            cpus = math.ceil(asked.cpus_per_trial / processes)
        if all(node["CPU"] < cpus for node in fitting):
            raise BertoxicError(f"No node can give a trial {cpus} CPUs. Lower resources.cpus_per_trial.")

        spans_nodes = len(usable) > 1 or bool(autoscaler.workers)
        flops = core_flops()
        speedup = GPU_FLOPS / flops if gpus else cpus * (core_flops("auto") / flops) ** BF16_EXPONENT
        costs = Costs(flops, dict(zip(encoders, shapes, strict=True)), speedup, thread_count())
        placement = cls(
            cpus,
            gpus,
            int(memory),
            asked.max_concurrent,
            processes,
            autoscaler,
            spans_nodes,
            found_gpus,
            costs,
            nodes,
            not all(variant(kind).uses_gpu for kind in space.possible("model.kind")),
            spreads,
            tuple(space.families),
        )
        if (room := placement._room()) < processes:
            raise BertoxicError(
                f"A trial asks for {processes * gpus:g} GPUs, each with {cpus} CPU and "
                f"{memory / 1e9:.1f} GB of memory, and this cluster has room for {room} at most. "
                "Lower resources.gpus_per_trial."
            )
        return placement

    def pools(self) -> list[Pool]:
        """A run goes to the first of its kind, with a GPU or without, that has room."""
        slots, nodes = self.slots(), self._live()
        pools = [Pool(self._workers(self.gpus, self.memory), slots)]
        if self.spreads and 0 < self.gpus < 1:
            # Ray fills one GPU before it begins the next. But no two trials that ask for over half share one.
            firsts = min(slots, sum(min(int(node.get("GPU", 0)), self._room_on(node)) for node in nodes))
            first, rest = PARTS // 2 + 1, (PARTS // 2 - 1) // (self._per_gpu - 1)
            pools = [
                Pool(self._workers(first / PARTS, self.memory), firsts),
                Pool(self._workers(rest / PARTS, self.memory), slots - firsts),
            ]
        if self.gpus and self.has_cpu_trials and self.processes == 1:
            pools.append(
                Pool(self._workers(0, self.memory and BYTES_BESIDES), sum(map(self._spare_on, nodes)))
            )
        return [pool for pool in pools if pool.size]

    def has_node(self) -> bool:
        """Whether the nodes that run now can take a trial."""
        return sum(map(self._room_on, self._live())) >= self.processes

    def _workers(self, gpus: float, memory: float) -> Workers:
        each = {
            name: amount
            for name, amount in {"CPU": self.cpus, "GPU": gpus, "memory": memory}.items()
            if amount
        }
        return Workers(self.processes, each, self.found_gpus.labels() if gpus else {}, gpus and self.gpus)

    @property
    def _per_gpu(self) -> int:
        return int(1 / self.gpus + 1e-9)

    def recheck_gpus(self, node_id: str) -> bool:
        """Whether a new process finds that node's GPUs unusable too. Later trials then keep off it."""
        found = ClusterGpus.find([node for node in self.nodes() if node.id == node_id]).nodes.get(node_id)
        if not found or not found.problem:
            return False
        self.found_gpus.nodes[node_id] = found
        if self.gpus and self._room() < self.processes:
            raise BertoxicError(f"No usable GPU is left. {' '.join(self.found_gpus.complaints())}")
        return True

    def notices(self, search: Search) -> list[str]:
        """Which devices the trials get, and what a user might have expected otherwise."""
        if not self.gpus:
            where = "the CPU"
        elif self.processes > 1:
            where = f"{self.found_gpus}, each on {self.processes} GPUs"
        else:
            where = f"{self.found_gpus}, {self._per_gpu} to a GPU"
        lines = [*self.found_gpus.complaints(), f"Trials train on {where}, up to {self.slots()} at once."]
        if self.gpus and not (last := self.pools()[-1]).has_gpu:
            lines[-1] += f" Up to {last.size} more, which need no GPU, train on the spare cores."
        space, inputs = search.space, search.inputs
        seconds = self.costs.finalization(inputs.splits, [space.first_recipe])
        seconds += 0 if search.runs else self.costs.trial(space.first_recipe, inputs)
        if seconds > (space.settings.budget.seconds or math.inf):
            lines.append(
                f"The first trial and the registration of the winner may take {duration(seconds)} "
                "here, so the search may outlast its time budget."
            )
        return lines

    def check_budget(self, space: Space, inputs: Inputs) -> None:
        """The first trial always finishes, so a time budget that it would far outlast is refused."""
        budget, seconds = space.settings.budget, self.costs.trial(space.first_recipe, inputs)
        if budget.seconds and seconds > max(LEAST_REFUSED_SECONDS, 2 * budget.seconds):
            raise BertoxicError(
                f"A time budget of {budget.time} is too short: the first trial alone would take about "
                f"{duration(seconds)} here. Give more time, fewer posts, or a cheaper model.kind."
            )

    def slots(self) -> int:
        """How many trials to keep going at once. Those that have to wait make the autoscaler add nodes."""
        return min(max(1, self._room() // self.processes), self.max_concurrent or 10**6)

    def check_storage(self, storage: Storage) -> None:
        """Refuse a storage that the driver or a worker could not use."""
        advice = "Give --storage a folder that every node mounts at the same path, or an s3:// address."
        if (len(live_nodes()) > 1 or self.autoscaler.workers) and Path(storage.uri).is_relative_to(
            home() / "searches"
        ):
            raise BertoxicError(
                f"A search on several nodes needs shared storage, and {storage.uri} is this machine's own. "
                + advice
            )
        probe = storage / f".probe-{uuid.uuid4().hex}"
        probe.write(b"")
        try:
            answers = ask(self._trainers(), storage_problem, probe)
        finally:
            probe.delete()
        for node, problem in answers:
            if problem:
                raise BertoxicError(f"The node {node.address} cannot use {storage.uri}: {problem} {advice}")

    def check_encoders(self, folders: list[str], names: list[str]) -> None:
        for node, problem in ask(
            self._trainers() if folders or names else [], encoder_problem, folders, names
        ):
            if problem:
                raise BertoxicError(f"On the node {node.address}: {problem}")

    def _trainers(self) -> list[Node]:
        return [node for node in live_nodes() if self._room_on(self.found_gpus.resources_of(node))]

    def _room(self) -> int:
        return self.autoscaler.capacity(self._live(), self._room_on)

    def _live(self) -> list[Amounts]:
        return list(map(self.found_gpus.resources_of, self.nodes()))

    def _room_on(self, node: Amounts) -> int:
        # Shares of a GPU cannot be pieced together from what is left of several.
        fits = [int(node.get("GPU", 0)) * self._per_gpu] if self.gpus else []
        fits += [int(node.get("memory", 0) // self.memory)] if self.memory else []
        return min([int(node.get("CPU", 0) // self.cpus), *fits])

    def _spare_on(self, node: Amounts) -> int:
        """How many trials without a GPU fit beside those that have one."""
        taken = self._room_on(node)
        fits = [(node.get("memory", 0) - taken * self.memory) // BYTES_BESIDES] if self.memory else []
        return int(min([node.get("CPU", 0) // self.cpus - taken, *fits]))


def _wants_gpus(space: Space) -> bool:
    uses_gpu = any(variant(kind).uses_gpu for kind in space.possible("model.kind"))
    return uses_gpu and space.settings.resources.gpus_per_trial != 0


def _share_of_cores(at_once: int, memory: float, nodes: list[Amounts]) -> int:
    """One thread a trial is the most efficient; cores that would stay idle are shared out."""
    per_node = math.ceil(at_once / len(nodes))
    trials = [min(per_node, node["memory"] // memory) if memory else per_node for node in nodes]
    return max(1, int(min(node["CPU"] // max(1, count) for node, count in zip(nodes, trials, strict=True))))
