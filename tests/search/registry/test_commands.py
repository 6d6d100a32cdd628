import json

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError
from search.cli import app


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


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["list", "absent"], "No model 'absent' is registered"),
        (["rollback", "absent"], "No model 'absent' is registered"),
        (["promote", "absent", 1, "--confidence", 95], "such as 0.95"),
        (["promote", "absent", 1, "--f1-margin", 2], "such as 0.02"),
        (["promote", "absent", 1, "--false-alarm-margin", "nan"], "such as 0.02"),
        (["promote", "absent", 1, "--speedup", 1.01], "1.25 or more"),
        (["register", "absent", "no/such/folder"], "neither a saved detector nor a run id"),
        (["register", "my model", "folder"], "cannot be a registry name"),
    ],
)
def test_mistakes_are_explained(arguments, message):
    with pytest.raises(BertoxicError, match=message):
        models(*arguments)
