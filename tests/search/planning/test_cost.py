from dataclasses import replace

import pytest

from bertoxic import Recipe
from bertoxic.models.backbones.encoders import Shape
from bertoxic.training.data_plan import DataPlan
from bertoxic.training.inputs import possible_in
from search.planning.estimate import estimate
from search.planning.plan import make_plan
from search.scheduling.costs import Costs
from tests.search.searches import write_space


@pytest.fixture
def estimate_of(tmp_path):
    return lambda keys, **overrides: estimate(make_plan(write_space(tmp_path, keys), overrides))


def test_it_counts_only_the_runs_that_the_space_has_and_keeps_to_the_time_budget(tiny_keys, estimate_of):
    keys = tiny_keys | {"model.ensemble": {"choice": ["none", "late_fusion"]}}
    cost = estimate_of(keys, **{"budget.time": "10s", "resources.max_concurrent": 1})
    assert (cost.trials, cost.retrainings, cost.at_once, cost.seconds) == (2, 6, 1, 10)


def test_pruning_saves_time_and_keeping_everything_costs_disk(tiny_keys, estimate_of):
    keys = tiny_keys | {"train.learning_rate": {"log_uniform": [1e-4, 1e-2]}}
    few, everything = estimate_of(keys), estimate_of(keys, keep="all", pruner="none")
    assert few.seconds < few.seconds_unpruned
    assert everything.seconds == everything.seconds_unpruned
    assert few.disk_bytes < everything.disk_bytes


def test_the_cost_follows_the_model_and_the_posts(tiny_keys):
    recipe = Recipe.from_keys(tiny_keys)
    inputs = DataPlan.make(recipe.data, possible_in(recipe), None, None).inputs
    costs = Costs(shapes={recipe.model.encoder: Shape(110_000_000, 85_000_000, 768, 12)})

    def seconds(keys, costs=costs):
        return costs.training(recipe.replace(keys), inputs), costs.encoding(recipe.replace(keys), inputs)

    tuned, head = seconds({}), seconds({"model.kind": "frozen", "head.layers": [12]})
    assert tuned[0] > 20 * head[0] and head[1] > tuned[1] == 0
    assert seconds({"model.kind": "frozen", "head.layers": [6]})[1] == pytest.approx(head[1] / 2)
    assert seconds({"eda.operations": ["rs", "rd"]})[0] > 1.2 * tuned[0]
    assert seconds({}, replace(costs, speedup=1000))[0] < tuned[0] / 10


def test_the_cache_counts_whichever_family_names_its_encoder_last(tiny_keys, tmp_path):
    def disk(*kinds):
        space = write_space(tmp_path, tiny_keys, kinds={kind: {} for kind in kinds})
        return estimate(make_plan(space, {"model.kind": {"choice": list(kinds)}})).disk_bytes

    assert disk("frozen", "transformer") == disk("transformer", "frozen")
