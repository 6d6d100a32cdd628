"""The report in real Chromium, at a laptop's width and a phone's."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from search.report import render_report
from tests.search.report.searches import HOSTILE, add_trials, empty_search, finish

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
def opened(browser, search, width, folder):
    file = folder / "report.html"
    file.write_text(render_report(search), encoding="utf-8")
    errors, requests = [], []
    with browser.new_context(viewport={"width": width, "height": 800}, offline=True) as context:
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


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_draws_and_users_text_is_inert(browser, published, width, tmp_path):
    with opened(browser, published, width, tmp_path) as page:
        assert drawn_charts(page) == page.locator(".chart").count() == 10

        post = page.locator("#worst blockquote", has_text=HOSTILE)
        assert post.is_hidden()
        page.get_by_text("Content warning").click()
        assert post.is_visible()

        encoders = page.locator("#axes figure", has_text="model.encoder")
        assert encoders.locator(".xtick").all_text_contents() == ["<b>bold</b>", f"…{HOSTILE[-15:]}"]
        encoders.locator(".point").last.hover(force=True)
        assert re.search("<b>|<img", encoders.locator(".hovertext").text_content())
        assert page.locator("main img, main a").count() == 0
        assert page.evaluate("window.ran") is None


def test_five_hundred_trials_make_no_longer_a_page(browser, tmp_path):
    heights = []
    for trials in (24, 500):
        search = finish(add_trials(empty_search(tmp_path, f"of-{trials}"), trials))
        with opened(browser, search, 390, tmp_path) as page:
            assert drawn_charts(page) == 8
            assert page.locator("#leaderboard .row:not(.head)").count() == trials
            heights.append(page.evaluate("document.documentElement.scrollHeight"))
    assert heights[1] < 1.1 * heights[0]
