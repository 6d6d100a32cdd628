"""How a search shares its time between families of models. No Ray runs here."""

from collections import Counter
from functools import partial

import pytest

from search.analysis.effect_table import effect_table
from search.scheduling.costs import Costs
from search.scheduling.families import PATIENCE, TOKEN_CAPS
from search.scheduling.time_budget import CONFIRMATION_SHARE, SLACK, TimeBudget
from tests.search.searches import Desk, stored_search

DROPOUT = {"train.dropout": {"uniform": [0, 0.5]}}
KINDS = {"frozen": DROPOUT, "transformer": DROPOUT}


def played(tmp_path, f1s, seconds, **budget):
    desk = Desk(stored_search(tmp_path, {}, kinds=KINDS, budget=budget, confirm={"seeds": 0}))
    kinds = []
    while job := desk.next_job():
        kinds.append(kind := job.recipe.model.kind)
        desk.finish(job, f1s[kind], seconds[kind])
    return kinds


def test_every_family_is_tried_and_equals_get_about_equal_time(tmp_path):
    kinds = played(tmp_path, dict.fromkeys(KINDS, 0.6), {"frozen": 1, "transformer": 3}, trials=PATIENCE + 2)
    assert kinds[:2] == ["frozen", "transformer"]
    assert 3 <= Counter(kinds)["transformer"] <= 4


def test_a_family_that_is_far_behind_gets_little_time(tmp_path):
    kinds = played(tmp_path, {"frozen": 0.5, "transformer": 0.6}, dict.fromkeys(KINDS, 1), trials=16)
    assert Counter(kinds)["frozen"] <= 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("limit", "trials"), [({}, 3), ({"time": "1h"}, 1)])
def test_without_a_time_limit_it_still_tries_each_value_of_its_choices(limit, trials, seed, tmp_path):
    choices = {"model.ensemble": ["none", "late_fusion"], "train.epochs": [1, 2, 3]}
    kinds = {"frozen": DROPOUT, "ngram": DROPOUT | {key: {"choice": each} for key, each in choices.items()}}
    settings = {"budget": {"trials": 10} | limit, "confirm": {"seeds": 0}, "seed": seed}
    desk = Desk(stored_search(tmp_path, {}, kinds=kinds, **settings))
    desk.play(lambda job: 0.2 if job.recipe.model.kind == "ngram" else 0.6)
    behind = desk.search.runs.index("ngram").trials
    assert len(behind) == trials
    for key, values in choices.items():
        assert len({run.recipe[key] for run in behind}) == min(trials, len(values))


def test_a_family_that_could_not_finish_is_never_started(tmp_path, monkeypatch):
    monkeypatch.setattr(Costs, "training", lambda _, recipe, __: 700 if recipe.model.kind != "frozen" else 1)
    figures = dict.fromkeys(KINDS, 0.6), {"frozen": 1, "transformer": 700}
    assert set(played(tmp_path / "short", *figures, trials=3, time="10m")) == {"frozen"}
    assert set(played(tmp_path / "long", *figures, trials=3, time="1h")) == set(KINDS)


@pytest.mark.parametrize(("time", "used"), [("10m", {"small"}), ("1h", {"small", "large"})])
def test_nor_is_a_further_encoder_of_a_family_that_is_under_way(time, used, tmp_path, monkeypatch):
    monkeypatch.setattr(Costs, "encoding", lambda _, recipe, __: 700 * (recipe.model.encoder == "large"))
    kinds = {"frozen": DROPOUT | {"model.encoder": {"choice": ["small", "large"]}}, "ngram": DROPOUT}
    budget = {"trials": 20, "time": time}
    desk = Desk(
        stored_search(tmp_path, {}, kinds=kinds, budget=budget, sampler="random", confirm={"seeds": 0})
    )
    desk.play(lambda job: 0.5)
    heads = desk.search.runs.index("frozen").trials
    assert {run.recipe["model.encoder"] for run in heads} == used
    assert len(heads) >= 8, "An encoder that does not fit must not hold up its family."


def test_a_trial_that_failed_has_not_paid_for_its_encoder(tmp_path, monkeypatch):
    monkeypatch.setattr(Costs, "encoding", lambda *_: 700)
    search = stored_search(tmp_path, {}, kinds={"frozen": DROPOUT, "ngram": DROPOUT}, budget={"time": "1h"})
    desk = Desk(search)
    while (job := desk.next_job()).recipe.model.kind != "frozen":
        desk.finish(job, 0.5)
    late = partial(TimeBudget, search, 0, 3000, 1)
    desk.fail(job)
    assert not late().fits(job.recipe, "frozen")
    while (job := desk.next_job()).recipe.model.kind != "frozen":
        desk.finish(job, 0.5)
    desk.finish(job, 0.5)
    assert late().fits(job.recipe, "frozen")


def test_a_key_that_one_family_draws_and_another_leaves_unset_is_reported_on(tmp_path):
    kinds = {"ngram": DROPOUT, "frozen": {}}
    search = stored_search(tmp_path, {}, kinds=kinds, budget={"trials": 3}, confirm={"seeds": 0})
    Desk(search).play(lambda job: 0.5)
    assert {each.key: each.runs for each in effect_table(search).effects} == {
        "model.kind": 1,
        "train.dropout": 2,
    }


def test_a_cheap_family_crowds_out_no_encoder_and_their_first_wait_is_not_held_against_them(tmp_path):
    encoders = ["one", "two", "three"]
    kinds = {"ngram": DROPOUT, "frozen": DROPOUT | {"model.encoder": {"choice": encoders}}}
    starts = [{"model.kind": "frozen", "model.encoder": name} for name in encoders]
    settings = {"budget": {"trials": 30}, "sampler": "random", "confirm": {"seeds": 0}}
    desk, seen = Desk(stored_search(tmp_path, {}, kinds=kinds, start_with=starts, **settings)), []
    while job := desk.next_job():
        name = job.recipe.to_keys().get("model.encoder")
        desk.finish(job, 0.6, 600 if name and name not in seen else 10)
        seen.append(name)
    assert set(seen[:4]) == {None, *encoders}
    assert 10 <= seen.count(None) <= 20


def test_a_family_that_has_stopped_gaining_gives_way_to_a_far_slower_one(tmp_path):
    kinds = played(tmp_path, dict.fromkeys(KINDS, 0.6), {"frozen": 1, "transformer": 1000}, trials=20)
    assert Counter(kinds) == {"frozen": PATIENCE + 1, "transformer": 19 - PATIENCE}


def test_two_families_of_one_kind_have_their_own_keys_studies_and_effects(tmp_path):
    larger = {"model.kind": "transformer", "model.encoder": "large", "train.dropout": {"uniform": [0.6, 0.9]}}
    kinds = {"transformer": DROPOUT, "base": larger}
    search = stored_search(tmp_path, {}, kinds=kinds, budget={"trials": 14}, confirm={"seeds": 0})
    Desk(search).play(lambda job: 0.5 + 0.005 * (job.recipe.model.encoder == "large"))
    for run in search.runs_for("trial"):
        assert (run.family == "base") == (run.recipe["train.dropout"] >= 0.6) == (run.dev_f1 > 0.5)
    [effect] = [each for each in effect_table(search).effects if each.key == "model.kind"]
    assert (effect.value, effect.against, effect.f1) == ("base", "transformer", pytest.approx(0.005))


def climbing(tmp_path, slots=1, **settings):
    """N-grams, a small encoder, and a last family of two larger ones."""
    tuned = {"model.kind": "transformer", **DROPOUT}
    kinds = {
        "ngram": DROPOUT,
        "transformer": tuned | {"model.encoder": "small"},
        "base": tuned | {"model.encoder": {"choice": ["one", "two"]}},
    }
    settings = {"vote": 5, "confirm": {"seeds": 0}, "budget": {"trials": 40}} | settings
    return Desk(stored_search(tmp_path, {}, kinds=kinds, **settings), slots)


def encoder_of(job):
    return job.recipe.to_keys().get("model.encoder")


def test_workers_that_start_together_take_one_encoder_each(tmp_path):
    desk = climbing(tmp_path, slots=4)
    assert {encoder_of(desk.next_job()) for _ in range(4)} == {None, "small", "one", "two"}


@pytest.mark.parametrize(("vote", "each"), [(5, 2), (0, 1)])
def test_the_last_family_fills_its_places_in_the_vote_before_a_smaller_encoder_goes_on(vote, each, tmp_path):
    desk, seen = climbing(tmp_path, vote=vote), []
    while seen.count("small") < 2:
        seen.append(name := encoder_of(job := desk.next_job()))
        # It need not lead, as its folds underrate it.
        desk.finish(job, *{None: (0.62, 1), "small": (0.615, 400)}.get(name, (0.615, 1000)))
    assert Counter(seen) == {None: PATIENCE + 1, "small": 2, "one": each, "two": each}


def test_a_fine_tuning_is_pruned_only_once_its_encoder_s_places_in_the_vote_are_taken(tmp_path):
    desk = Desk(stored_search(tmp_path, vote=3, budget={"trials": 20}, confirm={"seeds": 0}))
    is_pruned = []
    for f1 in (0.8, 0.5, 0.2):
        is_pruned.append(desk.report(job := desk.next_job(), f1, 0.25))
        if not is_pruned[-1]:
            desk.finish(job, f1)
    assert is_pruned == [False, False, True]


@pytest.mark.parametrize(
    ("time", "settings", "caps"),
    [
        ("2h", {}, {None}),
        ("1h", {}, {TOKEN_CAPS[2]}),
        ("30m", {}, set()),
        ("1h", {"vote": 0}, set()),
    ],
)
def test_the_last_family_is_shortened_to_fit_and_no_other(time, settings, caps, tmp_path, monkeypatch):
    def training(costs, recipe, inputs):
        return 1 if recipe.model.kind == "ngram" else (recipe.train.max_tokens or 500_000) / 100

    monkeypatch.setattr(Costs, "training", training)
    desk = climbing(tmp_path, budget={"time": time, "trials": 12}, **settings)
    while job := desk.next_job():
        desk.finish(job, 0.5, training(None, job.recipe, None))
    runs = desk.search.runs
    assert {run.recipe.get("train.max_tokens") for run in runs.index("base").trials} == caps
    assert bool(runs.index("transformer").trials) == (time == "2h")
    if caps - {None}:
        assert runs.index().places[runs.index("base").trials[0].id] == 6, "Half of the trials come first."
    fitted = {run.family for run in effect_table(desk.search).model.runs}
    assert ("base" in fitted) == (caps == {None})


def test_a_place_in_the_vote_may_take_the_time_that_is_kept_for_retrainings(tmp_path):
    desk = climbing(tmp_path, budget={"time": "1h", "trials": 40}, confirm={"seeds": 2})
    deadlines = []
    while len(deadlines) < 5:
        job = desk.next_job()
        desk.finish(job, 0.6, 10 if encoder_of(job) in {None, "one", "two"} else 400)
        deadlines += [job.deadline] * (encoder_of(job) in {"one", "two"})
    kept = CONFIRMATION_SHARE * 3600 + 2 * SLACK * 10  # For the finalists, and for the baseline.
    assert deadlines[:4] == pytest.approx([deadlines[4] + kept] * 4, abs=1)
