"""What a search trains, prunes and keeps, and how it shares its time. No Ray runs here."""

import math
import random
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.trial import TrialState

from bertoxic import BertoxicError
from search import driver
from search.scheduling.costs import FINALIZATION_SECONDS
from search.scheduling.study import whole_study
from search.scheduling.trials import HOPELESS_FAILURES
from search.store.search import Search, open_earlier
from search.store.storage import StorageError
from search.store.weights import with_weights
from tests.search.searches import RATES, Desk, stored_search

NO_CONFIRMATION = {"seeds": 0, "finalists": 1}
SIX_RECIPES = {"train.batch_size": {"choice": [8, 16, 32]}, "train.epochs": {"choice": [1, 2]}}


@pytest.fixture(autouse=True, scope="module")
def _quick_exhaustion():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("search.space.space.RANDOM_DRAWS", 200)
        yield


def by_rate(job):
    return 1 - abs(math.log10(job.recipe.train.learning_rate) + 2.5)


def reopened(search, **options):
    return Desk(Search.read(search.folder), **options)


def test_no_recipe_is_tried_twice_and_a_small_space_ends_when_exhausted(tmp_path):
    search = stored_search(tmp_path, SIX_RECIPES, budget={"trials": 20}, confirm=NO_CONFIRMATION)
    first = Desk(search, slots=3)
    started = [first.next_job() for _ in range(3)]
    first.finish(started[0], 0.5)
    first.fail(started[1])
    rest = reopened(search).play(lambda job: 0.4)
    assert rest[0] == started[2]
    assert len({job.recipe.fingerprint() for job in started[:2] + rest}) == len(rest) + 2 == 6


def test_finalists_are_confirmed_on_the_same_fresh_seeds_and_luck_does_not_win(tmp_path):
    search = stored_search(tmp_path, budget={"trials": 4}, confirm={"finalists": 2, "seeds": 2})
    luck = {"trial-002": 0.9, "trial-003": 0.6, "trial-003-seed-1": 0.61, "trial-003-seed-2": 0.59}
    Desk(search).play(lambda job: luck.get(job.run_id, 0.3))
    assert search.record.finalists == ["trial-002", "trial-003"]
    assert (search.record.winner.trial, search.record.winner.weights) == ("trial-003", "trial-003-seed-1")
    seeds = [
        {run.recipe["train.seed"] for run in search.runs_for("confirmation") if run.of == trial}
        for trial in search.record.finalists
    ]
    assert seeds[0] == seeds[1] and len(seeds[0] - {0}) == 2


def test_ablations_change_one_key_of_the_winner_at_a_time(tmp_path):
    search = stored_search(tmp_path, SIX_RECIPES, budget={"trials": 2}, confirm={"seeds": 1}, ablate=True)
    Desk(search).play(lambda job: 0.5)
    winner = search.runs[search.record.winner.trial].recipe
    changed = [
        {key for key in winner if run.recipe[key] != winner[key]} - {"train.seed"}
        for run in search.runs.values()
        if run.purpose == "ablation"
    ]
    assert changed == 2 * [set(), {"train.epochs"}, {"train.batch_size"}, {"train.batch_size"}]
    runs = search.runs_for("confirmation", "comparison", "ablation")
    assert not {run.recipe["train.seed"] for run in runs if run.purpose == "confirmation"} & {
        run.recipe["train.seed"] for run in runs if run.purpose == "ablation"
    }


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    keys=st.sampled_from([RATES, SIX_RECIPES | {"train.seed": {"choice": [1, 2]}}]),
)
def test_however_it_is_interrupted_and_extended_no_run_is_lost_or_repeated(tmp_path_factory, seed, keys):
    chance, ended = random.Random(seed), []
    options = {"budget": {"trials": 5}, "confirm": {"finalists": 2, "seeds": 2}, "keep": 1}
    search = stored_search(tmp_path_factory.mktemp("search"), keys, **options)
    desk, going, extended = Desk(search, slots=2), [], False
    while True:
        going += iter(desk.next_job, None)
        if not going:
            break
        job = going.pop(chance.randrange(len(going)))
        desk.fail(job) if ended and chance.random() < 0.15 else desk.finish(job, chance.random())
        ended.append(job.run_id)
        if chance.random() < 0.3:
            if desk.search.record.stage == "confirming" and not extended:
                driver.extend(desk.search, 8, None)
                driver.search_again(desk.search)
                extended = True
            desk, going = reopened(search, slots=2), []
    search = Search.read(search.folder)
    assert sorted(ended) == sorted(search.runs)
    assert len(search.runs_for("trial")) == (8 if extended else 5)
    assert search.record.winner.weights in with_weights(search)


def test_a_finalist_keeps_its_weights_behind_trials_that_differ_only_in_their_seed(tmp_path):
    keys = {"train.epochs": {"choice": [1, 2]}, "train.seed": {"choice": [1, 2]}}
    search = stored_search(tmp_path, keys, confirm={"finalists": 2, "seeds": 1}, keep=1)
    as_trial, confirmed = {1: 0.9, 2: 0.8}, {1: 0.1, 2: 0.7}
    Desk(search).play(lambda job: (confirmed if "seed" in job.run_id else as_trial)[job.recipe.train.epochs])
    assert search.runs[search.record.winner.weights].dev_f1 == 0.8
    assert search.record.winner.weights in with_weights(search)


@pytest.mark.parametrize("keep", [2, "all"])
def test_only_the_best_weights_stay(tmp_path, keep):
    search = stored_search(tmp_path, budget={"trials": 6}, confirm=NO_CONFIRMATION, keep=keep)
    Desk(search).play(by_rate)
    assert with_weights(search) == {run.id for run in search.leaderboard()[: 6 if keep == "all" else keep]}


def test_news_that_cannot_be_stored_does_not_count(tmp_path):
    desk = Desk(stored_search(tmp_path))
    job = desk.next_job()
    (desk.search.folder / "runs").delete()
    (desk.search.folder / "runs").write(b"a file in the folder's place")
    with pytest.raises(StorageError):
        desk.finish(job, 0.5)
    assert desk.search.runs[job.run_id].state == "running"


def test_a_search_that_only_fails_gives_up_early(tmp_path):
    desk = Desk(stored_search(tmp_path, budget={"trials": 50}))
    while job := desk.next_job():
        desk.fail(job)
    assert len(desk.search.runs) == HOPELESS_FAILURES
    assert desk.dispatcher.is_done and desk.search.record.winner is None


def test_optuna_hears_of_pruned_and_failed_trials(tmp_path):
    desk = Desk(stored_search(tmp_path))
    first = desk.next_job()
    desk.report(first, 0.5, 0.25)
    desk.finish(first, 0.6)
    assert desk.report(desk.next_job(), 0.2, 0.25)
    desk.fail(desk.next_job())
    stored = Search.read(desk.search.folder)
    trials = whole_study(stored).trials
    assert [(trial.state, trial.value) for trial in trials] == [
        (TrialState.COMPLETE, 0.6),
        (TrialState.PRUNED, 0.2),
        (TrialState.FAIL, None),
    ]
    assert trials[0].params == {"train.learning_rate": first.recipe.train.learning_rate}


def test_a_resumed_search_proposes_what_an_unbroken_one_would(tmp_path):
    options = {"budget": {"trials": 9}, "confirm": NO_CONFIRMATION}
    unbroken = Desk(stored_search(tmp_path, name="unbroken", **options)).play(by_rate)
    broken = stored_search(tmp_path, name="broken", **options)
    for expected in unbroken:
        desk = reopened(broken)
        job = desk.next_job()
        assert job.recipe == expected.recipe
        desk.finish(job, by_rate(job))


def test_a_vote_that_the_clock_ended_does_not_stop_the_search_or_its_resume(tmp_path):
    keys = RATES | {"model.ensemble": "vote"}
    desk = Desk(stored_search(tmp_path, keys, budget={"trials": 6}, confirm=NO_CONFIRMATION))
    desk.finish(desk.next_job(), 0.5)
    desk.finish(desk.next_job(), 0.1, cut_short=True)
    assert desk.search.runs["trial-002"].state == "pruned"
    desk.finish(desk.next_job(), 0.4)
    assert len(reopened(desk.search).play(lambda job: 0.3)) == 3


@pytest.mark.parametrize("epochs", [1.5, 7])
def test_an_earlier_trial_that_the_space_cannot_draw_is_left_out(tmp_path, epochs):
    earlier = stored_search(tmp_path, {"train.epochs": epochs}, "earlier", confirm=NO_CONFIRMATION)
    Desk(earlier).play(lambda job: 0.9)
    later = stored_search(
        tmp_path, {"train.epochs": {"int_uniform": [1, 3]}}, "later", confirm=NO_CONFIRMATION
    )
    later.record.earlier = earlier.runs_for("trial")
    assert sorted(job.recipe.train.epochs for job in Desk(later).play(lambda job: 0.5)) == [1, 2, 3]


def test_the_earlier_search_is_looked_for_in_the_given_storage(tmp_path):
    stored_search(tmp_path, name="elsewhere")
    assert open_earlier("elsewhere", str(tmp_path)).name == "elsewhere"
    with pytest.raises(BertoxicError, match="no search 'elsewhere'"):
        open_earlier("elsewhere", None)


def test_a_search_from_an_earlier_one_begins_with_its_best_and_repeats_no_other(tmp_path):
    earlier = stored_search(tmp_path, SIX_RECIPES, "earlier", budget={"trials": 4}, confirm=NO_CONFIRMATION)
    before = Desk(earlier).play(lambda job: 0.9 if job.run_id == "trial-003" else 0.1)
    later = stored_search(tmp_path, SIX_RECIPES, "later", confirm=NO_CONFIRMATION)
    later.record.earlier = earlier.runs_for("trial")
    first, *others = Desk(later).play(lambda job: 0.5)
    assert first.recipe == before[2].recipe
    assert len(others) == 2 and not any(job.recipe == old.recipe for job in others for old in before)


def test_pruning_outlasts_a_resume_and_spares_requested_trials(tmp_path):
    desk = Desk(stored_search(tmp_path), slots=4)
    first, poor, good, requested = (desk.next_job() for _ in range(4))
    desk.report(first, 0.6, 0.25)
    desk = reopened(desk.search, slots=4)
    desk.search.runs[requested.run_id].requested = True
    assert desk.report(poor, 0.2, 0.25)
    assert not desk.report(good, 0.7, 0.25)
    assert not desk.report(requested, 0.1, 0.25)


def test_the_last_hope_is_not_pruned_for_a_trial_that_has_failed_since(tmp_path):
    desk = Desk(stored_search(tmp_path))
    first = desk.next_job()
    desk.report(first, 0.6, 0.25)
    desk.fail(first)
    assert not desk.report(desk.next_job(), 0.2, 0.25)


def test_a_time_budget_leaves_room_to_confirm_and_to_register(tmp_path):
    search = stored_search(tmp_path, budget={"time": "1000s"}, confirm={"finalists": 1, "seeds": 2})
    desk = Desk(search)
    desk.finish(desk.next_job(), 0.5, seconds=100)
    second = desk.next_job()
    assert second.deadline < time.time() + 1000 - 2 * 100 - FINALIZATION_SECONDS
    desk.finish(second, 0.4, seconds=100)
    rest = reopened(search, spent=720).play(lambda job: 0.5, seconds=100)
    assert [job.run_id for job in rest] == ["trial-001-seed-1", "trial-001-seed-2"]
    assert all(job.deadline < time.time() + 280 - FINALIZATION_SECONDS for job in rest)


def test_with_no_time_left_trials_go_on_only_until_one_gives_a_model(tmp_path):
    desk = Desk(stored_search(tmp_path, budget={"time": "1s"}), slots=2, spent=100)
    first = desk.next_job()
    assert desk.next_job() is None
    desk.fail(first)
    second = desk.next_job()
    assert second.deadline is None
    desk.finish(second, 0.1)
    assert desk.next_job() is None
    assert desk.dispatcher.is_done and desk.search.record.winner.weights == "trial-002"


@pytest.mark.parametrize(("f1", "state"), [(0.1, "pruned"), (0.9, "complete")])
def test_a_trial_that_the_clock_ended_stands_only_if_nothing_is_better(tmp_path, f1, state):
    desk = Desk(stored_search(tmp_path, budget={"trials": 2}, confirm={"seeds": 0}))
    desk.finish(desk.next_job(), 0.5)
    desk.finish(desk.next_job(), f1, cut_short=True)
    assert desk.next_job() is None
    assert desk.search.runs["trial-002"].state == state
    for group in (desk.search.record.finalists, with_weights(desk.search)):
        assert ("trial-002" in group) == (state == "complete")
