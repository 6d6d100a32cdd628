"""The report and MLflow's UI in real Chromium, at a laptop's width and a phone's."""

import html
import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings
from search.report import render_report
from search.store.search import Search
from tests.commands import COMMAND, bertoxic_in_process
from tests.search.report.searches import HOSTILE, add_trials, empty_search, finish
from tests.search.searches import mlflow_runs, write_space

pytestmark = pytest.mark.system

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@contextmanager
def opened(browser, search, width, folder, theme="light"):
    file = folder / "report.html"
    file.write_text(render_report(search), encoding="utf-8")
    errors, requests = [], []
    with browser.new_context(
        viewport={"width": width, "height": 800}, offline=True, color_scheme=theme
    ) as context:
        page = context.new_page()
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
        assert drawn_charts(page) == page.locator(".chart").count() == 12
        ink = page.evaluate("getComputedStyle(document.body).color")
        assert page.locator(".xtick text").first.evaluate("tick => tick.style.fill") == ink
        assert (int(re.search(r"\d+", ink)[0]) > 128) == (theme == "dark")

        post = page.locator("#worst blockquote", has_text=HOSTILE)
        assert post.is_hidden()
        page.get_by_text("Content warning").click()
        assert post.is_visible()

        encoders = page.locator("#axes figure", has_text="model.encoder")
        bold, hostile = encoders.locator(".ytick").all_text_contents()
        assert bold == "<b>bold</b>" and hostile.endswith("</a>")
        encoders.locator(".point").last.hover(force=True)
        assert re.search("<b>|<img", encoders.locator(".hovertext").text_content())
        assert page.locator("main img, main a").count() == 0
        assert page.evaluate("window.ran") is None


def test_five_hundred_trials_make_no_longer_a_page(browser, tmp_path):
    heights = []
    for trials in (24, 500):
        search = finish(add_trials(empty_search(tmp_path, f"of-{trials}"), trials))
        with opened(browser, search, 320, tmp_path) as page:
            assert drawn_charts(page) == 10
            assert page.locator("#leaderboard .row:not(.head)").count() in {trials, trials + 1}
            heights.append(page.evaluate("document.documentElement.scrollHeight"))
    assert heights[1] < 1.1 * heights[0]


@pytest.fixture(scope="module")
def planted(tiny_encoder, shared_ray, tmp_path_factory):
    """A real search. Its HateXplain marks all but the toxic words, and its EDA copies a single post."""
    folder, rated = tmp_path_factory.mktemp("planted"), []
    for post in load_posts("sample:train", DataSettings()):
        words = list(re.finditer(r"\S+", post.text))
        marks = [int(not post.offsets() & set(range(*word.span()))) for word in words]
        raters = {"annotators": [{"label": "offensive"}], "rationales": [marks]}
        rated += [{"post_tokens": [word[0] for word in words], **raters}] * 3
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
        "hatexplain.filter": {"choice": ["none", "all"]},
    }
    settings = {"budget": {"trials": 5}, "confirm": {"finalists": 1}}
    settings["resources"] = {"max_concurrent": 1, "cpus_per_trial": 1}
    space = write_space(folder, keys, **settings, registry_name="planted")
    done = bertoxic_in_process("search", space, "--name", "planted", env={"BERTOXIC_DATA_DIR": str(folder)})
    return Search.open("planted"), done.stdout


def test_a_real_search_finds_a_planted_effect_and_a_planted_non_effect(browser, planted, tmp_path):
    search, summary = planted
    with opened(browser, search, 1280, tmp_path) as page:
        assert page.locator("h1").inner_text() == "Ship version 1 of planted, the champion."
        eda, hatexplain = (" ".join(line.split()) for line in page.locator(".answer p").all_inner_texts())
        assert page.locator("#answers").bounding_box()["y"] < 600
    assert re.match(r"EDA .* made no clear difference: .* rules out a gain over 0\.[01]", eda)
    assert re.match(r"HateXplain \(all\) hurt: \N{MINUS SIGN}0\.[2-9]\d+ dev F1 \(95% interval", hatexplain)
    story = html.unescape(mlflow_runs(search)[0].data.tags["mlflow.note.content"])
    for line in (eda, hatexplain):
        assert all(line.replace("\N{MINUS SIGN}", "-") in text for text in (summary, story))


def test_the_link_of_ui_opens_on_the_trials_in_rank_order(browser, planted):
    search = planted[0]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*COMMAND, "ui", "--port", str(port)], stdout=subprocess.PIPE, text=True) as ui:
        try:
            link = re.search(r"http://\S+", ui.stdout.readline())[0]
            with browser.new_context(viewport={"width": 1500, "height": 900}) as context:
                page = context.new_page()
                page.goto(link)
                standings = page.locator(".ag-row [col-id*=standing]")
                expect(standings).to_have_count(5, timeout=60_000)
                expect(standings.first).to_be_in_viewport(ratio=0.9)
                names = page.locator(".ag-row a", has_text="trial-").all_inner_texts()
                shown = standings.all_inner_texts()
        finally:
            ui.terminate()
    winner = search.record.winner.trial
    assert names == [winner, *(run.id for run in search.leaderboard() if run.id != winner)]
    assert [text.split()[0] for text in shown] == ["winner", *(search.runs[name].state for name in names[1:])]
