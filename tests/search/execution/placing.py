"""Plans trials on the cluster at RAY_ADDRESS, has Ray place them, and prints what happened as JSON."""

import json
import os
import sys

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from bertoxic.core.errors import BertoxicError
from search.execution.nodes import live_nodes
from search.execution.placement import Placement
from search.execution.session import ray_session
from search.space.space import Space
from search.store.storage import Storage


def refusal(action, *arguments):
    try:
        action(*arguments)
    except BertoxicError as error:
        return str(error)
    return None


def cards_taken(placement):
    """The node and the cards of each of as many trials as the search would keep going."""

    @ray.remote(num_cpus=placement.cpus, num_gpus=placement.gpus)
    def where():
        return [ray.get_runtime_context().get_node_id(), os.environ["CUDA_VISIBLE_DEVICES"]]

    groups = [ray.util.placement_group([placement.request()]) for _ in range(placement.slots())]
    asked = [where.options(scheduling_strategy=PlacementGroupSchedulingStrategy(g)).remote() for g in groups]
    return ray.get(asked, timeout=120)


def main(encoder, shared):
    def space(gpus):
        return Space.parse({"space": {"model.encoder": encoder}}, {"resources.gpus_per_trial": gpus})

    placement = Placement.plan(space("auto"))
    seen = {
        "nodes_at_first": len(live_nodes()),
        "gpus": placement.gpus,
        "home_storage": refusal(placement.check_storage, Storage.root()),
        "two_gpus": Placement.plan(space(2)).slots(),
        "three_gpus": refusal(Placement.plan, space(3)),
        "cards": cards_taken(placement),
        "slots_when_grown": placement.slots(),
        "shared_storage": refusal(placement.check_storage, Storage(shared)),
    }
    # On one machine, only a relative path can mean different folders to the driver and to a node.
    seen["own_storage"] = refusal(placement.check_storage, Storage("own"))
    seen["own_encoder"] = refusal(placement._check_folders, [encoder, "own"])
    print(json.dumps(seen))


if __name__ == "__main__":
    with ray_session():
        main(*sys.argv[1:])
