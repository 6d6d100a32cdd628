"""What MLflow's table, its Compare page and the parent run show."""

import json

from search import driver
from search.space.space import Space
from search.store.connection import connect
from search.store.search import Verdict, Winner
from search.tracking import views
from search.tracking.mirror import Mirror
from search.tracking.naming import claim_name
from tests.search.report.searches import add_run, empty_search, finish, give_scorecard
from tests.search.searches import mlflow_runs


def write(search):
    mirror = Mirror(search)
    for run in search.runs_for("trial"):
        mirror.write_run(run, ending=False)
    mirror.write_parent()
    mirror.write_space()


def table(search):
    experiment = connect().get_experiment(mlflow_runs(search)[0].info.experiment_id)
    view = json.loads(experiment.tags[views.VIEW_TAG])
    order = [f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"]
    runs = connect().search_runs([experiment.experiment_id], view["searchFilter"], order_by=order)
    return [(run.info.run_name, run.data.tags[views.STANDING_TAG]) for run in runs]


def test_the_winner_sorts_first_and_a_trial_over_a_bound_last(tmp_path):
    search = empty_search(tmp_path, "ranked")
    search.record.run_id = claim_name(search)
    add_run(search, "noisy", {}, [0.9], false_alarms=0.5)
    add_run(search, "pruned", {}, [0.8], state="pruned")
    add_run(search, "lucky", {}, [0.7])
    add_run(search, "steady", {"eda.operations": ["sr"], "eda.alpha": 0.3}, [0.6])
    search.record.set_winner(Winner(trial="steady", weights="steady", why=""))
    give_scorecard(search)
    search.record.stage, search.record.verdict = "finished", Verdict(version=1, promoted=True, reason="")
    write(search)
    rest = [("pruned", "pruned at 25%"), ("noisy", "too many false alarms")]
    assert table(search) == [("steady", "winner"), ("lucky", "complete"), *rest]
    assert {name: run.data.params["eda.alpha"] for name, run in mlflow_runs(search)[1].items()} == {
        "steady": "0.3",
        **dict.fromkeys(["noisy", "pruned", "lucky"], "0"),
    }

    driver.extend(search, 30, None)
    add_run(search, "later", {}, [0.65])
    search.record.set_winner(Winner(trial="later", weights="later", why=""))
    give_scorecard(search)
    search.record.verdict = Verdict(version=2, promoted=True, reason="")
    write(search)
    assert mlflow_runs(search)[0].data.metrics["best_dev_span_f1"] == 0.7
    assert table(search) == [("later", "winner"), ("lucky", "complete"), ("steady", "complete"), *rest]


def test_all_trials_of_a_shipped_space_log_the_same_parameters(tmp_path):
    search = empty_search(tmp_path)
    for name in ("quick", "full", "paper"):
        space = search.space = Space.load(name)
        ends = [{key: axis.extremes()[end] for key, axis in space.axes.items()} for end in (0, -1)]
        runs = [add_run(search, "any", keys, [0.5]) for keys in space.start_with or ends]
        assert len({frozenset(views.parameters(views.blank_parameters(space), run)) for run in runs}) == 1


def test_the_view_has_the_drawn_settings_and_its_chart_loses_no_trial(tmp_path):
    axes = {"train.damp_above": {"choice": [None, 4]}, "train.learning_rate": {"log_uniform": [1e-5, 1e-3]}}
    axes |= {"eda.operations": {"subset": ["sr"]}, "train.epochs": 1}
    view = json.loads(views.trials_view(Space.load({"space": axes})))
    drawn = ["eda.operations", "train.learning_rate", "train.damp_above"]
    assert view["selectedColumns"][3:] == [f"params.`{key}`" for key in drawn]
    assert view["compareRunCharts"][0]["selectedParams"] == ["eda.operations", "train.learning_rate"]


def test_users_text_stays_text_in_the_story(tmp_path):
    recipes = [{"name": "Plain"}, {"name": "Other", "model.encoder": "![x](y)"}]
    search = empty_search(tmp_path, axes={"model.ensemble": "none"}, recipes=recipes)
    for number, listed in enumerate(search.space.grid):
        add_run(search, f"trial-{number}", listed.recipe.to_keys(), [0.5] * 690, requested=True)
    record = finish(search).record
    story = views.story(search, record.winner, record.verdict)
    assert "- model.encoder &#33;&#91;x&#93;(y) against" in story
    assert "The gate said then: " in story and "models:/bertoxic@champion" in story
    assert "8.2% (5.7% to 11.4%, of 400 " in story
