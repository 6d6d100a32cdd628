import json

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError
from search.cli import app
from tests.commands import bertoxic_in_process

WORDS = ["Hello", "Listen", "Stop", "Look", "Well", "Oh", "Now", "Here", "So", "Wait", "Really", "Enough"]


def models(*arguments):
    return CliRunner().invoke(app, ["models", *map(str, arguments)], catch_exceptions=False).stdout


def test_from_a_saved_folder_to_a_champion_and_back(detector_folder, probe_in_process):
    assert json.loads(models("register", "typed", detector_folder, "--json"))["version"] == 1
    assert "bertoxic models promote typed 2" in models("register", "typed", detector_folder)
    assert json.loads(models("promote", "typed", 1, "--json"))["promoted"]
    assert "models:/typed@challenger is version 2" in models("promote", "typed", 2)
    assert "models:/typed@champion is version 2" in models("promote", "typed", 2, "--force", "[bold]smaller")
    assert json.loads(models("rollback", "typed", "--json"))["version"] == 1
    listed = json.loads(models("list", "typed", "--json"))
    assert listed["champion"] == 1
    assert [step["action"] for step in listed["history"]] == ["promoted", "rejected", "forced", "rolled back"]
    assert [(rate["version"], rate["posts"]) for rate in listed["false_alarms"]] == [(1, 220), (2, 220)]
    shown = models("list", "typed")
    assert "[bold]smaller" in shown
    assert "of 220 model-written harmless comments in English" in shown


def test_a_file_decides_and_a_rejection_can_fail_a_job(name, add_version, splits, probe_in_process, tmp_path):
    """Version 2 is version 1 with a threshold at which it marks nothing."""
    models("calibrate", name, add_version(1.0), "--threshold", 1)
    models("promote", name, 2, "--force", "A silent champion")
    texts = [f"{word}, you {insult}!" for word in WORDS for insult in ("idiot", "moron")]
    rows = [{"text": text, "spans": [[len(text) - 6, len(text) - 1]]} for text in texts]
    rows += [post.to_dict() for post in splits.train[:30] + splits.dev[:30]]
    (tmp_path / "fresh.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    def promote(version, expect, *options):
        command = ["models", "promote", name, version, "--input", tmp_path / "fresh.jsonl", "--check"]
        return bertoxic_in_process(*command, "--false-alarm-margin", 1, *options, expect=expect).stdout

    evidence = json.loads(promote(1, 0, "--json"))["evidence"]
    assert (evidence["posts"], evidence["champion_f1"]) == (len(texts), 0)
    line, *table = promote(2, 3).splitlines()
    assert "fresh.jsonl" in line and len(line) < 120 and 3 < len(table) < 10
    assert not json.loads(promote(2, 3, "--json"))["promoted"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list", "absent"], "No model 'absent' is registered"),
        (["rollback", "absent"], "No model 'absent' is registered"),
        (["promote", "absent", 1, "--confidence", 95], "confidence cannot be 95"),
        (["promote", "absent", 1, "--f1-margin", 2], "f1_margin cannot be 2"),
        (["promote", "absent", 1, "--false-alarm-margin", "nan"], "false_alarm_margin cannot be nan"),
        (["promote", "absent", 1, "--speedup", 1.01], "speedup cannot be 1.01.* 1.25"),
        (["promote", "absent", 1, "--input", "absent.csv"], "absent.csv: cannot be read"),
        (["promote", "absent", 1, "--input", "a.csv", "--force", "why"], "Leave out one"),
        (["register", "absent", "no/such/folder"], "neither a saved detector nor a run id"),
        (["register", "my model", "folder"], "cannot be a registry name"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(BertoxicError, match=message):
        models(*arguments)
