"""The baseline, samplers, pruners, objectives and votes of a search, played through without Ray."""

import math

import numpy as np
import pytest

from bertoxic import BertoxicError, Recipe
from bertoxic.recipe.schema import members_of
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.tokens import as_words
from search.analysis.gain import baseline_trial, compare
from search.planning.plan import check_layers
from search.scheduling.pruning import PRUNERS
from search.selection.pareto import pareto_front
from search.space.space import Space
from search.store.predictions import RunPredictions, store_predictions
from search.store.weights import with_weights
from tests.search.searches import RATES, Desk, stored_search

ALONE = {"seeds": 0, "finalists": 1}
SIZES = {"train.batch_size": {"choice": [8, 16, 32, 64]}}


@pytest.fixture(autouse=True)
def _quick_exhaustion(monkeypatch):
    monkeypatch.setattr("search.space.space.RANDOM_DRAWS", 200)


def by_rate(job):
    return 0.9 - abs(math.log10(job.recipe.train.learning_rate) + 2.2) / 2


@pytest.mark.parametrize(
    ("settings", "size"),
    [({}, 16), ({"start_with": [{"train.batch_size": 64}, {"train.batch_size": 8}]}, 64)],
)
def test_the_baseline_is_the_first_start_or_else_the_defaults(tmp_path, settings, size):
    keys = SIZES | {"train.learning_rate": {"log_uniform": [1e-4, 1e-2]}}
    search = stored_search(tmp_path, keys, budget={"trials": 3}, confirm=ALONE, **settings)
    Desk(search).play(by_rate)
    baseline = baseline_trial(search)
    assert (baseline.id, baseline.recipe["train.batch_size"]) == ("trial-001", size)
    assert settings or baseline.recipe["train.learning_rate"] == 1e-3


def test_a_list_of_recipes_is_not_measured_against_random_guessing():
    assert Space.load("paper").baseline["model.kind"] == "transformer"


@pytest.mark.parametrize(("finalists", "retrained"), [(1, 3), (4, 0)])
def test_the_gain_is_that_on_the_same_fresh_seeds(tmp_path, finalists, retrained):
    def score(job):
        is_lucky_trial = job.run_id.count("-") == 1 and job.recipe.train.batch_size == 32
        return (
            0.5
            + 0.1 * (job.recipe.train.batch_size == 32)
            + 0.2 * is_lucky_trial
            + job.recipe.train.seed / 1e11
        )

    search = stored_search(tmp_path, SIZES, confirm={"finalists": finalists, "seeds": 3})
    Desk(search).play(score)
    found = compare(search)
    assert (found.gain.mean, found.seeds) == (pytest.approx(0.1), 3)
    assert len(search.runs_for("comparison")) == retrained


def test_a_baseline_that_wins_is_said_to(tmp_path):
    search = stored_search(tmp_path, SIZES, confirm={"finalists": 1, "seeds": 2})
    Desk(search).play(lambda job: 0.9 if job.recipe.train.batch_size == 16 else 0.1)
    assert compare(search).gain.mean == 0 and not search.runs_for("comparison")
    assert compare(search).winner == compare(search).baseline


@pytest.mark.parametrize("seed", range(5))
def test_the_first_draws_cover_every_axis_evenly(tmp_path, seed):
    keys = {
        "train.learning_rate": {"log_uniform": [1e-10, 1e-1]},
        "train.warmup": {"uniform": [0, 0.9]},
        "train.patience": {"uniform": [1, 9]},
        "train.batch_size": {"choice": [8, 16, 32]},
    }
    desk = Desk(stored_search(tmp_path, keys, budget={"trials": 30}, seed=seed), slots=10)
    baseline, *drawn = (desk.next_job().recipe.train for _ in range(10))
    assert sorted(math.floor(math.log10(each.learning_rate)) for each in drawn) == list(range(-10, -1))
    assert sorted(math.floor(10 * each.warmup) for each in drawn) == list(range(9))
    assert sorted(each.patience for each in drawn) == list(range(1, 10))
    assert sorted(each.batch_size for each in [baseline, *drawn][:9]) == [8] * 3 + [16] * 3 + [32] * 3


@pytest.mark.parametrize("sampler", ["tpe", "gp", "random"])
def test_with_a_slot_for_every_trial_a_sampler_still_learns(tmp_path, sampler):
    def waves_towards(best):
        settings = {"budget": {"trials": 24}, "confirm": ALONE, "sampler": sampler}
        keys = {"train.warmup": {"uniform": [0, 0.9]}, "train.weight_decay": {"uniform": [0, 0.9]}}
        desk, waves = Desk(stored_search(tmp_path, keys, f"towards-{best}", **settings), slots=24), []
        while wave := list(iter(desk.next_job, None)):
            waves.append([(job.recipe.train.warmup + job.recipe.train.weight_decay) / 2 for job in wave])
            for job in wave:
                desk.finish(
                    job,
                    1 - (job.recipe.train.warmup - best) ** 2 - (job.recipe.train.weight_decay - best) ** 2,
                )
        return waves

    low, high = waves_towards(0.2), waves_towards(0.7)
    assert low[0] == high[0] and sum(map(len, low)) == 24
    if sampler == "random":
        assert len(low) == 1
    else:
        assert len(low) <= 3 and np.mean(low[1] + low[-1]) + 0.1 < np.mean(high[1] + high[-1])


@pytest.mark.parametrize("pruner", [*PRUNERS, "none"])
def test_each_pruner_stops_a_poor_trial_and_spares_one_within_the_noise(tmp_path, pruner):
    desk = Desk(stored_search(tmp_path, budget={"trials": 30}, pruner=pruner), slots=8)
    *others, poor, close, fading = (desk.next_job() for _ in range(7))
    for job in others:
        assert not desk.report(job, 0.6, 0.25) and not desk.report(job, 0.8, 0.5)
    assert not desk.report(close, 0.595, 0.25) and not desk.report(fading, 0.65, 0.25)
    assert desk.report(poor, 0.4, 0.25) == desk.report(fading, 0.6, 0.5) == (pruner != "none")


@pytest.mark.parametrize("pruner", PRUNERS)
@pytest.mark.parametrize(("swing", "is_pruned"), [(0, True), (0.02, False)])
def test_a_trial_gets_as_wide_a_margin_as_early_scores_have_deserved(tmp_path, pruner, swing, is_pruned):
    desk = Desk(stored_search(tmp_path, budget={"trials": 30}, pruner=pruner), slots=2)
    for sign in (1, -1) * 3:
        desk.report(job := desk.next_job(), 0.6, 0.25)
        desk.finish(job, 0.65 + sign * swing)
    assert not desk.report(desk.next_job(), 0.595, 0.25)
    assert desk.report(desk.next_job(), 0.57, 0.25) == is_pruned


def test_until_trials_have_finished_only_one_that_is_far_behind_is_pruned(tmp_path):
    desk = Desk(stored_search(tmp_path), slots=3)
    first, behind, far_behind = (desk.next_job() for _ in range(3))
    desk.report(first, 0.6, 0.25)
    assert not desk.report(behind, 0.52, 0.25) and desk.report(far_behind, 0.4, 0.25)


@pytest.mark.parametrize(
    "slower",
    [
        {"eda.operations": ["rd"]},
        {"hatexplain.filter": "all"},
        {"model.ensemble": "multi_task"},
        {"model.kind": "frozen"},
    ],
)
def test_a_recipe_that_starts_more_slowly_is_held_only_to_its_like(tmp_path, slower):
    desk = Desk(stored_search(tmp_path), slots=3)
    plain, first, second = (desk.next_job() for _ in range(3))
    for job in (first, second):
        desk.search.runs[job.run_id].recipe |= slower
    desk.report(plain, 0.6, 0.25)
    assert not desk.report(first, 0.3, 0.25)
    assert desk.report(second, 0.1, 0.25)


@pytest.mark.parametrize(("bound", "winner"), [(None, 8), (150, 16), (10**6, 32)])
def test_the_front_keeps_its_weights_and_the_winner_keeps_the_bound(tmp_path, bound, winner):
    figures = {8: (0.7, 100), 16: (0.6, 200), 32: (0.5, 900), 64: (0.55, 190)}
    settings = {"objectives": ["speed", "f1"], "min_posts_per_second": bound, "keep": 1, "confirm": ALONE}
    desk = Desk(search := stored_search(tmp_path, SIZES, **settings))
    while job := desk.next_job():
        f1, speed = figures[job.recipe.train.batch_size]
        assert not desk.report(job, f1, 0.25)
        desk.finish(job, f1, speed=speed)
    front = pareto_front(search)
    assert [run.recipe["train.batch_size"] for run in front] == [8, 16, 32]
    assert {run.id for run in front} == with_weights(search)
    won = search.runs[search.record.winner.weights]
    assert (won.recipe["train.batch_size"], won.broken_bound) == (
        winner,
        "too slow" if winner == 32 else None,
    )


@pytest.mark.parametrize("sampler", ["tpe", "gp"])
def test_a_sampler_takes_three_objectives(tmp_path, sampler):
    settings = {"objectives": ["f1", "false_alarms", "speed"], "sampler": sampler, "confirm": ALONE}
    desk = Desk(stored_search(tmp_path, budget={"trials": 6}, **settings))
    while job := desk.next_job():
        desk.finish(job, by_rate(job), speed=1 / job.recipe.train.learning_rate)
    assert len(desk.search.runs) == 6 and len(pareto_front(desk.search)) > 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objectives": ["speed"]}, "f1 must be"),
        ({"sampler": "tp"}, "'tpe'"),
        ({"pruner": "asha"}, "'median'"),
    ],
)
def test_a_wrong_setting_names_the_right_ones(settings, message):
    with pytest.raises(BertoxicError, match=message):
        Space.load({"space": RATES, **settings})


def test_layers_that_an_encoder_lacks_are_refused_before_any_trial(tiny_encoder):
    keys = {"model.encoder": tiny_encoder, "head.layers": {"choice": [[1], [2, 3]]}}
    check_layers(Space.load({"space": keys}))
    with pytest.raises(BertoxicError, match="layer 3"):
        check_layers(Space.load({"space": keys | {"model.kind": {"choice": ["transformer", "frozen"]}}}))


def knowing(posts, half):
    """As a model that is sure of the spans in one half of the posts, and blind to the others."""
    tokens = [as_words(range(len(post.text)), range(1, len(post.text) + 1)) for post in posts]
    marked = [post.offsets() if number % 2 == half else set() for number, post in enumerate(posts)]
    sure = [
        np.isin(rows[:, 1], list(own)).astype(np.float32) for rows, own in zip(tokens, marked, strict=True)
    ]
    return TokenPredictions.of(tokens, sure)


@pytest.mark.parametrize(("kind", "bound"), [("frozen", None), ("transformer", None), ("frozen", 60)])
def test_the_vote_takes_the_member_that_adds_most_and_keeps_to_the_speed(tmp_path, kind, bound):
    keys = {
        "model.kind": kind,
        "model.encoder": {"choice": ["a", "b"]},
        "train.epochs": {"choice": [1, 2, 3]},
    }
    settings = {"vote": 3, "keep": 1, "min_posts_per_second": bound, "confirm": {"finalists": 1, "seeds": 2}}
    desk = Desk(search := stored_search(tmp_path, keys, **settings))
    dev, harmless = search.inputs.splits.dev, search.inputs.splits.harmless_tuning
    quiet = TokenPredictions.of(
        [as_words([0], [1])] * len(harmless), [np.zeros(1, np.float32)] * len(harmless)
    )
    while job := desk.next_job():
        is_a, is_vote = job.recipe.model.encoder == "a", job.recipe.model.ensemble == "vote"
        if job.stores_predictions:
            store_predictions(search.folder, job.run_id, RunPredictions(knowing(dev, is_a), quiet))
        desk.finish(job, 0.9 if is_vote else 0.5 + 0.1 * is_a + job.recipe.train.epochs / 100, speed=100)
    [vote] = search.runs_for("vote")
    encoders = [search.runs[voter].recipe["model.encoder"] for voter in vote.voters]
    assert encoders == (["a", "a"] if bound else ["a", "b"])
    assert (search.record.winner.weights == vote.id) == (not bound)
    assert set(vote.voters) <= with_weights(search)

    again = [run for run in search.runs_for("comparison") if run.of == vote.id]
    assert len(again) == (2 if kind == "frozen" and not bound else 0)
    seeds = [member.train.seed for run in again for member in members_of(Recipe.from_keys(run.recipe))]
    assert len(set(seeds)) == len(seeds)
