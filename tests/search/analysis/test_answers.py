"""What a search says of each setting, and how it spends its trials to find out. No Ray runs here."""

from collections import Counter
from dataclasses import astuple
from itertools import combinations

import numpy as np
import pytest
from optuna.samplers import RandomSampler

from benchmarks.simulations.effects import SEARCHES, simulate, summary
from bertoxic.metrics.regression import Regression, holm_threshold
from search.analysis.effect_table import effect_table
from search.analysis.effects import USEFUL_REACH
from search.analysis.gain import baseline_trial, compare
from search.analysis.standings import ranked_runs, trials_left_out
from search.analysis.terms import SWITCHES
from search.report.wording import effect_notes
from search.scheduling.sampling import Sampling
from search.space.space import Space
from search.store.weights import with_weights
from tests.search.report.searches import add_run, empty_search
from tests.search.searches import RATES, Desk, stored_search

FULL = Space.load("full").content
AXES = {key: value for key, value in FULL["space"].items() if isinstance(value, dict)}
SMALL = {"budget": {"trials": 4}, "confirm": {"finalists": 1, "seeds": 2}, "keep": 1}
SEEDS = {"train.seed": {"choice": [0, 1, 2]}}


def score(job):
    """With a little noise by the seed."""
    recipe, noise = job.recipe, np.random.default_rng(job.recipe.train.seed).normal(0, 0.001)
    return (
        0.5 + 0.1 * ("rs" in recipe.eda.operations) - 0.1 * (recipe.model.ensemble == "late_fusion") + noise
    )


def by_value(search, family=None):
    return {str(each.value): each for each in effect_table(search).effects if each.family == family}


def test_every_switch_is_a_recipe_key_with_that_value_for_off():
    base = Space.load({"space": {key: off for key, (_, off) in SWITCHES.items()}}).base.all_keys()
    assert all(base[key] == off for key, (_, off) in SWITCHES.items())


@pytest.mark.parametrize("slots", [1, 3])
def test_the_paper_s_question_is_balanced_wherever_it_ends_and_gets_its_answers(tmp_path, slots):
    desk = Desk(
        search := stored_search(tmp_path, AXES, sampler="balanced", confirm={"seeds": 0}, seed=1), slots
    )
    while jobs := list(iter(desk.next_job, None)):
        for job in jobs:
            desk.finish(job, score(job))
    recipes = [run.recipe for run in search.runs.values()]
    assert len({keys["train.seed"] for keys in recipes}) == len(recipes) == 24
    for count in (12, 17, 24):
        for key in ("model.ensemble", "hatexplain.filter"):
            counts = Counter(keys[key] for keys in recipes[:count]).values()
            assert len(counts) == 3 and max(counts) - min(counts) <= 2
        has = [
            [name in keys["eda.operations"] for keys in recipes[:count]] for name in ("sr", "ri", "rs", "rd")
        ]
        assert all(abs(sum(each) - count / 2) <= 2 for each in has)
        assert all(abs(np.corrcoef(*pair)[0, 1]) < 0.45 for pair in combinations(has, 2))
    found, truth = by_value(search), {"rs": 0.1, "late_fusion": -0.1}
    assert len(found) == 10 and not search.runs_for("confirmation", "comparison", "ablation")
    for value, effect in found.items():
        assert effect.estimate.mean == pytest.approx(truth.get(value, 0), abs=0.002)
        assert effect.conclusion == {"rs": "helped", "late_fusion": "hurt"}.get(value, "no clear difference")
    techniques = {name: each.estimate.mean for name, each in effect_table(search).by_technique().items()}
    expected = {"Late fusion": -0.1, "Multi-task": 0, "EDA": 0.1 * 8 / 15, "HateXplain": 0}
    assert techniques == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("name", SEARCHES)
def test_on_real_noise_the_intervals_cover_and_a_planted_effect_is_found(name, monkeypatch):
    monkeypatch.setattr("benchmarks.simulations.effects.FOLD_POSTS", 1000)
    found = summary([simulate(*SEARCHES[name], 24, seed) for seed in range(12)])
    assert found["covered"] >= 0.9 and found["found -0.025"] >= 0.8
    assert (found["pruned"] > 0.2) == (name != "balanced")


@pytest.mark.parametrize("runs", [8, 30])
@pytest.mark.parametrize(("run_noise", "post_noise"), [(0, 0), (0.02, 0), (0, 0.3), (0.01, 0.15)])
def test_an_interval_covers_whichever_noise_is_larger_and_few_claims_are_false(runs, run_noise, post_noise):
    random, covered, false_claims = np.random.default_rng(0), [], []
    design = np.array([[1, *(number >> bit & 1 for bit in range(3))] for number in range(runs)], float)
    for _ in range(400):
        scores = design @ random.normal(0, post_noise, (4, 200)) + random.normal(0, 0.1, (runs, 200))
        regression = Regression(design, scores + random.normal(0, run_noise, (runs, 1)))
        contrasts = list(map(regression.contrast, np.eye(4)[1:]))
        covered += [each.estimate.includes_zero for each in contrasts]
        p_values = [each.p_value for each in contrasts]
        false_claims.append(min(p_values) < holm_threshold(p_values))
    assert 0.935 <= np.mean(covered) <= 0.995 and np.mean(false_claims) <= 0.07


def test_a_setting_that_clearly_hurts_gets_no_more_trials(tmp_path, monkeypatch):
    # This sampler learns nothing, so only the rule can keep the setting out.
    monkeypatch.setattr(Sampling, "_sampler", lambda _, seed: RandomSampler(seed))
    search = stored_search(tmp_path, AXES, budget={"trials": 34}, confirm={"seeds": 0})
    methods = [job.recipe.model.ensemble for job in Desk(search).play(score)]
    assert "late_fusion" in methods[:10] and set(methods[14:]) == {"none", "multi_task"}


def test_families_have_a_term_each_and_their_own_effects(tmp_path):
    def own_score(job):
        is_head, is_multi_task = job.recipe.model.kind == "frozen", job.recipe.model.ensemble == "multi_task"
        return score(job) + 0.002 * is_head - is_multi_task * (0.02 if is_head else 0.05)

    keys = {key: AXES[key] for key in ("model.ensemble", "train.seed")}
    kinds = {"ngram": {"train.dropout": {"uniform": [0, 0.5]}}, "frozen": {}}
    settings = {"sampler": "balanced", "budget": {"trials": 40}, "confirm": {"seeds": 0}}
    Desk(search := stored_search(tmp_path, keys, kinds=kinds, **settings)).play(own_score)
    found = [by_value(search, family)["multi_task"].estimate.mean for family in ("ngram", None, "frozen")]
    assert found == sorted(found) and found[::2] == pytest.approx([-0.05, -0.02], abs=0.002)
    overall = by_value(search)
    assert overall["frozen"].against == "ngram"
    assert (overall["0.5"].against, overall["0.5"].runs) == (0, len(search.runs.index("ngram").trials))


def noisy(search, count, posts=400, run_noise=0.0, post_noise=0.0, seeds=None):
    random = np.random.default_rng(0)
    of_filter = random.normal(0, post_noise, posts)
    for number in range(count):
        keys = {
            "hatexplain.filter": ["none", "all"][number % 2],
            "train.seed": number // 2 % (seeds or count),
        }
        f1s = 0.5 + random.normal(0, run_noise) + random.normal(0, 0.01, posts)
        add_run(search, f"trial-{number}", keys, f1s + number % 2 * (of_filter - of_filter.mean()))
    return effect_table(search)


@pytest.mark.parametrize(
    ("runs", "how", "conclusion"),
    [
        (8, {}, "no clear difference"),
        (4, {}, "too few trials"),
        (8, {"run_noise": 0.03}, "too few trials"),
        (8, {"seeds": 2}, "too few trials"),
        (8, {"posts": 3}, "too few trials"),
        (8, {"post_noise": 0.3}, "too few posts"),
    ],
)
def test_a_wide_interval_says_what_is_lacking(tmp_path, runs, how, conclusion):
    answers = noisy(
        empty_search(tmp_path, axes={"hatexplain.filter": {"choice": ["none", "all"]}}), runs, **how
    )
    assert [effect.conclusion for effect in answers.effects] == [conclusion]
    assert bool(answers.budget_needed()) == (conclusion == "too few trials")


def test_one_run_that_diverged_is_named_and_widens_nothing(tmp_path):
    search = empty_search(tmp_path, axes={"hatexplain.filter": {"choice": ["none", "all"]}})
    before = noisy(search, 12, run_noise=0.004).effects
    add_run(search, "diverged", {"hatexplain.filter": "all", "train.seed": 99}, [0.06] * 400)
    [after] = effect_table(search).effects
    assert astuple(after.estimate) == pytest.approx(astuple(before[0].estimate))
    assert "diverged" in " ".join(effect_notes(search))


def test_the_runs_that_are_said_to_be_enough_are(tmp_path):
    axes = {"hatexplain.filter": {"choice": ["none", "all"]}}
    [few] = noisy(empty_search(tmp_path, axes=axes), 12, run_noise=0.03).effects
    [more] = noisy(
        empty_search(tmp_path, "more", axes), round(12 * few.growth_needed), run_noise=0.03
    ).effects
    assert (more.estimate.high - more.estimate.low) / 2 == pytest.approx(USEFUL_REACH, rel=0.3)


def test_each_ablation_of_the_winner_gets_an_answer(tmp_path):
    keys = {"eda.operations": {"subset": ["rs"]}, "eda.alpha": {"choice": [0.3, 0.7]}}
    Desk(search := stored_search(tmp_path, keys, ablate=True, **SMALL)).play(score)
    found = {name: each.estimate.mean for name, each in effect_table(search).by_technique().items()}
    assert found == pytest.approx({"EDA": 0.1, "eda.alpha 0.7 against 0.3": 0}, abs=0.002)


def listed(folder, effects, **settings):
    search, random = empty_search(folder, **settings), np.random.default_rng(0)
    for number, (name, recipe) in enumerate(search.space.grid):
        f1s = 0.5 + effects.get(name.split()[0], 0) + random.normal(0, 0.1, 800)
        add_run(search, f"trial-{number}", recipe.to_keys(), f1s, requested=True)
    return effect_table(search)


def test_the_papers_rows_are_compared_as_they_stand(tmp_path):
    paper = Space.load("paper").content
    sizes = {"EDA": 0.05, "Late": -0.05, "Random": -0.4}
    answers = listed(tmp_path, sizes, axes=paper["space"], recipes=paper["recipes"])
    found = answers.by_technique()
    assert {name: each.conclusion for name, each in found.items()} == {
        "model.kind random against transformer": "hurt",
        "model.kind spacy against transformer": "no clear difference",
        "EDA": "helped",
        "HateXplain": "no clear difference",
        "Multi-task": "no clear difference",
        "Late fusion": "hurt",
    }
    assert found["EDA"].estimate.mean == pytest.approx(0.05, abs=0.015)
    assert found["Multi-task"].includes == ("train.epochs", "train.batch_size")
    assert not found["HateXplain"].includes and not answers.model.regression.freedom


def test_listed_recipes_that_differ_in_any_one_key_are_compared(tmp_path):
    recipes = [{"name": "Plain"}, {"name": "Long", "train.epochs": 5}]
    [effect] = listed(tmp_path, {"Long": 0.05}, axes=SEEDS, recipes=recipes).effects
    assert (effect.key, effect.value, effect.against) == ("train.epochs", 5, 2)
    assert (effect.conclusion, effect.runs, effect.includes) == ("helped", 3, ())


def test_a_list_is_ranked_by_its_means_and_not_by_a_lucky_seed(tmp_path):
    f1s = {2: [0.6, 0.61, 0.59], 3: [0.7, 0.5, 0.5], 4: [0.69, 0.68, 0.1]}
    recipes = [{"name": str(epochs), "train.epochs": epochs} for epochs in f1s]
    search = stored_search(tmp_path, SEEDS, recipes=recipes, confirm={"finalists": 1, "seeds": 0}, keep=1)
    Desk(search).play(lambda job: f1s[job.recipe.train.epochs][job.recipe.train.seed])
    assert [run.dev_f1 for run in ranked_runs(search)] == [0.61, 0.7, 0.69]
    assert search.record.winner.weights == ranked_runs(search)[0].id in with_weights(search)


def test_listed_recipes_keep_no_time_back_for_retrainings(tmp_path):
    recipes = [{"name": str(epochs), "train.epochs": epochs} for epochs in range(1, 9)]
    search = stored_search(
        tmp_path, SEEDS | {"model.kind": "ngram"}, recipes=recipes, budget={"time": "1000s"}
    )
    desk = Desk(search)
    while job := desk.next_job():
        desk.finish(job, score(job), seconds=38)
        desk.dispatcher._lease.started -= 38
    assert len(search.runs_for("trial")) == 24


@pytest.mark.parametrize("slots", [1, 14])
def test_the_baseline_runs_first_and_finalists_are_confirmed_on_any_number_of_workers(tmp_path, slots):
    """The first family is the slower one by its estimate, and the other is the slower one in fact."""
    kinds, seconds = {"transformer": RATES, "ngram": {"train.dropout": {"uniform": [0, 0.5]}}}, {"ngram": 40}
    search = stored_search(tmp_path, {}, kinds=kinds, **SMALL | {"budget": {"trials": 500, "time": "400s"}})
    desk, now, running = Desk(search, slots), 0, []
    while running := running + [
        (now + (own := seconds.get(job.recipe.model.kind, 15)), own, job) for job in iter(desk.next_job, None)
    ]:
        running.sort(key=lambda entry: entry[0])
        end, own, job = running.pop(0)
        desk.dispatcher._lease.started -= end - now
        now = end
        desk.finish(job, 0.5 + own / 1000, seconds=own)
    assert baseline_trial(search).id == "trial-001" and now < 400
    assert (
        compare(search).seeds >= 1 and search.runs[search.record.winner.trial].recipe["model.kind"] == "ngram"
    )


@pytest.mark.parametrize(("keys", "left_out"), [(RATES, 23), ({"train.epochs": 1}, 0)])
def test_only_trials_that_the_space_still_held_count_as_left_out(tmp_path, keys, left_out):
    search = stored_search(tmp_path, keys, budget={"time": "1s"})
    Desk(search, spent=100).play(score)
    assert trials_left_out(search) == left_out
