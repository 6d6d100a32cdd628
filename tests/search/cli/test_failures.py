"""Whatever goes wrong is one line."""

from pathlib import Path

import pytest
from mlflow.exceptions import MlflowException

from tests.commands import bertoxic_in_process


@pytest.fixture
def failing(monkeypatch):
    def fail_with(error, expect):
        def statuses():
            raise error

        monkeypatch.setattr("search.tracking.status.statuses", statuses)
        (line,) = bertoxic_in_process("status", expect=expect).stderr.splitlines()
        return line

    return fail_with


@pytest.mark.parametrize("home_is_broken", [False, True])
def test_an_unforeseen_error_names_its_log(home, failing, home_is_broken, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    if home_is_broken:
        home.touch()
    error = LookupError("no way to https://ada:secret@host\nsecond line")
    error.add_note("Go on with a resume.")
    said, _, log = failing(error, expect=1).partition(" The details are in ")
    assert said == "Error: Unexpected LookupError: no way to https://ada:***@host. Go on with a resume."
    assert Path(log).parent == (tmp_path if home_is_broken else home / "logs")
    details = Path(log).read_text()
    assert "in statuses" in details and "second line" in details and "ada:secret" not in details


def test_a_lock_that_mlflow_meets_later_is_foreseen(failing):
    error = MlflowException("(sqlite3.OperationalError) database is locked\n[SQL: INSERT]")
    assert "is locked. Close the program" in failing(error, expect=2)
