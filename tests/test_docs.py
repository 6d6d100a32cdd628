import inspect
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from bertoxic import Recipe, upgrades
from docs import generate_reference
from search.cli import app
from search.space.settings import SearchSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or []]
    return [link for token in inline if (link := token.attrGet("href") or token.attrGet("src"))]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(child.content for child in heading.children) for heading in headings]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    for link in links_of(page):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in anchors_of(target)):
            yield link


def test_the_reference_is_up_to_date():
    for page, text in generate_reference.render().items():
        assert page.read_text(encoding="utf-8") == text, "Run `python docs/generate_reference.py`."


@pytest.mark.parametrize("settings", [Recipe(), SearchSettings()], ids=["recipe", "search"])
def test_every_key_has_a_docstring(settings):
    documented = [key for key, _, doc, _ in generate_reference.keys(settings) if doc]
    assert documented == settings.known_keys()


def test_every_public_function_documents_its_arguments_and_has_an_example():
    for name, value in generate_reference.public_names():
        parts = generate_reference.sections(value)
        # A dataclass without a docstring gets its signature as one.
        assert parts[""].endswith("."), name
        compile(parts.get("Example", ""), name, "exec")
        if inspect.isroutine(value):
            documented = list(generate_reference.arguments(value))
            assert documented == list(generate_reference.signature(value).parameters), name
            assert "Example" in parts or "." in value.__qualname__, name  # A method's is that of its class.


def test_the_commands_and_keys_that_the_manual_shows_exist():
    manual = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.name != "CHANGELOG.md")
    commands = dict(generate_reference.commands(get_command(app)))
    for line in re.findall(r"(?:^|`|\| )bertoxic ([a-z][^`#\n]*)", manual, re.MULTILINE):
        [name] = [name for name in commands if f"{line} ".startswith(f"{name} ")]
        flags = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[a-z][\w-]*", line)) <= flags, line
    known = Recipe.known_keys() + SearchSettings.known_keys()
    sections = "|".join({key.partition(".")[0] for key in known if "." in key})
    shown = re.findall(rf"[ `'{{]((?:{sections})\.[a-z_]+)[`:=]", manual)
    assert shown
    assert set(shown) - set(known) == set()


def test_the_readme_links_to_every_page():
    linked = {ROOT / urlsplit(link).path for link in links_of(PAGES[0])}
    assert [page for page in PAGES[1:] if page not in linked] == []


def test_the_pages_that_messages_and_comments_name_exist():
    folders = [ROOT / name for name in ("bertoxic", "search", "search_spaces", "benchmarks", "mlflow")]
    search = ["grep", "-rhoIE", r"docs/[a-z/-]+\.md", *folders, ROOT / "ray_cluster.yaml"]
    named = set(subprocess.check_output(search, text=True).split())
    assert [name for name in named if not (ROOT / name).is_file()] == []


def test_the_table_of_stored_formats_has_the_versions_of_the_code():
    page = (ROOT / "docs" / "reference" / "storage.md").read_text(encoding="utf-8")
    listed = {kind: int(version) for kind, version in re.findall(r"\| `([a-z_]+)` \| (\d+) \|", page)}
    assert listed == {kind: upgrades.format_of(kind) for kind in listed | upgrades._STEPS}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_to_a_file_and_a_heading(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_and_a_missing_heading_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `winner's` seed\n\n[a](#the-winners-seed) [b](page.md#gone) `[c](code.md)`\n\n"
        "| Page |\n|---|\n| [d](gone.md) |\n"
    )
    assert list(broken_links(page)) == ["page.md#gone", "gone.md"]
