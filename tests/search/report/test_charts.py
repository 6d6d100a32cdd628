from dataclasses import replace

import pytest

from search.analysis.standings import standings
from search.report import charts
from tests.search.report.searches import add_run, empty_search, won_by_a_vote


def drawn(chart, search):
    return chart(standings(search), charts.family_colours(search))


def test_each_family_has_its_own_best_against_time_within_the_bounds(tmp_path):
    search = empty_search(tmp_path)
    for number, (kind, f1, false_alarms) in enumerate(
        [("frozen", 0.5, 0), ("transformer", 0.7, 0), ("frozen", 0.9, 0.5), ("frozen", 0.6, 0)]
    ):
        add_run(search, str(number), {}, [f1], false_alarms=false_alarms, family=kind)
    frozen, transformer, dots, _ = drawn(charts.time_chart, search)["data"]
    assert (frozen["y"], transformer["y"]) == ([0.5, 0.6, 0.6], [0.7, 0.7])
    assert frozen["x"] == pytest.approx([40 / 60, 160 / 60, 160 / 60], abs=0.001)
    assert (dots["name"], dots["marker"]["symbol"]) == ("frozen", ["circle", "x", "circle"])


def test_a_diverged_trial_does_not_flatten_the_others(tmp_path):
    search = empty_search(tmp_path)
    for number, f1 in enumerate([0.6, 0.61, 0.62, 0.63, 0.64, 0.1]):
        add_run(search, str(number), {}, [f1])
    chart = drawn(charts.speed_chart, search)
    (low, high), [dots] = chart["layout"]["yaxis"]["range"], chart["data"]
    assert 0.55 < low < min(dots["y"]) and max(dots["y"]) < high
    assert dots["marker"]["symbol"] == ["circle"] * 5 + ["triangle-down"]


def test_the_kept_weights_are_marked_at_their_final_score(tmp_path):
    search = empty_search(tmp_path)
    run = add_run(search, "trial-001", {}, [0.7])
    best, worse = run.reports[-1], run.reports[0]
    run.reports = [replace(best, progress=0.5), replace(worse, progress=1)]
    _, curve, kept = drawn(charts.learning_chart, search)["data"]
    assert curve["y"][-1] < 0.7 and (kept["x"], kept["y"]) == ([0.5], [0.7])


def test_a_family_has_one_colour_in_every_chart_also_if_another_has_no_complete_trial(tmp_path):
    search = empty_search(tmp_path, axes={"model.kind": {"choice": ["frozen", "ngram", "transformer"]}})
    for kind, f1, state in [
        ("frozen", 0.5, "pruned"),
        ("ngram", 0.6, "complete"),
        ("transformer", 0.7, "complete"),
    ]:
        add_run(search, f"of-{f1}", {"model.kind": kind}, [f1], state=state)
    colours = charts.family_colours(search)
    assert len(set(colours.values())) == 3
    for chart in (charts.time_chart, charts.speed_chart, charts.learning_chart):
        named = [trace for trace in drawn(chart, search)["data"] if trace["showlegend"]]
        assert len(named) >= 2
        for trace in named:
            [family] = [family for family in colours if family in trace["name"]]
            assert trace.get("line", trace["marker"])["color"] == colours[family]


def test_the_winner_is_drawn_at_the_f1_of_its_scorecard(tmp_path):
    search = won_by_a_vote(tmp_path, "drawn", 4)
    assert drawn(charts.speed_chart, search)["data"][-1]["y"] == [search.scorecard.dev_f1]
