"""The links of `bertoxic ui` in real Chromium, on a laptop's screen."""

import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from search.ui.mlflow_ui import links
from tests.browsing import served
from tests.search.report.searches import mirrored, won_by_a_vote

pytestmark = pytest.mark.system

PATIENCE = 120_000
AXES = ["family", "model.ensemble", "eda.operations", "hatexplain.filter", "eda.alpha", "selection_f1"]
# The lines are on a canvas, so they are counted in what React gave the chart to draw.
LINES = """chart => {
  const fiber = Object.keys(chart).find(key => key.startsWith("__reactFiber"));
  return chart[fiber].return.memoizedProps.data.length;
}"""


def assert_the_table(page, search):
    def cell(row, name):
        return page.locator(f".ag-row[row-index='{row}'] [col-id$='`{name}`']")

    ranked = [search.runs["vote-1"], *search.leaderboard()]
    for row, run in enumerate(ranked):
        expect(cell(row, "Run Name").get_by_role("link")).to_have_text(run.id, timeout=PATIENCE)
        expect(cell(row, "selection_f1")).to_have_text(str(run.selection_f1), timeout=PATIENCE)
    card = search.scorecard
    shown = {"standing": "winner", "expected_f1": card.expected_f1, "dev_span_f1": card.dev_f1}
    for name, value in shown.items():
        expect(cell(0, name)).to_have_text(str(value))
    for name in (*shown, "selection_f1", "family"):
        expect(cell(0, name)).to_be_in_viewport(ratio=0.9)


def assert_the_chart(page, search):
    labels = page.locator(".parcoords .dimension .label")
    expect(labels).to_have_text(AXES, timeout=PATIENCE)
    assert page.locator(".parcoords").evaluate(LINES) == len(search.runs)
    boxes = [label.bounding_box() for label in labels.all()]
    assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(boxes))


def test_the_links_always_show_the_winner_first_and_a_line_for_every_trial(browser, ready_home, tmp_path):
    search = mirrored(won_by_a_vote(tmp_path, "few", 9))
    with served("ui") as next_link, browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, table, chart = context.new_page(), next_link(), next_link()
        page.set_default_timeout(PATIENCE)
        page.goto(table)
        assert_the_table(page, search)
        page.reload()
        assert_the_table(page, search)
        page.get_by_role("link", name="vote-1").click()
        page.wait_for_url(re.compile("/runs/"))
        page.go_back()
        assert_the_table(page, search)

        # Without the view's name in the address, the browser keeps what the user changes.
        page.goto(table.partition("&")[0])
        page.get_by_test_id("clear-button").click()
        expect(page.get_by_role("link", name="trial-001")).to_have_count(0, timeout=PATIENCE)
        page.goto(table)
        assert_the_table(page, search)
        page.goto(chart)
        assert_the_chart(page, search)

        # This link drops the mode from the address, and in the other mode there is no registry.
        page.locator("a[href='#/']").first.click()
        expect(page.get_by_role("link", name="Model registry")).to_be_visible(timeout=PATIENCE)

        search = mirrored(won_by_a_vote(tmp_path, "many", 200))
        page.goto(links(table.partition("/#")[0])[1])
        assert_the_chart(page, search)
