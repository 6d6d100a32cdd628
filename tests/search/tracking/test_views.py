"""What MLflow's table, its Compare page and the parent run show."""

import json
from itertools import islice

import pandas as pd
import pytest

from search.space.space import Space
from search.space.space_file import shipped_spaces
from search.store.connection import connect
from search.store.runs import Run
from search.store.search import Verdict, Winner
from search.store.tags import RUN_TAG
from search.tracking import views
from search.tracking.naming import claim_name
from tests.search.report.searches import (
    KINDS,
    SHARED_AXES,
    add_run,
    empty_search,
    finish,
    give_scorecard,
    mirrored,
)
from tests.search.searches import mlflow_runs


def table(search):
    experiment = connect().get_experiment(mlflow_runs(search)[0].info.experiment_id)
    view = json.loads(experiment.tags[views.VIEW_TAG])
    order = [f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"]
    runs = connect().search_runs([experiment.experiment_id], view["searchFilter"], order_by=order)
    return [(run.info.run_name, run.data.tags[views.STANDING_TAG]) for run in runs]


def win(search, run_id, **figures):
    search.record.winner = Winner(trial=search.runs[run_id].of or run_id, weights=run_id, why="")
    give_scorecard(search, **figures)
    search.record.stage, search.record.verdict = "finished", Verdict(version=1, promoted=True, reason="")
    mirrored(search)


def test_the_winner_sorts_first_and_a_trial_over_a_bound_last(tmp_path):
    search = empty_search(tmp_path, "ranked")
    add_run(search, "noisy", {}, [0.9], false_alarms=0.5)
    add_run(search, "pruned", {}, [0.8], state="pruned")
    add_run(search, "lucky", {}, [0.7])
    add_run(search, "steady", {"eda.operations": ["sr"], "eda.alpha": 0.3}, [0.6])
    add_run(search, "again", {}, [0.62], "confirmation", of="steady")
    add_run(search, "worse", {}, [0.61], "confirmation", of="steady")
    win(search, "again", dev_f1=0.615)
    rest = [("steady", "complete"), ("pruned", "pruned at 25%"), ("noisy", "too many false alarms")]
    assert table(search) == [("again", "winner"), ("lucky", "complete"), *rest]
    nested = mlflow_runs(search)[1]
    assert search.scorecard.metrics().items() <= nested["again"].data.metrics.items()
    assert [nested[name].data.params["eda.alpha"] for name in ("steady", "lucky")] == ["0.3", "0"]

    add_run(search, "later", {}, [0.65])
    win(search, "later")
    assert table(search) == [("later", "winner"), ("lucky", "complete"), ("again", "complete"), *rest]
    parent, nested = mlflow_runs(search)
    assert parent.data.metrics["best_dev_span_f1"] == 0.7
    assert nested["again"].data.metrics["dev_span_f1"] == 0.62


def test_a_trial_that_was_logged_without_its_rank_gets_it_on_a_resume(tmp_path):
    search = empty_search(tmp_path, "unranked")
    add_run(search, "early", {}, [0.7])
    experiment = connect().get_run(claim_name(search)).info.experiment_id
    early = connect().create_run(experiment, tags={RUN_TAG: "early"}, run_name="early")
    connect().set_terminated(early.info.run_id)
    add_run(search, "late", {}, [0.6])
    mirrored(search)
    assert table(search) == [("early", "complete"), ("late", "complete")]
    assert len({frozenset(run.data.params) for run in mlflow_runs(search)[1].values()}) == 1


@pytest.mark.parametrize("name", shipped_spaces())
def test_the_chart_of_a_shipped_space_can_draw_every_trial(name):
    space = Space.load(name)
    blanks, view = views.blank_parameters(space), json.loads(views.trials_view(space))
    recipes = [each for family in space.each_family.values() for each in islice(family.samples(seed=1), 40)]
    runs = [Run(id="any", purpose="trial", recipe=recipe.to_keys(), started=0) for recipe in recipes]
    logged = [views.parameters(blanks, run) for run in runs]
    assert len(set(map(frozenset, logged))) == 1
    [chart] = view["compareRunCharts"]
    assert 1 <= len(chart["selectedParams"]) <= 6
    for key in chart["selectedParams"]:
        assert len({pd.isna(pd.to_numeric(each[key], "coerce")) for each in logged}) == 1


def test_the_table_has_all_drawn_settings_and_the_chart_those_that_all_trials_share():
    space = Space.load({"space": SHARED_AXES, "kinds": KINDS})
    view = json.loads(views.trials_view(space))
    assert {f"params.`{key}`" for key in [*SHARED_AXES, "head.width"]} <= set(view["selectedColumns"])
    # That axis would mix numbers and "none".
    expected = {"family", *SHARED_AXES} - {"train.damp_above"}
    assert set(view["compareRunCharts"][0]["selectedParams"]) == expected


def test_users_text_stays_text_in_the_text(tmp_path):
    recipes = [{"name": "Plain"}, {"name": "Other", "model.encoder": "![x](y)"}]
    search = empty_search(tmp_path, axes={"model.ensemble": "none"}, recipes=recipes)
    for number, listed in enumerate(search.space.grid):
        add_run(search, f"trial-{number}", listed.recipe.to_keys(), [0.5] * 690, requested=True)
    record = finish(search).record
    text = views.description(search, record.winner, record.verdict)
    assert "&#33;&#91;x&#93;(y)" in text and "![x]" not in text
    assert all(part in text for part in ("models:/bertoxic@champion", "8.2%", "5.7%", "11.4%"))
