"""The arithmetic of placement, on described clusters. test_autoscaling.py holds it against real ones."""

from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bertoxic.core.errors import BertoxicError
from search.execution import placement as planning
from search.execution.nodes import HEAD, Autoscaler, Node
from search.execution.placement import Placement
from search.space.space import Space
from search.store.storage import Storage

SMALL, MEDIUM, BASE = 4e6, 29e6, 110e6
IDLE_HEAD = {HEAD: 1, "memory": 16e9}
LAUNCHER = Autoscaler.of(yaml.safe_load((Path(__file__).parents[3] / "ray_cluster.yaml").read_text()))


def machine(cpus, gpus=0, memory=64e9):
    return {"CPU": cpus, "GPU": gpus, "memory": memory}


@pytest.fixture
def plan(monkeypatch):
    def plan(nodes, parameters=BASE, autoscaler=None, trials=24, **asked):
        monkeypatch.setattr(planning, "live_nodes", lambda: [Node("", "", node) for node in nodes])
        monkeypatch.setattr(planning, "count_parameters", lambda name: parameters)
        monkeypatch.setattr(planning, "ask", lambda *question: [])
        monkeypatch.setattr(Autoscaler, "find", lambda: autoscaler or Autoscaler())
        return Placement.plan(Space.parse({"budget": {"trials": trials}, "resources": asked, "space": {}}))

    return plan


@pytest.mark.parametrize(
    ("node", "parameters", "trials", "gpus", "slots"),
    [
        (machine(8), SMALL, 24, 0, 8),
        (machine(8, 1), BASE, 24, 1, 1),
        (machine(8, 1), MEDIUM, 24, 0.5, 2),
        (machine(8, 1), SMALL, 24, 0.25, 4),
        (machine(2, 1), SMALL, 24, 0.5, 2),
        (machine(32, 4), SMALL, 4, 1, 4),
    ],
)
def test_auto_shares_a_card_only_where_that_helps(plan, node, parameters, trials, gpus, slots):
    placement = plan([node], parameters, trials=trials)
    assert (placement.gpus, placement.slots()) == (gpus, slots)


def test_few_trials_share_out_the_idle_cores(plan):
    assert plan([machine(16)], trials=4).cpus == 4


def test_a_share_is_never_pieced_together_from_two_cards(plan):
    assert plan([machine(16, 2)], gpus_per_trial=0.4).slots() == 4


def test_the_launchers_cluster_is_planned_for_before_its_workers_start(plan):
    placement = plan([IDLE_HEAD], autoscaler=LAUNCHER)
    assert (placement.request(), placement.slots()) == ({"CPU": 1, "GPU": 1}, 8)
    assert plan([IDLE_HEAD, machine(4, 1)], autoscaler=LAUNCHER).slots() == 8
    assert plan([IDLE_HEAD], autoscaler=LAUNCHER, max_concurrent=3).slots() == 3


def test_a_data_parallel_trial_spans_nodes_and_reserves_nothing_twice(plan):
    placement = plan([IDLE_HEAD, *[machine(4, 1)] * 5], gpus_per_trial=2, cpus_per_trial=6)
    assert (placement.workers.count, placement.slots()) == (2, 2)
    assert placement.workers.each.items() >= {"CPU": 3, "GPU": 1}.items()
    assert set(placement.request()) == {HEAD}


@pytest.mark.parametrize(
    ("nodes", "asked", "cause"),
    [
        ([IDLE_HEAD], {}, "Start a worker"),
        ([machine(8)], {"gpus_per_trial": 0.5}, "has none"),
        ([machine(8, 2)], {"gpus_per_trial": 4}, "room for 2 at most"),
        ([machine(1, 2)], {"gpus_per_trial": 2}, "room for 1 at most"),
        ([machine(8), machine(2, 1)], {"cpus_per_trial": 4}, "cpus_per_trial"),
    ],
)
def test_a_demand_that_can_never_be_met_is_refused(plan, nodes, asked, cause):
    with pytest.raises(BertoxicError, match=cause):
        plan(nodes, **asked)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.builds(machine, st.integers(1, 64), st.integers(0, 8), st.floats(1e9, 1e12)), min_size=1),
    st.sampled_from([SMALL, MEDIUM, BASE]),
    st.integers(1, 100),
)
def test_auto_runs_anywhere_and_never_oversubscribes(plan, nodes, parameters, trials):
    placement = plan(nodes, parameters, trials=trials)
    assert bool(placement.gpus) == any(node["GPU"] for node in nodes)
    for name, amount in placement.request().items():
        assert placement.slots() * amount <= sum(node[name] for node in nodes)


def test_the_home_folder_serves_one_machine_only(plan, home, tmp_path):
    plan([machine(2)]).check_storage(Storage.root())
    for cluster in ({"nodes": [machine(2), machine(2)]}, {"nodes": [IDLE_HEAD], "autoscaler": LAUNCHER}):
        plan(**cluster).check_storage(Storage.root(str(tmp_path / "shared")))
        with pytest.raises(BertoxicError, match="needs shared storage"):
            plan(**cluster).check_storage(Storage.root() / "resumed")


def test_worker_types_can_be_declared(monkeypatch):
    monkeypatch.setenv("BERTOXIC_WORKER_TYPES", "{gpu: {resources: {CPU: 4, GPU: 1}, max_workers: 2}}")
    assert Autoscaler.find().workers == [{"CPU": 4, "GPU": 1}] * 2
    for mistake in ("8", "{gpu: {CPU: 4}}", "{gpu: ["):
        monkeypatch.setenv("BERTOXIC_WORKER_TYPES", mistake)
        with pytest.raises(BertoxicError, match="Write it like this"):
            Autoscaler.find()
