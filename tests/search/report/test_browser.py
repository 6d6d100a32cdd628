"""The report, MLflow's UI and `bertoxic try` in real Chromium, at a laptop's width and a phone's."""

import html
import json
import re
from contextlib import contextmanager
from xml.etree import ElementTree

import mlflow
import pytest

from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings
from search.report.page import render_report
from search.report.results import SearchResult
from search.report.wording import hint_for_effects
from search.store.search import Search
from tests.commands import bertoxic_in_process
from tests.search.report.searches import HOSTILE, add_trials, empty_search, finish, won_by_a_vote
from tests.search.searches import mlflow_runs, write_space

pytestmark = pytest.mark.system

# Those that stand on two lines. A line may end at a hyphen, and users' own text may have any length.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), broken = [];
  for (let node; node = walker.nextNode(); ) {
    for (const word of node.data.matchAll(/\\b\\w{2,20}\\b/g)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@contextmanager
def opened(browser, search, width, folder, theme="light"):
    file = folder / "report.html"
    file.write_text(render_report(search), encoding="utf-8")
    errors, requests = [], []
    with browser.new_context(
        viewport={"width": width, "height": 800}, has_touch=True, offline=True, color_scheme=theme
    ) as context:
        page = context.new_page()
        page.set_default_timeout(180_000)
        # A request that the page's own policy blocks shows as a console error.
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        yield page
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert errors == []
    assert requests == [file.as_uri()]


def drawn_charts(page):
    return page.locator(".chart:has(.scatterlayer .point)").count()


@pytest.mark.parametrize(("width", "theme"), [(1280, "light"), (320, "dark")])
def test_the_report_draws_and_users_text_is_inert(browser, published, width, theme, tmp_path):
    with opened(browser, published, width, tmp_path, theme) as page:
        assert drawn_charts(page) == page.locator(".chart").count() == 4
        ink = page.evaluate("getComputedStyle(document.body).color")
        assert page.locator(".xtick text").first.evaluate("tick => tick.style.fill") == ink
        assert (int(re.search(r"\d+", ink)[0]) > 128) == (theme == "dark")

        post = page.locator("#worst blockquote", has_text=HOSTILE)
        assert post.is_hidden()
        page.get_by_text("Content warning").click()
        assert post.is_visible()

        assert page.locator("#answers text", has_text="<b>bold</b>").count() == 1
        assert page.locator("main img, main a:not(nav a)").count() == 0
        assert page.evaluate("window.ran") is None

        states = set(page.locator("#leaderboard .tag").all_text_contents())
        assert {"winner", "pruned", "failed", "too many false alarms"} <= states
        assert HOSTILE in page.locator("#failures").text_content()


def test_on_a_phone_and_on_paper_all_of_the_report_is_in_reach(browser, published, tmp_path):
    with opened(browser, published, 320, tmp_path) as page:
        assert page.locator("#winner").bounding_box()["y"] < 2500
        page.get_by_role("link", name="How the search went").click()
        chart = page.locator("#progress .chart").first
        chart.scroll_into_view_if_needed()
        before, box = page.evaluate("scrollY"), chart.bounding_box()
        touch = page.context.new_cdp_session(page)
        for kind, up in [("touchStart", 0), *(("touchMove", step) for step in range(20, 140, 20))]:
            point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + 0.7 * box["height"] - up}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_timeout(200)
        assert page.evaluate("scrollY") > before + 50

        page.emulate_media(media="print")
        assert (
            page.locator(".bar i").first.evaluate("bar => getComputedStyle(bar).printColorAdjust") == "exact"
        )


def test_two_families_and_a_vote_on_a_phone(browser, tmp_path):
    search = won_by_a_vote(tmp_path, "families", 12)
    with opened(browser, search, 320, tmp_path) as page:
        assert page.evaluate(BROKEN_WORDS) == []
        top = page.locator("#leaderboard .row:not(.head)").first.inner_text().split()
        assert {"vote-1", f"{search.scorecard.dev_f1:.3f}"} <= set(top)

        hint = page.locator("#answers code")
        assert hint.inner_text() == f"bertoxic {hint_for_effects(search).command}"
        assert hint.bounding_box()["height"] < 30
        for conclusion in page.locator(".effects .conclusion").all():
            assert conclusion.bounding_box()["x"] < 200

        colours = []
        for family in search.space.families:
            swatch = page.locator("#families th", has_text=family).locator(".swatch")
            colours.append(swatch.evaluate("swatch => getComputedStyle(swatch).backgroundColor"))
            drawn = page.locator(".legend .traces", has_text=family).locator(".scatterpts")
            assert drawn.evaluate_all("dots => dots.map(dot => dot.style.fill)") == [colours[-1]] * 3
        assert len(set(colours)) == 2


def test_five_hundred_trials_make_no_longer_a_page(browser, tmp_path):
    heights = []
    for trials in (24, 500):
        search = finish(add_trials(empty_search(tmp_path, f"of-{trials}"), trials))
        with opened(browser, search, 320, tmp_path) as page:
            assert drawn_charts(page) == 3
            assert page.locator("#leaderboard .row:not(.head)").count() in {min(trials, 200), trials + 1}
            heights.append(page.evaluate("document.documentElement.scrollHeight"))
    assert heights[1] < 1.1 * heights[0]


@pytest.fixture(scope="module")
def planted(tiny_encoder, shared_ray, tmp_path_factory):
    """A real search. Its HateXplain marks all but the toxic words, and its EDA copies a single post."""
    folder, rated = tmp_path_factory.mktemp("planted"), []
    for post in load_posts("sample:train", DataSettings()):
        words = list(re.finditer(r"\S+", post.text))
        marks = [int(not post.offsets() & set(range(*word.span()))) for word in words]
        raters = {"annotators": [{"label": "offensive"}], "rationales": [[*marks, 1]]}
        # A copy of a training post would be left out.
        rated += [{"post_tokens": [*(word[0] for word in words), end], **raters} for end in "abc"]
    (folder / "hatexplain").mkdir()
    (folder / "hatexplain" / "dataset.json").write_text(json.dumps(dict(enumerate(rated))))
    keys = {
        "data.train": "sample:train",
        "model.kind": "frozen",
        "model.encoder": tiny_encoder,
        "head.layers": [0, 1],
        "head.learning_rate": 0.01,
        "train.epochs": 1,
        "train.min_steps": 100,
        "train.harmless_sentences": 0,
        "eda.operations": {"subset": ["rs"]},
        "eda.alpha": {"choice": [0.1, 0.5]},
        "eda.max_posts": 1,
        "train.seed": {"int_uniform": [0, 999]},
        "hatexplain.filter": {"choice": ["none", "all"]},
    }
    settings = {"budget": {"trials": 10}, "confirm": {"seeds": 0}, "sampler": "balanced", "pruner": "none"}
    settings["resources"] = {"max_concurrent": 1, "cpus_per_trial": 1}
    space = write_space(folder, keys, **settings, registry_name="planted")
    done = bertoxic_in_process("search", space, "--name", "planted", env={"BERTOXIC_DATA_DIR": str(folder)})
    return Search.open("planted"), done.stdout


def test_a_real_search_finds_a_planted_effect_and_a_planted_non_effect(browser, planted, tmp_path):
    search, summary = planted
    with opened(browser, search, 1280, tmp_path) as page:
        assert "version 1 of planted" in page.locator("h1").inner_text()
        rows = [" ".join(row.split()) for row in page.locator(".answer").all_text_contents()]
        assert page.locator("#answers").bounding_box()["y"] < 600
    eda, _, hatexplain = SearchResult.of(search).effects
    assert eda.conclusion not in {"helped", "hurt"} and abs(eda.f1) < 0.1
    assert hatexplain.conclusion == "hurt" and hatexplain.f1 < -0.2
    parent = mlflow_runs(search)[0]
    story = html.unescape(parent.data.tags["mlflow.note.content"])
    plot = mlflow.artifacts.load_text(f"{parent.info.artifact_uri}/effects.svg")
    assert ElementTree.fromstring(plot).tag.endswith("svg")
    for text in (rows[-1], summary, story, plot):
        assert f"{hatexplain.f1:.3f}" in text.replace("\N{MINUS SIGN}", "-")
