"""Plans trials on the cluster at RAY_ADDRESS, has Ray place them, and prints what happened as JSON."""

import json
import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy, PlacementGroupSchedulingStrategy

from bertoxic.core.errors import BertoxicError
from bertoxic.recipe.schema import Recipe
from bertoxic.training.data_plan import corpus_for
from search.execution.cluster import gpus as cluster_gpus
from search.execution.cluster.nodes import Autoscaler, live_nodes
from search.execution.cluster.placement import Placement
from search.execution.cluster.session import ray_session
from search.execution.task import Task, Workers
from search.execution.tune.trainable import fetch, run_task, ship
from search.space.space import Space
from search.store.storage import Storage


def refusal(action, *arguments):
    try:
        action(*arguments)
    except BertoxicError as error:
        return str(error)
    return None


def gpus_taken(placement):
    """The node and the gpus of each of as many trials as the search would keep going."""

    @ray.remote(num_cpus=placement.cpus)
    def where():
        return [ray.get_runtime_context().get_node_id(), os.environ["CUDA_VISIBLE_DEVICES"]]

    workers = [pool.workers for pool in placement.pools() for _ in range(pool.size)]
    groups = [each.request().to_placement_group() for each in workers]
    asked = [
        where.options(
            num_gpus=own.each["GPU"], scheduling_strategy=PlacementGroupSchedulingStrategy(group)
        ).remote()
        for own, group in zip(workers, groups, strict=True)
    ]
    taken = ray.get(asked, timeout=120)
    for group in groups:
        ray.util.remove_placement_group(group)
    return taken


@ray.remote(num_cpus=0)
def train_head(task, corpus, cache):
    """A trial as its worker runs it, with a cache of its node's own."""
    from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
    from bertoxic.training import trainer

    encode, encoded = FrozenEncoder.encode, []

    def counting(encoder, sequences, *rest):
        encoded.extend(sequences)
        return encode(encoder, sequences, *rest)

    FrozenEncoder.encode, os.environ["BERTOXIC_CACHE_DIR"] = counting, str(cache)
    trainer.sample_speed = lambda *arguments: 1  # It would encode some posts without the cache.
    outcome, _ = run_task(task, partial(fetch, corpus[0]), lambda report: None)
    return {
        "node": ray.get_runtime_context().get_node_id(),
        "encoded": len(encoded),
        "shards": sorted(path.name for path in cache.glob("features/*/*") if path.suffix != ".lock"),
        "f1": outcome.record.dev_f1_per_post,
    }


def heads_in_turn(encoder, shared, placement, nodes):
    keys = {"data.train": "sample:train", "model.kind": "frozen", "model.encoder": encoder}
    recipe = Recipe.from_keys(keys | {"train.epochs": 1, "train.reports_per_epoch": 1})
    corpus = ship(corpus_for(recipe))
    for node in nodes:
        # Or the second would take over the first one's whole network.
        (Storage(shared) / "parts").delete()
        workers, sharing = Workers(1, {"CPU": 1}), placement.spans_nodes
        task = Task(recipe, "cpu", workers, node, Storage(shared), None, 60, shares_features=sharing)
        there = train_head.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
        yield ray.get(there.remote(task, [corpus], Path(f"cache-{node}").resolve()))


def main(encoder, shared):
    def space(gpus):
        return Space.load({"space": {"model.encoder": encoder}}, {"resources.gpus_per_trial": gpus})

    placement = Placement.plan(space("auto"))
    seen = {
        "nodes_at_first": len(live_nodes()),
        "gpus": placement.gpus,
        "home_storage": refusal(placement.check_storage, Storage.root()),
        "two_gpus": Placement.plan(space(2)).slots(),
        "three_gpus": refusal(Placement.plan, space(3)),
        "taken": gpus_taken(placement),
        "slots_when_grown": placement.slots(),
        "shared_storage": refusal(placement.check_storage, Storage(shared)),
    }
    # On one machine, only a relative path can mean different folders to the driver and to a node.
    seen["own_storage"] = refusal(placement.check_storage, Storage("own"))
    seen["own_encoder"] = refusal(placement.check_encoders, [encoder, "own"], [])

    good, old = (node.id for node in live_nodes() if node.resources.get("GPU"))
    # As plain objects, or each node would load torch to answer.
    found = {
        good: cluster_gpus.NodeGpus(("Card",), 80),
        old: cluster_gpus.NodeGpus(problem="its driver is too old"),
    }
    found = {node: SimpleNamespace(**vars(answer)) for node, answer in found.items()}
    cluster_gpus.inspect_gpus = lambda: found[ray.get_runtime_context().get_node_id()]
    mixed = replace(Placement.plan(space("auto")), autoscaler=Autoscaler())
    seen |= {"good_node": good, "gpus_if_one_is_old": gpus_taken(mixed)}
    seen["heads"] = list(heads_in_turn(encoder, shared, placement, [good, old]))
    print(json.dumps(seen))


if __name__ == "__main__":
    with ray_session():
        main(*sys.argv[1:])
