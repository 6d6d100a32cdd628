"""Trials that end sooner than a worker starts."""

import os
from functools import partial

import pytest

from search import run_search
from search.execution.tune.entry import start
from tests.search.execution.waiting import wait_for


class SlowToStart:
    """Only the first worker that unpacks it is ready at once. The next waits for that one's second trial."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        vars(self).update(state)
        is_worker = os.getpid() != int((self.folder / "driver").read_text())
        if is_worker:
            with (self.folder / "workers").open("a") as file:
                print(os.getpid(), file=file)
            if (self.folder / "workers").read_text().split()[0] != str(os.getpid()):
                wait_for(lambda: len(list(self.folder.glob("trial-*"))) >= 2, "a second trial")


def start_and_sign(slow, config, corpus):
    (slow.folder / config["run"]).write_text(str(os.getpid()))
    if config["run"] == "trial-003":
        wait_for(lambda: len(list(slow.folder.glob("trial-*"))) == 3, "all three trials")
    start(config, corpus)


@pytest.mark.system
def test_a_worker_that_falls_free_does_not_end_one_that_is_starting(
    shared_ray, tmp_path, monkeypatch, probe_in_process
):
    (tmp_path / "driver").write_text(str(os.getpid()))
    monkeypatch.setattr("search.execution.tune.tuner.start", partial(start_and_sign, SlowToStart(tmp_path)))
    space = {"data.train": "sample:train", "model.kind": "ngram", "train.dropout": {"uniform": [0, 0.3]}}
    settings = {"resources.cpus_per_trial": 1, "confirm.seeds": 0, "registry_name": "short-trials"}
    run_search(space | settings, trials=3)
    first, second = ((tmp_path / f"trial-00{number}").read_text() for number in (1, 2))
    assert first != second
