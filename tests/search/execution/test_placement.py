"""The arithmetic of placement, on described clusters. test_autoscaling.py holds it against real ones."""

import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bertoxic.core.errors import BertoxicError
from bertoxic.models.backbones.encoders import Shape
from search.execution.cluster import gpus as cluster_gpus
from search.execution.cluster import placement as planning
from search.execution.cluster.gpus import NodeGpus
from search.execution.cluster.nodes import HEAD, Autoscaler, Node
from search.execution.cluster.placement import Placement
from search.execution.tune.trainable import with_current_deadline
from search.space.space import Space
from search.store.lease import Lease
from search.store.storage import Storage
from tests.search.searches import Desk, dispatcher_of, stored_search

SMALL, BASE, LARGE = Shape(23e6, 11e6, 384, 6), Shape(110e6, 85e6, 768, 12), Shape(355e6, 303e6, 1024, 24)
HEADS = {"model.kind": "frozen"}
MIXED = {"model.kind": {"choice": ["ngram", "transformer"]}}
OLD_DRIVER = NodeGpus(problem="its driver is too old")
IDLE_HEAD = {HEAD: 1, "memory": 16e9}
LAUNCHER = Autoscaler.of(yaml.safe_load((Path(__file__).parents[3] / "ray_cluster.yaml").read_text()))


def machine(cpus, gpus=0, memory=128e9, gpu=15):
    """`gpu` is what torch finds there: gigabytes, or a problem."""
    found = gpu if isinstance(gpu, NodeGpus) else NodeGpus(("Card",) * gpus, gpu)
    return {"CPU": cpus, "GPU": gpus, "memory": memory, "found": found}


@pytest.fixture
def plan(monkeypatch):
    def plan(nodes, shape=BASE, autoscaler=None, trials=24, keys=None, **asked):
        def live():
            return [Node(f"id{number}", f"node{number}", node) for number, node in enumerate(nodes)]

        monkeypatch.setattr(planning, "live_nodes", live)
        monkeypatch.setattr(planning, "shape_of_encoder", lambda name: shape)
        monkeypatch.setattr(planning, "core_flops", lambda *_: 50e9)
        monkeypatch.setattr(
            cluster_gpus, "ask", lambda nodes, _, apart: [(n, n.resources["found"]) for n in nodes]
        )
        monkeypatch.setattr(planning, "ask", lambda *question: [])
        monkeypatch.setattr(Autoscaler, "find", lambda: autoscaler or Autoscaler())
        content = {"budget": {"trials": trials}, "resources": asked, "space": keys or {}}
        return Placement.plan(Space.load(content))

    return plan


@pytest.mark.parametrize(
    ("node", "shape", "keys", "trials", "to_a_gpu"),
    [
        # More fine-tunings would only take turns.
        (machine(32, 1, gpu=84), BASE, {}, 48, 3),
        (machine(32, 1, gpu=84), LARGE, {}, 48, 3),
        (machine(32, 1, gpu=20), BASE, {"train.batch_size": {"choice": [16, 64]}}, 48, 2),
        (machine(32, 1, gpu=20), BASE, {"train.batch_size": "8192 tokens"}, 48, 2),
        (machine(32, 1, gpu=16), BASE, {"model.ensemble": "vote"}, 48, 2),
        (machine(64, 1, 512e9, gpu=84), SMALL, HEADS, 48, 30),
        (machine(8, 1), BASE, {}, 24, 3),
        (machine(8, 1), SMALL, HEADS, 24, 5),
        (machine(8, 1, gpu=4), LARGE, {}, 24, 1),
        # Too few cores, too little memory beside the gpu, and too few trials to need more.
        (machine(2, 1, gpu=84), SMALL, {}, 24, 2),
        (machine(32, 1, 16e9, gpu=84), BASE, {}, 24, 3),
        (machine(32, 4, gpu=84), SMALL, {}, 4, 1),
    ],
)
def test_auto_puts_as_many_trials_on_a_gpu_as_fit_and_keep_it_busy(plan, node, shape, keys, trials, to_a_gpu):
    placement = plan([node], shape, trials=trials, keys=keys)
    assert placement.slots() == to_a_gpu * node["GPU"]
    assert placement.gpus == pytest.approx(1 / to_a_gpu, abs=1e-4)
    assert placement.gpus * to_a_gpu <= 1


@pytest.mark.parametrize(
    ("keys", "at_once"),
    [
        ({"train.freeze_embeddings": True}, 2),
        (HEADS, 2),
        ({"train.freeze_embeddings": {"choice": [True, False]}}, 1),
        ({}, 1),
    ],
)
def test_embeddings_that_no_trial_trains_leave_room_for_more_trials(plan, keys, at_once):
    xlm_roberta = Shape(278e6, 86e6, 768, 12)
    assert plan([machine(2, memory=16e9)], xlm_roberta, keys=keys).slots() == at_once


def test_the_smallest_gpu_decides_the_share(plan):
    assert plan([machine(32, 1, gpu=84), machine(32, 1)]).slots() == 2 * 3


def test_a_gpu_that_torch_cannot_use_leaves_the_trials_to_the_cpu_and_is_named(plan, tmp_path):
    placement = plan([machine(8, 1, gpu=OLD_DRIVER)])
    assert set(placement.pools()[0].workers.request().required_resources) == {"CPU", "memory"}
    assert placement.notices(stored_search(tmp_path)) == [
        "The GPU of this machine goes unused: its driver is too old (see docs/how-to/install.md).",
        "Trials train on the CPU, up to 8 at once.",
    ]


def test_trials_keep_off_the_one_node_whose_gpu_torch_cannot_use(plan, tmp_path):
    placement = plan([machine(8, 1), machine(8, 1, gpu=OLD_DRIVER)])
    assert placement.pools()[0].workers.labels == {"ray.io/node-id": "!in(id1)"}
    complaint, devices = placement.notices(stored_search(tmp_path))
    assert complaint.startswith("The GPU of node1 goes unused")
    assert devices == "Trials train on Card, 3 to a GPU, up to 3 at once."


def test_baselines_take_no_gpu(plan):
    assert plan([machine(8, 1)], keys={"model.kind": "random"}).gpus == 0


def test_a_time_budget_too_short_for_the_closing_work_is_said_to_be(plan, tmp_path):
    placement = plan([machine(8, 1)], LARGE)
    short, long = (stored_search(tmp_path, budget={"time": time}) for time in ("25s", "5h"))
    assert "may outlast its time budget" in placement.notices(short)[-1]
    assert len(placement.notices(long)) == 1


def test_a_time_budget_that_the_first_trial_would_far_outlast_is_refused(plan, tmp_path):
    placement = plan([machine(8)], LARGE)
    short, long = (stored_search(tmp_path, budget={"time": time}) for time in ("20s", "5h"))
    placement.check_budget(long.space, long.inputs)
    with pytest.raises(BertoxicError, match="20s is too short: the first trial alone"):
        placement.check_budget(short.space, short.inputs)


def test_few_trials_share_out_the_idle_cores(plan):
    assert plan([machine(16)], trials=4).cpus == 4


def test_a_share_is_never_pieced_together_from_two_gpus(plan):
    assert plan([machine(16, 2)], gpus_per_trial=0.4).slots() == 4


def test_the_launchers_cluster_is_planned_for_before_its_workers_start(plan):
    placement = plan([IDLE_HEAD], autoscaler=LAUNCHER)
    assert (placement.pools()[0].workers.request().required_resources, placement.slots()) == (
        {"CPU": 1, "GPU": 0.5},
        16,
    )
    assert plan([IDLE_HEAD, machine(4, 1, 12e9, gpu=23)], autoscaler=LAUNCHER).slots() == 16
    assert plan([IDLE_HEAD], autoscaler=LAUNCHER, max_concurrent=3).slots() == 3


def test_a_data_parallel_trial_spans_nodes_and_reserves_nothing_twice(plan):
    placement = plan([IDLE_HEAD, *[machine(4, 1)] * 5], gpus_per_trial=2, cpus_per_trial=6)
    assert (placement.pools()[0].workers.count, placement.slots()) == (2, 2)
    assert placement.pools()[0].workers.each.items() >= {"CPU": 3, "GPU": 1}.items()
    assert set(placement.pools()[0].workers.request().required_resources) == {HEAD}


@pytest.mark.parametrize(
    ("nodes", "asked", "cause"),
    [
        ([IDLE_HEAD], {}, "Start a worker"),
        ([machine(8)], {"gpus_per_trial": 0.5}, "has none"),
        ([machine(8, 1, gpu=OLD_DRIVER)], {"gpus_per_trial": 1}, "has none.*too old.*to auto"),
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
    st.lists(
        st.builds(machine, st.integers(1, 64), st.integers(0, 8), st.floats(1e9, 1e12), st.integers(0, 141)),
        min_size=1,
    ),
    st.sampled_from([SMALL, BASE, LARGE]),
    st.integers(1, 100),
    st.sampled_from([{}, HEADS, MIXED]),
)
def test_auto_runs_anywhere_and_never_oversubscribes(plan, nodes, shape, trials, keys):
    placement, asked = plan(nodes, shape, trials=trials, keys=keys), Counter()
    assert bool(placement.gpus) == any(node["GPU"] for node in nodes)
    assert (
        sum(pool.size for pool in placement.pools() if pool.has_gpu == bool(placement.gpus))
        == placement.slots()
    )
    for pool in placement.pools():
        asked.update({name: pool.size * amount for name, amount in pool.workers.each.items()})
    for name, amount in asked.items():
        assert amount <= sum(node[name] for node in nodes) + 1e-6


def test_n_grams_get_the_cores_that_the_gpu_s_trials_leave(plan):
    on_gpu, on_cpu = plan([machine(16, 1, gpu=84)], keys=MIXED).pools()
    assert (on_gpu.size, on_cpu.size, on_cpu.has_gpu) == (3, 13, False)
    assert [pool.has_gpu for pool in plan([machine(2, 1, gpu=84)], keys=MIXED).pools()] == [True]


def test_each_family_runs_in_its_own_pool_and_none_holds_up_the_other(plan, tmp_path):
    pools = plan([machine(5, 1, gpu=84)], keys=MIXED).pools()
    kinds = {"ngram": {}, "transformer": {}}
    search = stored_search(tmp_path, {"train.dropout": {"uniform": [0, 0.3]}}, kinds=kinds, sampler="random")
    desk = Desk(search, slots=3, pools=pools)
    jobs = list(iter(desk.next_job, None))
    assert Counter((job.recipe.model.kind, job.device, "GPU" in job.workers.each) for job in jobs) == {
        ("ngram", "cpu", False): 2,
        ("transformer", "cuda", True): 3,
    }
    for ended in (jobs[0], jobs[-1]):
        desk.finish(ended, 0.5)
        assert [job.workers for job in iter(desk.next_job, None)] == [ended.workers]


def test_a_listed_recipe_waits_for_its_kind_of_worker(plan, tmp_path):
    recipes = [{"name": str(seed), "train.seed": seed} for seed in range(4)] + [
        {"name": "n", "model.kind": "ngram"}
    ]
    desk = Desk(
        stored_search(tmp_path, {}, recipes=recipes), pools=plan([machine(5, 1)], SMALL, keys=MIXED).pools()
    )
    first, *others = iter(desk.next_job, None)
    assert len(others) == 2 and len(desk.search.runs) == 3
    desk.finish(first, 0.5)
    assert [job.device for job in iter(desk.next_job, None)] == ["cuda", "cpu"]


def test_the_clock_stands_still_while_no_node_can_take_a_trial(plan, tmp_path, monkeypatch):
    search, notices, now = stored_search(tmp_path, budget={"time": "70s"}), [], [time.time()]
    placement = plan(nodes := [IDLE_HEAD], SMALL, LAUNCHER)
    monkeypatch.setattr("search.store.lease.SETTLE_SECONDS", 0)
    for module in ("execution.tune.dispatcher", "store.lease"):
        clock = SimpleNamespace(time=lambda: now[0], monotonic=lambda: now[0], sleep=time.sleep)
        monkeypatch.setattr(f"search.{module}.time", clock)
    with Lease(search.folder, search.name) as lease:
        dispatcher = dispatcher_of(search, placement, lease, id, notices.append)
        queued, began = list(iter(dispatcher.next_task, None)), lease.started
        now[0] += 75
        dispatcher.next_task()
        nodes.append(machine(4, 1))
        for seconds in (5, 10):
            now[0] += seconds
            dispatcher.next_task()
        assert (lease.started - began, len(notices)) == (pytest.approx(80), 1)
        assert with_current_deadline(queued[1]).deadline == pytest.approx(queued[1].deadline + 80, abs=0.01)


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


def test_trials_keep_off_a_node_whose_gpu_has_broken_until_none_is_left(plan):
    placement = plan(nodes := [machine(8, 1), machine(8, 1)])
    assert not placement.recheck_gpus("id0") and placement.slots() == 6
    nodes[0]["found"] = nodes[1]["found"] = NodeGpus(problem="it has fallen off the bus")
    assert placement.recheck_gpus("id0")
    assert (placement.slots(), placement.pools()[0].workers.labels) == (
        3,
        {cluster_gpus.NODE_LABEL: "!in(id0)"},
    )
    with pytest.raises(BertoxicError, match=r"No usable GPU is left.*fallen off"):
        placement.recheck_gpus("id1")


@pytest.mark.parametrize(("mode", "share"), [("Default", 0.3333), ("Exclusive_Process", 1)])
def test_a_gpu_that_takes_one_process_is_not_shared(plan, tmp_path, monkeypatch, mode, share):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {mode}")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(cluster_gpus, "cuda_problem", lambda gpu: None)
    answers = {"device_count": 1, "get_device_name": "Card", "mem_get_info": (15e9, 16e9)}
    for name, answer in answers.items():
        monkeypatch.setattr(f"torch.cuda.{name}", lambda *gpu, answer=answer: answer)
    assert plan([machine(8, 1, gpu=cluster_gpus.inspect_gpus())]).gpus == share
