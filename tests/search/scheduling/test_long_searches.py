"""A decision in a long search reads no more than one in a short search. The reads are counted, not timed."""

from random import Random

import pytest

from search.scheduling.retention import worth_keeping
from search.store.run_index import LEADERS, Runs
from search.store.runs import Run
from search.store.weights import with_weights
from tests.search.searches import Desk, stored_search

KINDS = dict.fromkeys(["ngram", "frozen"], {"train.dropout": {"uniform": [0, 0.5]}})  # noqa: RUF024


def play(desk, count, random):
    for _ in range(count):
        job, f1 = desk.next_job(), random.random()
        if not desk.report(job, f1, 0.25):
            desk.finish(job, f1)


def test_the_runs_that_a_trial_reads_do_not_grow_with_the_search(tmp_path, monkeypatch):
    def reads_for_a_trial(size):
        search = stored_search(
            tmp_path, {}, f"of-{size}", kinds=KINDS, budget={"trials": 10**5, "time": "9d"}
        )
        play(Desk(search), 12, random := Random(0))
        for number in range(13, size + 1):
            copied = search.runs[f"trial-{1 + number % 12:03}"]
            search.runs[f"trial-{number:03}"] = copied.model_copy(update={"id": f"trial-{number:03}"})
        play(desk := Desk(search), 4, random)
        reads, read = [], Run.__getattribute__
        with monkeypatch.context() as patch:
            patch.setattr(Run, "__getattribute__", lambda run, name: reads.append(0) or read(run, name))
            play(desk, 20, random)
        return len(reads)

    assert reads_for_a_trial(3000) < 1.5 * reads_for_a_trial(600)


@pytest.mark.parametrize("seed", range(2))
def test_the_index_and_the_kept_weights_are_what_a_look_at_all_runs_gives(tmp_path, seed):
    search = stored_search(tmp_path, {}, kinds=KINDS, budget={"trials": 60}, vote=3, sampler="random")
    play(Desk(search), 30, Random(seed))
    assert with_weights(search) == worth_keeping(search)
    for kind in ("", *KINDS):
        own = [run for run in search.runs.values() if kind in ("", run.recipe["model.kind"])]
        whole = sorted((run for run in own if run.completed), key=lambda run: run.objective, reverse=True)
        for index in (search.runs.index(kind), Runs(search.runs).index(kind)):
            assert (index.trials, index.leaders, index.ended) == (own, whole[:LEADERS], len(own))
