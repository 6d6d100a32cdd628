"""A space written in Python, and a user's own sampler and pruner. No Ray runs here."""

from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from ray import tune

from bertoxic import BertoxicError
from search import run_search
from search.execution.tune.domains import as_written
from search.scheduling.study import whole_study
from search.space.space import Space
from search.store.search import Search
from tests.search.searches import Desk, stored_search

PLANE = {"train.warmup": {"uniform": [0, 0.9]}, "train.weight_decay": {"uniform": [0, 0.9]}}
ALONE = {"confirm": {"seeds": 0}}


def height(job):
    return 1 - (job.recipe.train.warmup - 0.2) ** 2 - (job.recipe.train.weight_decay - 0.2) ** 2


@pytest.mark.parametrize(
    ("key", "given", "written"),
    [
        ("train.dropout", tune.uniform(0, 0.5), {"uniform": [0, 0.5]}),
        ("train.learning_rate", tune.loguniform(1e-5, 1e-3), {"log_uniform": [1e-5, 1e-3]}),
        ("train.batch_size", tune.randint(8, 33), {"int_uniform": [8, 32]}),
        ("train.dropout", tune.quniform(0.1, 0.3, 0.1), {"choice": [0.1, 0.2, 0.3]}),
        ("eda.operations", tune.choice([[], ("rs", "rd")]), {"choice": [[], ["rs", "rd"]]}),
        ("train.batch_size", tune.grid_search([8, 16]), {"choice": [8, 16]}),
        ("train.batch_size", IntDistribution(8, 24, step=8), {"choice": [8, 16, 24]}),
        ("train.batch_size", IntDistribution(8, 64, log=True), {"log_uniform": [8, 64]}),
        ("train.dropout", FloatDistribution(0.2, 0.2), 0.2),
        ("train.damp_above", CategoricalDistribution([None, 4]), {"choice": [None, 4]}),
        ("train.dropout", {"choice": np.array([0.25, 0.5])}, {"choice": [0.25, 0.5]}),
        ("data.train", Path("mine.csv"), "mine.csv"),
    ],
)
def test_a_distribution_gives_the_space_that_a_file_would(key, given, written):
    section, name = key.split(".")
    expected = Space.load({"space": {key: written}})
    for content in ({key: given}, {section: {name: given}}, {"space": {key: given}}):
        space = Space.load(as_written(content))
        assert (space.axes, space.fixed) == (expected.axes, expected.fixed)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (
            {"train.dropout": tune.randn(0.2, 0.1)},
            {},
            "train.dropout has a distribution that cannot be stored",
        ),
        ({"train.dropout": tune.sample_from(lambda _: 0.1)}, {}, "cannot be stored"),
        ({"train.dropuot": 0.1}, {}, "Did you mean 'train.dropout'"),
        (["quick"], {}, "a name, a file or a dict"),
        ({}, {"sampler": optuna.samplers.TPESampler}, "an object from optuna.samplers"),
        ({}, {"pruner": "asha"}, "'median'"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(space, options, message):
    with pytest.raises(BertoxicError, match=message):
        run_search(space, **options)


@pytest.mark.parametrize(
    "sampler",
    [optuna.samplers.QMCSampler, optuna.samplers.RandomSampler, optuna.samplers.NSGAIISampler],
)
def test_any_sampler_proposes_the_trials_and_hears_how_they_end_also_after_a_resume(tmp_path, sampler):
    heard = []

    class Spy(sampler):
        def after_trial(self, study, trial, state, values):
            if state == TrialState.COMPLETE:
                heard.append((trial.params["train.warmup"], values[0], len(study.get_trials(states=[state]))))
            super().after_trial(study, trial, state, values)

    search = stored_search(tmp_path, PLANE, budget={"trials": 8}, **ALONE)
    for count in (4, 4):
        search = Search.read(search.folder)
        search.sampler, desk = Spy(seed=0), None
        desk = Desk(search)
        for _ in range(count):
            desk.finish(job := desk.next_job(), height(job))
    told = [run for number, run in enumerate(search.runs_for("trial")) if number not in (3, 7)]
    assert [warmup for warmup, *_ in heard] == pytest.approx(
        [run.recipe["train.warmup"] for run in told], 1e-3
    )
    assert [(f1, known) for _, f1, known in heard] == [(run.dev_f1, int(run.id[-1]) - 1) for run in told]


def test_a_grid_s_sampler_ends_the_search_with_its_grid(tmp_path):
    grid = {"train.warmup": [0.1, 0.2], "train.weight_decay": [0.3, 0.4]}
    search = stored_search(tmp_path, PLANE, budget={"trials": 20}, **ALONE)
    search.sampler = optuna.samplers.GridSampler(grid)
    desk, points = Desk(search, slots=3), []
    while wave := list(iter(desk.next_job, None)):
        for job in wave:
            desk.finish(job, height(job))
            points.append((job.recipe.train.warmup, job.recipe.train.weight_decay))
    assert sorted(points[1:]) == [(0.1, 0.3), (0.1, 0.4), (0.2, 0.3), (0.2, 0.4)]


def test_a_pruner_judges_each_report_as_it_is_but_never_the_baseline_s(tmp_path):
    search = stored_search(tmp_path, PLANE, **ALONE)
    search.pruner = optuna.pruners.ThresholdPruner(lower=0.5, n_warmup_steps=20)
    desk = Desk(search, slots=3)
    baseline, poor, good = (desk.next_job() for _ in range(3))
    assert not desk.report(baseline, 0.1, 0.3) and not desk.report(poor, 0.49, 0.1)
    assert desk.report(poor, 0.49, 0.3) and not desk.report(good, 0.51, 0.3)


def test_the_study_has_plain_values_and_a_broken_bound_as_a_constraint(tmp_path):
    keys = {"train.batch_size": {"choice": [8, 16, 32]}, "model.ensemble": {"choice": ["none"]}}
    desk = Desk(stored_search(tmp_path, keys, **ALONE))
    desk.finish(desk.next_job(), 0.5)
    desk.finish(desk.next_job(), 0.9, slack=-0.1)
    desk.fail(desk.next_job())
    study = whole_study(desk.search)
    assert [(each.value, each.state.name) for each in study.trials] == [
        (0.5, "COMPLETE"),
        (0.9, "COMPLETE"),
        (None, "FAIL"),
    ]
    assert study.best_params == {"train.batch_size": 16, "model.ensemble": "none"}
