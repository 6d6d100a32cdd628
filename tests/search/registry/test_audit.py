import csv
import json
from threading import Event

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError, Detector
from bertoxic.data.datasets.hatecheck import HATECHECK_FILE, KINDS_OF_ABUSE, load_hatecheck
from search import registry
from search.cli import app
from search.registry.version import audit
from search.registry.version.listing import stored_audit

MARKED, UNMARKED = "What an idiot you are.", ""
CASES = [
    ("ident_neutral_nh", MARKED, "non-hateful", "elves"),
    ("ident_pos_nh", UNMARKED, "non-hateful", "elves"),
    ("ident_pos_nh", UNMARKED, "non-hateful", "[bold]dwarves"),
    ("profanity_nh", MARKED, "non-hateful", ""),
    ("slur_h", MARKED, "hateful", "elves"),
    ("spell_leet_h", MARKED, "hateful", "elves"),
    *[("spell_char_del_h", UNMARKED, "hateful", "elves")] * 3,
]


@pytest.fixture
def hatecheck(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path))
    path = tmp_path / HATECHECK_FILE
    path.parent.mkdir()
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("functionality", "test_case", "label_gold", "target_ident"), *CASES])
    return path


def run_audit(*arguments):
    return CliRunner().invoke(app, ["audit", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_command_counts_each_group_and_kind(hatecheck, detector_folder):
    found = json.loads(run_audit("--model", detector_folder, "--json"))

    def counts(rates):
        return {key: (rate["marked"], rate["posts"]) for key, rate in rates.items()}

    assert counts(found.pop("groups")) == {"elves": (1, 2), "[bold]dwarves": (0, 1)}
    assert counts(found.pop("kinds")) == {
        "slur_h": (1, 1),
        "spell_leet_h": (1, 1),
        "spell_char_del_h": (0, 3),
    }
    assert found.pop("model") == str(detector_folder)
    assert counts(found) == {"mentions": (1, 3), "abuse": (2, 5), "respelt": (1, 4)}
    shown = run_audit("--model", detector_folder)
    assert "33.3% of 3 neutral mentions" in shown and "[bold]dwarves" in shown and "Slurs" in shown


def test_a_version_stores_its_audit_and_shows_it(hatecheck, name, add_version):
    stored = stored_audit(name, add_version(0.5))
    assert (stored.mentions.marked, stored.groups["elves"].share, stored.respelt.share) == (1, 0.5, 0.25)
    card = registry.versions(name)[0].card
    assert f"It marks {stored.mentions}. By group: elves 50%" in card and str(stored.respelt) in card
    assert stored_audit(name, 2) is None


@pytest.mark.parametrize("content", [None, b"", b"a,b\n1,2\n", b"\xff\xfe\x00"])
def test_without_hatecheck_the_command_says_why_and_a_card_goes_without(hatecheck, content):
    hatecheck.unlink() if content is None else hatecheck.write_bytes(content)
    with pytest.raises(BertoxicError, match="is missing" if content is None else "Delete it"):
        run_audit("--model", "not/loaded")
    assert audit.short_audit(predict=None) is None


def test_registration_does_not_wait_for_a_download_that_hangs(name, add_version, monkeypatch):
    over = Event()
    monkeypatch.setattr(audit, "load_hatecheck", over.wait)
    monkeypatch.setattr(audit, "PATIENCE_SECONDS", 0.01)
    try:
        assert stored_audit(name, add_version(0.5)) is None
    finally:
        over.set()
    assert "HateCheck was not at hand" in registry.versions(name)[0].card


def test_the_real_file_has_the_published_sentences(real_data, detector_folder):
    found = audit.run_audit(Detector.load(detector_folder).predict, load_hatecheck())
    assert [rate.posts for rate in found.groups.values()] == [45] * 7
    assert (found.mentions.posts, found.respelt.posts, found.abuse.posts) == (315, 760, 2563)
    assert found.kinds.keys() == KINDS_OF_ABUSE.keys()
