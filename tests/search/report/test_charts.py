from dataclasses import replace

import pytest

from search.analysis.standings import standings
from search.report import charts
from tests.search.report.searches import add_run, empty_search


def test_each_family_has_its_own_best_against_time_within_the_bounds(tmp_path):
    search = empty_search(tmp_path)
    for number, (kind, f1, false_alarms) in enumerate(
        [("frozen", 0.5, 0), ("transformer", 0.7, 0), ("frozen", 0.9, 0.5), ("frozen", 0.6, 0)]
    ):
        add_run(search, str(number), {}, [f1], false_alarms=false_alarms).recipe["model.kind"] = kind
    frozen, transformer, dots, _ = charts.time_chart(standings(search))["data"]
    assert (frozen["y"], transformer["y"]) == ([0.5, 0.6, 0.6], [0.7, 0.7])
    assert frozen["x"] == pytest.approx([40 / 60, 160 / 60, 160 / 60], abs=0.001)
    assert (dots["name"], dots["marker"]["symbol"]) == ("frozen", ["circle", "x", "circle"])


def test_a_diverged_trial_does_not_flatten_the_others(tmp_path):
    search = empty_search(tmp_path)
    for number, f1 in enumerate([0.6, 0.61, 0.62, 0.63, 0.64, 0.1]):
        add_run(search, str(number), {}, [f1])
    chart = charts.speed_chart(standings(search))
    (low, high), [dots] = chart["layout"]["yaxis"]["range"], chart["data"]
    assert 0.55 < low < min(dots["y"]) and max(dots["y"]) < high
    assert dots["marker"]["symbol"] == ["circle"] * 5 + ["triangle-down"]


def test_the_kept_weights_are_marked_at_their_final_score(tmp_path):
    search = empty_search(tmp_path)
    run = add_run(search, "trial-001", {}, [0.7])
    best, worse = run.reports[-1], run.reports[0]
    run.reports = [replace(best, progress=0.5), replace(worse, progress=1)]
    curve, kept = charts.learning_chart(standings(search))["data"]
    assert curve["y"][-1] < 0.7 and (kept["x"], kept["y"]) == ([0.5], [0.7])
