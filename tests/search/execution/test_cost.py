import torch

from bertoxic.models.hardware.devices import runs_int8
from search.execution.cost import estimate
from search.execution.inputs import read_inputs
from search.space.space import Space


def estimate_of(keys, **overrides):
    space = Space.parse({"space": keys}, overrides)
    return estimate(space, read_inputs(space, print))


def test_it_counts_only_the_runs_that_the_space_has_and_keeps_to_the_time_budget(tiny_keys):
    keys = tiny_keys | {"model.ensemble": {"choice": ["none", "late_fusion"]}}
    cost = estimate_of(keys, **{"budget.time": "10s", "resources.max_concurrent": 1})
    assert (cost.trials, cost.retrainings, cost.at_once, cost.seconds) == (2, 6, 1, 10)


def test_pruning_saves_time_and_keeping_everything_costs_disk(tiny_keys):
    keys = tiny_keys | {"train.learning_rate": {"log_uniform": [1e-4, 1e-2]}}
    few, everything = estimate_of(keys), estimate_of(keys, keep="all", pruner="none")
    assert few.seconds < few.seconds_unpruned
    assert everything.seconds == everything.seconds_unpruned
    assert few.disk_bytes < everything.disk_bytes


def test_it_names_the_precision_that_it_measured(tiny_keys, monkeypatch):
    monkeypatch.setattr("bertoxic.models.hardware.devices.cpu_has_bf16", lambda: False)
    monkeypatch.setattr("bertoxic.training.precision.MIN_INT8_WIDTH", 8)
    keys = tiny_keys | {"model.kind": "frozen", "train.precision": "auto"}
    expected = "cpu, int8" if runs_int8(torch.device("cpu")) else "cpu, fp32"
    assert estimate_of(keys, **{"resources.gpus_per_trial": 0}).device == expected
