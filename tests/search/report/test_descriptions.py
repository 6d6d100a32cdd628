import pytest

from search.report.axes import axis_views, widest_contrast
from search.report.importance import parameter_importance
from search.report.standings import standings
from tests.search.report.searches import add_run, add_trials, empty_search


def test_importance_finds_the_axis_that_matters_and_keeps_conditional_ones(tmp_path):
    importance = parameter_importance(add_trials(empty_search(tmp_path), 60))
    assert next(iter(importance.shares)) == "model.ensemble"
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


def test_an_axis_shows_only_the_trials_that_it_mattered_to(tmp_path):
    search = empty_search(tmp_path)
    add_run(search, "plain", {}, [0.4])
    add_run(search, "sr", {"eda.operations": ["sr"], "eda.alpha": 0.1}, [0.6])
    add_run(search, "both", {"eda.operations": ["sr", "rd"], "eda.alpha": 0.8}, [0.9], state="pruned")
    add_run(search, "failed", {"eda.operations": ["sr"]}, [0], state="failed")
    views = {
        view.name: [([trial.run.id for trial in group.trials], group.median_f1) for group in view.groups]
        for view in axis_views(list(search.space.axes.values()), standings(search))
    }
    assert views["eda.alpha"] == [(["sr"], 0.6), (["both"], None)]
    assert views["eda.operations.sr"] == [(["plain"], 0.4), (["sr", "both"], 0.6)]


def test_the_widest_contrast_is_on_the_axis_that_matters(tmp_path):
    search = add_trials(empty_search(tmp_path), 60)
    contrast = widest_contrast(axis_views(list(search.space.axes.values()), standings(search)))
    assert (contrast.axis, contrast.higher.label) == ("model.ensemble", "multi_task")
