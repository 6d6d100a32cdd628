"""One search is stopped in every stage, by kill -9 and by Ctrl-C, and ends as if it never had been."""

from pathlib import Path

import pytest
import torch

import bertoxic
from bertoxic.core.errors import BertoxicError
from search import registry, resume_search
from search.common.scratch import MARK as SCRATCH
from search.registry.version.catalog import all_versions
from search.store.connection import connect
from tests.search.execution.waiting import wait_for
from tests.search.faults.drivers import PATIENCE_SECONDS, SMALL, alive, driving, stored, under_way
from tests.search.searches import assert_mirrored, mlflow_runs, write_space

pytestmark = [pytest.mark.system, pytest.mark.long]

MARK = 10**9


def mark_checkpoint(folder, run_id):
    """Training repeats exactly, so only a mark tells a run that went on from one that began again."""
    file = folder / "checkpoints" / run_id / "tagger"
    state = torch.load(file, weights_only=True)
    state["run"]["tokens"] += MARK
    torch.save(state, file)


def wait_for_the_end(processes):
    processes = list(processes)
    wait_for(lambda: not alive(processes), f"the end of {processes}", PATIENCE_SECONDS)


def test_a_search_survives_being_stopped_in_every_stage(ready_home, tiny_keys, tmp_path, probe_in_process):
    rates = [5e-3, 6e-3, 1e-7]
    keys = tiny_keys | {"train.epochs": 12, "train.patience": 0, "train.learning_rate": {"choice": rates}}
    settings = SMALL | {"confirm": {"finalists": 1, "seeds": 1}, "budget": {"trials": 3}}
    space = write_space(
        tmp_path, keys, **settings, start_with=[{"train.learning_rate": r} for r in rates[:2]]
    )
    folder, finished = ready_home / "searches" / "s", {}

    def stopped_in(stage):
        search = stored(folder)
        assert search.record.stage == stage
        assert all(search.runs[run_id] == run for run_id, run in finished.items())
        finished.update({run.id: run for run in search.runs.values() if run.ended})
        return search

    def assert_tidy(driver, stage):
        assert driver.said.count("bertoxic resume s") == 1
        assert not driver.survivors()
        parent, nested = mlflow_runs(stopped_in(stage))
        assert parent.info.status == "KILLED"
        assert "RUNNING" not in {run.info.status for run in nested.values()}

    (temporary := tmp_path / "tmp").mkdir()
    with driving("search", space, "--name", "s", env={"TMPDIR": str(temporary)}) as first:
        first.wait_until(under_way(folder, "trial-001"))
        with pytest.raises(BertoxicError, match=f"is running, in process {first.process.pid}"):
            resume_search("s")
        first.wait_until(under_way(folder, "trial-002"))
        (raylet,) = (child for child in first.process.children() if child.name() == "raylet")
        rays_folder = Path(raylet.environ()[SCRATCH])
        first.kill_9()
        wait_for_the_end(first.survivors())
    assert not rays_folder.exists() and not list(temporary.glob("bertoxic*"))
    reports = len(stopped_in("searching").runs["trial-002"].reports)
    mark_checkpoint(folder, "trial-002")

    with driving("resume", "s") as driver:
        driver.wait_until(under_way(folder, "trial-002", reports + 2))
        driver.ctrl_c()
        assert_tidy(driver, "searching")

    with driving("resume", "s") as driver:
        search = driver.wait_until(lambda: (now := stored(folder)).record.finalists and now)
        confirmation = f"{search.record.finalists[0]}-seed-1"
        driver.wait_until(under_way(folder, confirmation))
        driver.kill_9()
        # No pause: the resume must cope with whatever is left of the killed Ray.
        with driving("resume", "s") as successor:
            reports = len(stopped_in("confirming").runs[confirmation].reports)
            successor.wait_until(under_way(folder, confirmation, reports + 2))
            successor.ctrl_c()
            assert_tidy(successor, "confirming")
    mark_checkpoint(folder, confirmation)

    with driving("resume", "s") as driver:
        driver.wait_until(driver.is_checking_the_model)
        driver.kill_9()
    assert stopped_in("registering").record.verdict is None
    assert len(all_versions(connect(), "bertoxic")) == 1

    with driving("resume", "s") as driver:
        driver.wait_until(driver.is_checking_the_model)
        driver.ctrl_c()
        assert_tidy(driver, "registering")

    result = resume_search("s")
    search = stopped_in("finished")
    assert result.promoted
    assert [version.aliases for version in registry.versions("bertoxic")] == [["champion"]]
    assert [(trial.recipe["train.learning_rate"], trial.state) for trial in result.trials] == list(
        zip(rates, ["complete", "complete", "pruned"], strict=True)
    )
    assert_mirrored(search)
    assert search.runs[confirmation].outcome.record.tokens > MARK
    resumed = search.runs["trial-002"]
    unbroken = bertoxic.train(bertoxic.Recipe.from_keys(resumed.recipe), device="cpu").record
    assert resumed.outcome.record.tokens == unbroken.tokens + MARK
    assert resumed.reports == list(unbroken.reports)
