"""`bertoxic try` in real Chromium."""

import pytest
from playwright.sync_api import expect

from bertoxic import Detector
from search.store.connection import connect_registry
from tests.browsing import served
from tests.search.report.searches import HOSTILE

pytestmark = pytest.mark.system

PATIENCE = 60_000
FAMILY = "👨\u200d👩\u200d👧"
MIXED = f"He said שלום עולם to us {FAMILY}\nyou idiot"


def test_try_by_keyboard_on_a_dark_phone_while_the_champion_changes(browser, name, detector_folder, tmp_path):
    text, problems, registry = f"You stupid idiot. {HOSTILE}", [], connect_registry()
    [post] = Detector.load(detector_folder).predict([text])
    registry.set_registered_model_alias(name, "challenger", 2)
    (file := tmp_path / "posts.txt").write_text("\n".join(f"You stupid idiot {at}." for at in range(120)))
    phone = {"viewport": {"width": 320, "height": 700}, "color_scheme": "dark"}
    with (
        served("try", "--model", name, "--input", file) as next_link,
        browser.new_context(**phone) as context,
    ):
        page, link = context.new_page(), next_link()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(link) or problems.append(request.url))
        page.goto(link)
        comment, (champion, challenger) = page.get_by_label("Comment"), page.get_by_role("group").all()[:2]

        comment.focus()
        page.keyboard.type(text)
        expect(champion).to_contain_text(f"{post.score:.3f}", timeout=PATIENCE)
        expect(champion.locator("mark", has_text="idiot")).to_be_visible()
        expect(champion.locator(".words")).to_have_text(text, timeout=PATIENCE)
        assert page.evaluate("[window.ran, document.images.length, localStorage.length]") == [None, 0, 0]
        assert page.evaluate("document.documentElement.scrollWidth") <= 320

        assert challenger.locator("mark").count() == 0
        drawn = champion.locator(".words").element_handle()
        for key in ("Tab", "Tab", "Home"):
            page.keyboard.press(key)
        expect(challenger.locator("mark", has_text="idiot")).to_be_visible(timeout=PATIENCE)
        assert drawn.evaluate("words => words.isConnected"), "Marks that are the same were drawn again."

        page.get_by_role("link", name="More posts").click()
        expect(page.locator("article")).to_have_count(20, timeout=PATIENCE)
        registry.set_registered_model_alias(name, "champion", 3)
        expect(champion).to_have_attribute("data-name", f"models:/{name}/3", timeout=PATIENCE)
        expect(champion.locator(".allowed")).to_contain_text("idiot", timeout=PATIENCE)
        expect(comment).to_have_value(text)
        expect(challenger.get_by_role("slider")).to_have_value("0.01")

        page.locator("article button").first.press("Enter")
        expect(comment).to_have_value(page.locator("blockquote").first.text_content())

        page.set_viewport_size({"width": 1280, "height": 700})
        comment.fill(MIXED)
        expect(champion.locator(".words")).to_have_text(MIXED, timeout=PATIENCE)
        assert FAMILY in champion.locator(".words span").all_text_contents()
        start, hello, world, end = (
            champion.locator(".words span", has_text=word).bounding_box()
            for word in ("said", "שלום", "עולם", "you")
        )
        assert start["x"] < world["x"] < hello["x"]
        assert end["y"] > start["y"] + start["height"]

        comment.fill("a" * 20_001)
        expect(page.get_by_role("alert")).to_contain_text("20,000")
    assert problems == []
