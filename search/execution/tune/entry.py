"""What Tune starts on a worker. It loads torch only with its task, so Tune finds the worker ready sooner."""

import pickle
from functools import partial
from typing import Any

import ray
from ray.tune import PlacementGroupFactory

from search.common.environment import collect_garbage_less


def start(config: dict[str, Any], corpus: list[ray.ObjectRef]) -> None:
    """The corpus comes in a list, as Ray would otherwise fetch it anew for every trial."""
    collect_garbage_less()
    from search.execution.tune.trainable import fetch, trainable

    trainable(pickle.loads(config["task"]), partial(fetch, corpus[0]))


def request(config: dict[str, Any]) -> PlacementGroupFactory:
    return pickle.loads(config["task"]).workers.request()
