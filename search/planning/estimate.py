"""What a whole search would take on this machine."""

import math
from dataclasses import dataclass
from statistics import fmean

from bertoxic.core.settings import cache_bytes
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.schema import members_of
from bertoxic.training.gpu_memory import count_networks
from search.execution.cluster.placement import BYTES_BESIDES, Placement
from search.planning.plan import Plan
from search.scheduling.costs import encoded_tokens
from search.scheduling.next_runs import max_retrainings
from search.space.space import EXAMPLES

STARTING_SECONDS = 30
# If pruning stops half the trials at a quarter of their run, and half of the rest at a half.
SHARE_AFTER_PRUNING = 0.5
# A model without an encoder.
LEAST_MODEL_BYTES = 25e6


@dataclass(frozen=True)
class SearchCost:
    device: str
    trials: int
    retrainings: int
    at_once: int
    seconds_per_trial: float
    seconds: float
    seconds_unpruned: float
    memory_bytes_per_trial: int
    disk_bytes: int


def estimate(plan: Plan) -> SearchCost:
    space, inputs, settings = plan.space.without(plan.out_of_reach), plan.data.inputs, plan.space.settings
    placement = Placement.here(space)
    costs, families = placement.costs, [each.examples for each in space.each_family.values()]
    recipes = [recipe for family in families for recipe in family]
    is_small = all(len(family) < EXAMPLES for family in families)
    trials = min(settings.budget.trials, len(recipes)) if is_small else settings.budget.trials
    # A search across families gives each about the same time, so the cheap ones get most of the trials.
    rates = [1 / fmean(costs.training(each, inputs) for each in own[:trials]) for own in families]
    typical, at_once = 1 / fmean(rates), min(trials, placement.slots())
    retrainings = max_retrainings(space, trials)
    heads = {each.model.encoder: each for each in recipes if costs.encoding(each, inputs)}.values()
    encoding = sum(costs.encoding(each, inputs) for each in heads)
    largest_member = max((member for recipe in recipes for member in members_of(recipe)), key=costs.size)

    def total(full_trials: float) -> float:
        seconds = STARTING_SECONDS + encoding / at_once + costs.finalization(inputs.splits, [largest_member])
        seconds += typical * (max(1, full_trials / at_once) + math.ceil(retrainings / at_once))
        return min(seconds, settings.budget.seconds or math.inf)

    prunable = max(0, trials - len(space.start_with)) if settings.prunes else 0
    kept = trials + retrainings if settings.keep == "all" else settings.keep + settings.confirm.finalists
    largest = max((4 * shape.parameters for shape in costs.shapes.values()), default=LEAST_MODEL_BYTES)
    # A checkpoint is four models: the weights, the best weights and Adam's two moments. A vote holds a copy
    # of each member, and the registry one of the winner.
    models = largest * count_networks(space.possible) * (kept + 4 * at_once + 2 * settings.vote + 1)
    # Two bytes for each unit of each layer that a head reads.
    widths = [costs.shapes[each.model.encoder].width * len(each.head.layers) for each in heads]
    features = sum(
        2 * width * encoded_tokens(each, inputs) for width, each in zip(widths, heads, strict=True)
    )
    return SearchCost(
        str(Device.choose(None if placement.gpus else "cpu", space.base.train.precision)),
        trials,
        retrainings,
        at_once,
        typical,
        total(trials - prunable * (1 - SHARE_AFTER_PRUNING)),
        total(trials),
        int(placement.memory or BYTES_BESIDES),
        int(models + min(cache_bytes(), features)),
    )
