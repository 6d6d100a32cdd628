import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from search.analysis.axes import axis_views
from search.analysis.eda import eda_effects
from search.analysis.importance import parameter_importance
from search.analysis.snapshots import snapshots
from search.analysis.standings import standings
from search.report import charts
from search.report.plotting import Dot, f1_range, tick_labels, trial_dots
from tests.search.report.searches import add_run, add_trials, empty_search


def test_importance_finds_the_axis_that_matters_and_keeps_conditional_ones(tmp_path):
    importance = parameter_importance(add_trials(empty_search(tmp_path), 60))
    assert next(iter(importance.shares)) == "model.ensemble"
    assert importance.directions["model.ensemble"] == "multi_task"
    assert importance.shares["eda.alpha"] > 0
    assert sum(importance.shares.values()) == pytest.approx(1)
    assert (importance.best, importance.trials) == (5, 55)


def test_a_value_that_is_always_pruned_counts_towards_importance(tmp_path):
    search = empty_search(tmp_path)
    for number in range(20):
        keys = {
            "model.ensemble": ["none", "late_fusion"][number % 2],
            "eda.operations": ["sr"] * (number % 4 < 2),
        }
        add_run(search, str(number), keys, [0.5 + number / 100], state=["complete", "pruned"][number % 2])
    shares = parameter_importance(search).shares
    assert list(shares) == ["model.ensemble", "eda.operations.sr"]
    assert shares["model.ensemble"] > 0.8


@pytest.mark.parametrize("f1s", [[0.1, 0.2, 0.3, 0.4, 0.5], [0.5] * 12])
def test_no_importance_from_few_or_equal_trials(tmp_path, f1s):
    search = empty_search(tmp_path)
    for number, f1 in enumerate(f1s):
        add_run(search, str(number), {"eda.operations": ["sr", "rd"][: number % 3]}, [f1])
    assert parameter_importance(search) is None


@pytest.mark.parametrize(("slope", "lean", "member"), [(1, "higher", "with"), (-1, "lower", "without")])
def test_importance_says_in_which_direction(tmp_path, slope, lean, member):
    search = empty_search(tmp_path)
    for number in range(20):
        keys = {"train.learning_rate": 1e-5 * 1.1**number, "eda.operations": ["sr"] * (number > 9)}
        add_run(search, str(number), keys, [0.5 + slope * number / 100])
    directions = parameter_importance(search).directions
    assert directions["train.learning_rate"].startswith(lean) and directions["eda.operations.sr"] == member


def test_an_axis_compares_pruned_trials_with_the_others_only_at_equal_progress(tmp_path):
    search = empty_search(tmp_path)
    add_run(search, "plain", {}, [0.4])
    add_run(search, "sr", {"eda.operations": ["sr"], "eda.alpha": 0.1}, [0.6])
    add_run(search, "both", {"eda.operations": ["sr", "rd"], "eda.alpha": 0.8}, [0.8], state="pruned")
    add_run(search, "failed", {"eda.operations": ["sr"]}, [0], state="failed")
    trials = standings(search)
    end, early = snapshots(trials)
    views = {view.name: view.groups for view in axis_views(list(search.space.axes.values()), trials)}
    assert [[trial.run.id for trial in group.trials] for group in views["eda.alpha"]] == [["sr"], ["both"]]
    assert [end.median(group.trials) for group in views["eda.operations.sr"]] == [0.4, 0.6]
    assert early.label == "at 25% of the steps"
    assert [early.median(group.trials) for group in views["eda.operations.sr"]] == pytest.approx(
        [0.91 * 0.4, 0.91 * 0.7]
    )


def eda_of(folder, f1_of):
    axes = {"eda.operations": {"subset": ["sr", "rs", "rd"]}, "eda.alpha": {"choice": [0.1, 0.3, 0.7]}}
    search = empty_search(folder, axes=axes | {"model.ensemble": {"choice": ["none", "multi_task"]}})
    random = np.random.default_rng(0)
    for number in range(40):
        operations = [operation for operation in ("sr", "rd") if random.random() < 0.5]
        # Multi-task helps, and mostly comes with `rd`.
        is_multi_task = random.random() < (0.8 if "rd" in operations else 0.2)
        keys = {"eda.operations": operations, "eda.alpha": [0.1, 0.3, 0.7][number % 3]}
        keys["model.ensemble"] = "multi_task" if is_multi_task else "none"
        add_run(search, str(number), keys, [f1_of(keys) + 0.1 * is_multi_task + random.normal(0, 0.003)])
    trials = standings(search)
    return eda_effects(search.space, trials, snapshots(trials)[0])


def test_each_operation_gets_its_own_effect_and_not_that_of_its_company(tmp_path):
    found = eda_of(tmp_path, lambda keys: 0.5 + 0.03 * ("sr" in keys["eda.operations"])).operations
    assert found.keys() == {"sr", "rd"}
    assert abs(found["sr"].mean - 0.03) < found["sr"].reach < 0.005
    assert abs(found["rd"].mean) < found["rd"].reach < 0.005


def test_the_curve_of_alpha_starts_at_no_eda(tmp_path):
    found = eda_of(tmp_path, lambda keys: 0.5 - 0.1 * keys["eda.alpha"] * bool(keys["eda.operations"]))
    [curve] = charts.alpha_chart([found])["data"]
    assert curve["x"] == [0, 0.1, 0.3, 0.7]
    assert curve["y"] == pytest.approx([0, -0.01, -0.03, -0.07], abs=0.004)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return standings(add_trials(empty_search(tmp_path_factory.mktemp("one")), 1))[0]


@given(f1s=st.lists(st.floats(0.6, 0.7), min_size=8, max_size=20), outlier=st.floats(0, 0.3))
def test_every_dot_lies_on_the_scale(trial, f1s, outlier):
    low, high = f1_range([*f1s, outlier])
    [dots] = trial_dots([Dot(0, f1, trial) for f1 in [*f1s, outlier]], (low, high))
    assert all(low <= f1 <= high for f1 in dots["y"]) and dots["marker"]["symbol"][-1] == "triangle-down"


def test_encoders_that_end_alike_keep_their_names():
    names = ["FacebookAI/roberta-base", "answerdotai/ModernBERT-base", "distilbert/distilbert-base-uncased"]
    assert tick_labels(names) == ["roberta-base", "ModernBERT-base", "distilbert-base-<br>uncased"]
    assert tick_labels(["one/model", "two/model"]) == ["one/model", "two/model"]


def test_late_fusions_curve_lies_on_top_and_ends_at_its_trials_score(tmp_path):
    recipes = [{"name": "Plain"}, {"name": "Fused", "model.ensemble": "late_fusion"}]
    search = empty_search(tmp_path, axes={}, recipes=recipes)
    plain = add_run(search, "trial-001", {}, [0.7])
    add_run(search, "trial-002", {"model.ensemble": "late_fusion"}, [0.6]).reports = plain.reports
    under, over = charts.learning_chart(standings(search))["data"]
    assert (under["name"], over["name"], over["line"]["dash"]) == ("Plain", "Fused", "dot")
    assert over["y"] == [*under["y"], 0.6]
