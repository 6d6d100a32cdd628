"""Which pairs a search trains, and what it says of each technique. No Ray runs here."""

import numpy as np
import pytest

from search.policy.answers import answers
from search.policy.figures import trials_left_out
from search.policy.next_runs import MOST_PAIRED_RUNS
from search.policy.techniques import SWITCHES, varied_techniques
from search.space.space import Space
from search.store.weights import with_weights
from tests.search.report.searches import add_run, empty_search
from tests.search.searches import RATES, Desk, stored_search

HEADS = {
    "model.kind": "frozen",
    "head.learning_rate": {"log_uniform": [1e-3, 1e-2]},
    "model.ensemble": {"choice": ["none", "late_fusion", "multi_task"]},
    "eda.operations": {"subset": ["rs", "rd"]},
    "eda.alpha": {"choice": [0.1, 0.7]},
    "hatexplain.filter": {"choice": ["none", "all", "toxic_only"]},
}
COUNTS = ["train.harmless_comments", "train.group_swaps", "train.respellings", "train.harmless_lookalikes"]
SMALL = {"budget": {"trials": 4}, "confirm": {"finalists": 1, "seeds": 2}, "keep": 1}


@pytest.fixture(autouse=True)
def _the_sample_is_enough(monkeypatch):
    monkeypatch.setattr("search.policy.answers.MIN_PAIRED_POSTS", 80)


def score(job):
    recipe = job.recipe
    return 0.5 + 0.1 * bool(recipe.eda.operations) - 0.1 * (recipe.model.ensemble == "late_fusion")


def paired_runs(search):
    return [run for run in search.of_kind("retraining") if "-pair-" in run.id]


def test_every_switch_is_a_recipe_key_with_that_value_for_off():
    base = Space.parse({"space": {key: off for key, (_, off) in SWITCHES.items()}}).base.all_keys()
    assert all(base[key] == off for key, (_, off) in SWITCHES.items())


def test_a_technique_is_varied_if_the_space_switches_it_or_its_amount():
    keys = {
        "train.harmless_sentences": {"choice": [10, 20]},
        "train.group_swaps": {"int_uniform": [0, 100]},
        "hatexplain.filter": "all",
        "model.ensemble": {"choice": ["multi_task", "late_fusion"]},
    }
    assert [technique.name for technique in varied_techniques(Space.parse({"space": keys}))] == [
        "Group swaps",
        "model.ensemble = late_fusion, in place of multi_task",
        "Harmless sentences (20 in place of 10)",
    ]


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize(("counts", "pairs"), [([], 2), (COUNTS, 1)])
def test_heads_get_a_pair_for_each_technique_from_few_runs(tmp_path, slots, counts, pairs):
    search = stored_search(tmp_path, HEADS | {key: {"choice": [0, 5]} for key in counts}, **SMALL)
    desk = Desk(search, slots)
    while jobs := list(iter(desk.next_job, None)):
        # Late fusion can then take over the baseline's tagger.
        assert all("trial-001" in with_weights(search) for job in jobs if "pair" in job.run_id)
        for job in jobs:
            desk.finish(job, score(job))
    found = {answer.technique: answer for answer in answers(search)}
    assert len(paired_runs(search)) == MOST_PAIRED_RUNS and len(found) == 4 + len(counts)
    assert {answer.pairs for answer in found.values()} == {pairs}
    effects = {name: round(answer.effect.mean, 6) for name, answer in found.items()}
    assert effects == dict.fromkeys(found, 0) | {"EDA": 0.1, "Late fusion": -0.1}


def test_runs_that_make_a_pair_are_not_trained_again(tmp_path):
    keys = {"model.kind": "frozen", "train.group_swaps": {"choice": [0, 5]}}
    search = stored_search(tmp_path, keys, budget={"trials": 2}, confirm={"finalists": 2, "seeds": 2})
    Desk(search).play(score)
    assert [answer.pairs for answer in answers(search)] == [3] and not paired_runs(search)


def test_a_technique_that_the_baseline_has_is_switched_off(tmp_path):
    keys = HEADS | {"train.respellings": {"choice": [0, 5]}}
    keys["train.group_swaps"] = {"choice": [5, 9]}
    start = {"train.group_swaps": 5, "model.ensemble": "multi_task", "train.respellings": 5}
    search = stored_search(tmp_path, keys, start_with=[start], **SMALL)
    Desk(search).play(score)
    assert "without Respellings" in {run.change for run in paired_runs(search)}
    assert all(answer.effect for answer in answers(search))


def test_a_pair_that_fails_is_said_to(tmp_path):
    desk = Desk(stored_search(tmp_path, HEADS, **SMALL))
    while job := desk.next_job():
        desk.fail(job) if job.recipe.model.ensemble == "multi_task" else desk.finish(job, 0.5)
    line = str(answers(desk.search)[-1])
    assert line.startswith("Multi-task was not measured: trial-001-") and line.endswith("a pair, failed.")


def test_fine_tuning_trains_pairs_only_when_asked(tmp_path):
    keys = RATES | {"hatexplain.filter": {"choice": ["none", "all"]}}
    search = stored_search(tmp_path, keys, **SMALL)
    Desk(search).play(score)
    [answer] = answers(search)
    assert answer.reading == "was not measured" and "ablate=true" in str(answer) and not paired_runs(search)
    search = stored_search(tmp_path, keys, "asked", ablate=True, **SMALL)
    Desk(search).play(score)
    assert answers(search)[0].pairs == 2


def test_too_few_posts_get_no_pairs(tmp_path, monkeypatch):
    monkeypatch.setattr("search.policy.answers.MIN_PAIRED_POSTS", 81)
    Desk(search := stored_search(tmp_path, HEADS, **SMALL)).play(score)
    assert not paired_runs(search) and "80 posts are too few" in str(answers(search)[0])


def test_measuring_takes_at_most_a_fifth_of_the_time(tmp_path):
    search = stored_search(tmp_path, HEADS, **SMALL | {"budget": {"trials": 4, "time": "1000s"}})
    Desk(search).play(score, seconds=60)
    assert sum(run.seconds for run in search.of_kind("retraining") if not run.may_win) == 180


def test_each_ablation_of_the_winner_gets_an_answer(tmp_path):
    keys = {"eda.operations": {"subset": ["rs"]}, "eda.alpha": {"choice": [0.3, 0.7]}}
    Desk(search := stored_search(tmp_path, keys, ablate=True, **SMALL)).play(score)
    found = {each.technique: each for each in answers(search) if "ablation" in each.setting}
    effects = {
        name.partition(" =")[0]: (round(each.effect.mean, 6), each.pairs) for name, each in found.items()
    }
    assert effects == {"eda.operations without rs": (-0.1, 2), "eda.alpha": (0, 2)}


def listed(folder, effects, **settings):
    search, random = empty_search(folder, **settings), np.random.default_rng(0)
    for number, (name, recipe) in enumerate(search.space.grid):
        f1s = 0.5 + effects.get(name.split()[0], 0) + random.normal(0, 0.1, 400)
        add_run(search, f"trial-{number}", recipe.to_keys(), f1s, requested=True)
    search.record.stage = "finished"
    return {answer.technique: answer for answer in answers(search)}


def test_the_papers_rows_are_compared_as_they_stand(tmp_path):
    paper = Space.load("paper").content
    found = listed(tmp_path, {"EDA": 0.05, "Late": -0.05}, axes=paper["space"], recipes=paper["recipes"])
    assert {name: answer.reading for name, answer in found.items()} == {
        "EDA": "helped",
        "HateXplain": "made no clear difference",
        "Multi-task": "made no clear difference",
        "Late fusion": "hurt",
    }
    assert "other changes, to train.epochs and train.batch_size" in str(found["Multi-task"])
    assert all("leaves out the noise between seeds" in str(answer) for answer in found.values())
    assert f"rules out a gain over {found['HateXplain'].effect.high + 0.0005:.3f}" in str(found["HateXplain"])


def test_listed_recipes_that_differ_in_any_one_key_are_compared(tmp_path):
    recipes = [{"name": "Plain"}, {"name": "Long", "train.epochs": 5}]
    found = listed(tmp_path, {"Long": 0.05}, axes={"train.seed": {"choice": [0, 1, 2, 3]}}, recipes=recipes)
    [answer] = found.values()
    assert str(answer).startswith("train.epochs = 5, in place of 2 helped: +0.0")
    assert (answer.pairs, answer.remark) == (4, "")


@pytest.mark.parametrize(
    ("posts", "alarms", "words"),
    [
        (3, 0, "was not measured: the dev set's 3 posts are too few"),
        (50, 0.5, "With it, a run broke a bound"),
    ],
)
def test_what_spoils_an_answer_is_said(tmp_path, posts, alarms, words):
    search = empty_search(tmp_path)
    add_run(search, "plain", {}, [0.5] * posts)
    add_run(search, "eda", {"eda.operations": ["sr"]}, [0.6] * posts, false_alarms=alarms)
    assert words in str(answers(search)[0])


@pytest.mark.parametrize(("keys", "left_out"), [(RATES, 23), ({"train.epochs": 1}, 0)])
def test_only_trials_that_the_space_still_held_count_as_left_out(tmp_path, keys, left_out):
    search = stored_search(tmp_path, keys, budget={"time": "1s"})
    Desk(search, spent=100).play(score)
    assert trials_left_out(search) == left_out
