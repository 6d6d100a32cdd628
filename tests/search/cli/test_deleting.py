import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bertoxic.core.errors import BertoxicError
from search.cli import app
from search.store.connection import connect
from search.store.lease import Lease
from search.tracking.naming import check_name_is_free, claim_name
from search.tracking.status import statuses
from tests.search.report.searches import empty_search


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.setattr("search.store.lease.SETTLE_SECONDS", 0)
    search = empty_search(tmp_path, tmp_path.name)
    search.record.run_id = claim_name(search)
    (search.folder / "models" / "trial-001" / "weights").write(bytes(2_000_000))
    connect().log_text(search.record.run_id, "A user's posts.", "report.html")
    connect().set_terminated(search.record.run_id)
    return search


def delete(*arguments, answer=""):
    return CliRunner().invoke(app, ["delete", *map(str, arguments)], input=answer, catch_exceptions=False)


def test_it_asks_and_then_frees_the_disk_and_the_name(search, tmp_path):
    assert "2.0 MB" in CliRunner().invoke(app, ["status", search.name]).stdout
    declined = delete(search.name, answer="n\n")
    assert declined.exit_code == 1 and f"2.0 MB in {search.folder.uri}" in declined.stderr
    with pytest.raises(BertoxicError, match="give --yes"):
        delete(search.name)
    assert search.folder.exists() and statuses(search.name)

    assert "freed 2.0 MB" in delete(search.name, answer="y\n").stdout
    assert not search.folder.exists() and not statuses(search.name)
    assert not connect().list_artifacts(search.record.run_id)
    assert check_name_is_free(search.name, str(tmp_path)) == search.folder
    with pytest.raises(BertoxicError, match="no search"):
        delete(search.name, "--yes")


@pytest.mark.parametrize("flags", [[], ["--yes"]])
def test_a_running_search_is_refused(search, flags):
    with Lease(search.folder, search.name), pytest.raises(BertoxicError, match="is running"):
        delete(search.name, *flags, answer="y\n")
    assert (search.folder / "models").exists() and statuses(search.name)


def test_a_search_whose_folder_is_not_here_leaves_mlflow_unless_it_runs(search):
    shutil.rmtree(Path(search.folder.uri))
    connect().update_run(search.record.run_id, "RUNNING")
    with pytest.raises(BertoxicError, match="running elsewhere"):
        delete(search.name, "--yes")
    connect().set_terminated(search.record.run_id)
    assert "folder is gone" in delete(search.name, "--yes").stdout and not statuses(search.name)


def test_a_namesake_in_another_storage_goes_alone(search, tmp_path):
    namesake = empty_search(tmp_path / "elsewhere", search.name)
    delete(search.name, "--storage", tmp_path / "elsewhere", "--yes")
    assert not namesake.folder.exists() and search.folder.exists() and statuses(search.name)
