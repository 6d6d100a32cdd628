"""A search that chooses on folds of the training posts."""

import pytest

from bertoxic import BertoxicError
from bertoxic.metrics.record import FOLDS, Report
from bertoxic.metrics.span_scores import Objective
from search import load_trials, run_search
from search.planning.plan import make_plan
from search.report.page import render_report
from search.store.search import Search
from tests.search.searches import RATES, Desk, mlflow_runs, scores, stored_search, write_space


def fold_report(number, on_folds, on_dev):
    return Report(FOLDS, number, number / 4, 0.1, Objective(0, on_folds), scores(on_dev))


def test_the_folds_choose_and_dev_does_not(tmp_path):
    search = stored_search(
        tmp_path, RATES | {"data.folds": 3}, budget={"trials": 3}, confirm={"finalists": 2}
    )
    desk, on_folds = Desk(search), {"trial-001": 0.5, "trial-002": 0.7, "trial-003": 0.6}
    while job := desk.next_job():
        f1 = on_folds[job.run_id[:9]]
        desk.finish(job, 1 - f1, folds=scores(f1), folds_f1_per_post=(f1,) * 10)
    assert (search.record.finalists, search.record.winner.trial) == (["trial-002", "trial-003"], "trial-002")


def test_the_balanced_f1_chooses_and_the_plain_one_is_shown(tmp_path):
    search = stored_search(
        tmp_path, RATES | {"data.folds": 3}, budget={"trials": 2}, confirm={"finalists": 2}
    )
    desk, silent_and_useful = Desk(search), {"trial-001": (0.99, 0.5), "trial-002": (0.96, 0.7)}
    while job := desk.next_job():
        f1, balanced = silent_and_useful[job.run_id[:9]]
        desk.finish(job, f1, folds=scores(f1), folds_f1_per_post=(f1,) * 10, balanced_f1=balanced)
    assert (search.record.winner.trial, search.runs["trial-002"].folds_f1) == ("trial-002", 0.96)


def test_a_trial_is_judged_by_all_its_folds_so_far_and_not_by_its_best(tmp_path):
    desk = Desk(stored_search(tmp_path, RATES | {"data.folds": 3}, budget={"trials": 3}), slots=2)
    first, second = desk.next_job(), desk.next_job()
    for number in (1, 2):
        desk.send(first, report=fold_report(number, 0.6, 0.1))
    assert not desk.send(second, report=fold_report(1, 0.7, 0.8))
    assert desk.send(second, report=fold_report(2, 0.595, 0.9))
    run = desk.search.runs[second.run_id]
    assert (run.state, run.folds_f1, run.dev_f1) == ("pruned", 0.595, 0.9)


def test_a_search_with_a_vote_holds_a_trial_only_to_its_own_encoder(tmp_path):
    keys = RATES | {"model.encoder": {"choice": ["a", "b"]}}
    starts = [{"model.encoder": "a", "train.learning_rate": 1e-3}]
    for vote in (0, 2):
        desk = Desk(stored_search(tmp_path / str(vote), keys, vote=vote, start_with=starts), slots=2)
        first, second = desk.next_job(), desk.next_job()
        run = desk.search.runs[second.run_id]
        desk.search.save_run(run.model_copy(update={"recipe": run.recipe | {"model.encoder": "b"}}))
        desk.report(first, 0.7, 0.25)
        assert desk.report(second, 0.3, 0.25) == (not vote)


@pytest.mark.system
@pytest.mark.usefixtures("shared_ray", "ready_home", "probe_in_process")
def test_a_search_on_folds_votes_refits_and_reports_both_scores(tiny_keys, tmp_path):
    heads = {
        "model.kind": "frozen",
        "head.layers": [0, 1],
        "head.learning_rate": {"log_uniform": [3e-3, 2e-2]},
    }
    settings = {"budget": {"trials": 3}, "confirm": {"finalists": 1, "seeds": 1}, "vote": 2, "pruner": "none"}
    result = run_search(
        write_space(tmp_path, tiny_keys | heads | {"data.folds": 2}, **settings), name="folds"
    )
    search, trials = Search.open("folds"), load_trials("folds")
    assert trials.folds_f1.is_monotonic_decreasing and search.record.finalists == [trials.index[0]]
    record = search.runs[search.record.winner.weights].outcome.record
    assert record.folds.posts == record.train_posts == len(search.inputs.splits.train)
    assert (result.winner.folds_f1, result.winner.dev_f1) == (record.folds.f1, record.dev.f1)
    assert [vote.state for vote in result.votes] == ["complete"]
    assert search.record.winner.reason.vote.run == "vote-1"
    assert mlflow_runs(search)[1]["trial-001"].data.metrics["folds_span_f1"] == result.trials[0].folds_f1
    assert "a check that chose nothing" in render_report(search)


@pytest.mark.parametrize("name", ["best", "small"])
def test_a_shipped_space_takes_another_encoder_a_teacher_and_other_posts(name, tiny_encoder, detector_folder):
    keys = {"model.encoder": tiny_encoder, "data.teacher": str(detector_folder), "data.train": "sample:train"}
    plan = make_plan(name, keys | {"train.harmless_comments": 0, "train.learning_rate": 0.25})
    space, inputs = plan.space, plan.data.with_teacher_labels()
    assert inputs.teacher and not (inputs.votes or inputs.rated or inputs.unlabelled)
    assert space.complete(space.baseline).to_keys()["train.learning_rate"] == 0.25


def test_a_search_refuses_more_layers_than_its_encoder_has(tiny_keys, tmp_path):
    space = write_space(tmp_path, tiny_keys | {"model.depth": {"choice": [1, 3]}})
    with pytest.raises(BertoxicError, match=r"model\.depth names layer 3"):
        make_plan(space, {})


def test_only_a_contender_goes_on_to_train_on_all_the_posts(tmp_path):
    desk = Desk(stored_search(tmp_path, RATES | {"data.folds": 2}, confirm={"finalists": 1}), slots=2)

    def goes_on(f1):
        job, scored = desk.next_job(), (Objective(0, f1), scores(f1))
        if any(desk.send(job, report=Report(FOLDS, step, step / 3, 0, *scored)) for step in (1, 2)):
            return False
        desk.finish(job, f1)
        return True

    # All are above the median of those before them.
    assert list(map(goes_on, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.55, 0.65])) == [True] * 8 + [
        False,
        True,
    ]
