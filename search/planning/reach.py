"""Which families a time budget leaves no room for on this machine, and what the others will download."""

import ray
from rich.filesize import decimal

from bertoxic.models.backbones.hub import download_bytes
from bertoxic.models.hardware.gpus import sees_gpu
from bertoxic.training.inputs import Inputs
from search.execution.cluster.placement import Placement
from search.scheduling.families import shortened
from search.space.space import Space


def out_of_reach(space: Space, inputs: Inputs, on_cluster: bool) -> dict[str, float]:
    """For each such family, the seconds that its quickest trial needs. A GPU or a cluster may reach all."""
    budget = space.settings.budget.seconds
    if not space.families or not budget or on_cluster or ray.is_initialized():
        return {}
    if space.settings.resources.gpus_per_trial != 0 and sees_gpu():
        return {}
    costs = Placement.here(space).costs
    _, *later = space.families.items()  # The first holds the baseline, and always runs.
    needed = {
        name: min(
            costs.trial(next(shortened(space, name, each), each), inputs)
            + costs.finalization(inputs.splits, [each])
            for each in family.examples
        )
        for name, family in later
    }
    return {name: seconds for name, seconds in needed.items() if seconds > budget}


def download_notices(space: Space) -> list[str]:
    sizes = [f"{name} ({decimal(size)})" for name in space.encoders if (size := download_bytes(name))]
    return [f"Trials will download, when they first need it: {', '.join(sizes)}."] if sizes else []
