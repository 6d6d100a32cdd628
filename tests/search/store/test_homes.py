"""A home can be copied, moved and restored, to a path with any characters."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlflow.utils.file_utils import local_file_uri_to_path

from bertoxic import Detector
from bertoxic.core.errors import BertoxicError
from bertoxic.training.warm_start import weights_version
from search.execution.base_model import pack_base
from search.registry.names import EXPERIMENT
from search.store import embedded, tags
from search.store.connection import connect, experiment_id
from search.store.lease import Lease, last_driver, runs_here
from search.store.search import Search, locate
from search.tracking.naming import claim_name
from tests.search.searches import stored_search

ODD = "é 100% %20 ?x=1 #2 'a\" [b]* @c:d;e&$f\\g"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def go_to(monkeypatch):
    def go(home):
        monkeypatch.setenv("BERTOXIC_HOME", str(home))
        return home

    return go


def tracked(folder, name="s"):
    search = stored_search(folder, name=name)
    search.record.run_id = claim_name(search)
    search.save()
    return search


def files_of(search):
    return Path(local_file_uri_to_path(connect().get_run(search.record.run_id).info.artifact_uri)).resolve()


def whole_database(home):
    with closing(sqlite3.connect(home / "mlflow.db")) as database:
        return "\n".join(database.iterdump())


@given(st.text(ODD + "\n\t3F🙂", min_size=1))
def test_the_address_of_a_database_leads_to_its_file(name):
    file = Path("/homes", name, "mlflow.db")
    assert embedded.sqlite_file(embedded.sqlite_uri(file)) == file


def test_the_registrys_experiment_is_among_those_that_move():
    assert tags.REGISTRY_EXPERIMENT == EXPERIMENT


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_nothing_in_a_carried_home_names_the_old_one(ready_home, tmp_path, go_to, carry):
    inside, outside = tracked(ready_home / "searches"), tracked(tmp_path / "disk" / "searches", "t")
    client = connect()
    model = client.create_logged_model(experiment_id(client, EXPERIMENT))
    client.create_registered_model("m")
    client.create_model_version("m", model.model_uri)
    renamed = tracked(ready_home / "searches", "u")
    client.rename_experiment(client.get_experiment_by_name("bertoxic/u").experiment_id, "by hand")
    for name in (ODD, "plain"):
        old, new = embedded.home(), go_to(Path(carry(embedded.home(), tmp_path / name)))
        assert locate("s").uri == str(new / "searches" / "s")
        assert locate("t") == outside.folder
        assert all(files_of(search).is_relative_to(new) for search in (inside, outside, renamed))
        version = Path(local_file_uri_to_path(connect().get_model_version_download_uri("m", "1")))
        assert version.resolve().is_relative_to(new)
        assert f"{old}/" not in whole_database(new)
        assert old.exists() == (carry is shutil.copytree)


def test_files_that_the_release_wrote_to_the_old_home_are_fetched(ready_home, tmp_path, go_to):
    search = tracked(ready_home / "searches")
    copy = shutil.copytree(ready_home, tmp_path / "copy")
    connect().log_text(search.record.run_id, "written later", "deep/note.txt")
    go_to(copy)
    assert files_of(search).is_relative_to(copy)
    assert (files_of(search) / "deep" / "note.txt").read_text() == "written later"
    connect().log_text(search.record.run_id, "written in the copy", "own.txt")
    assert [file.is_relative_to(copy) for file in tmp_path.rglob("own.txt")] == [True]


@pytest.mark.parametrize(("name", "misplaced"), [("a%20b", "a b/mlflow.db"), ("a?b", "a")])
def test_a_database_that_the_release_misplaced_is_taken_in(tmp_path, blank_database, go_to, name, misplaced):
    (tmp_path / misplaced).parent.mkdir(exist_ok=True)
    shutil.copy(blank_database, tmp_path / misplaced)
    with closing(sqlite3.connect(tmp_path / misplaced)) as database, database:
        location = (tmp_path / name / "artifacts" / "bertoxic" / "s").as_uri()
        database.execute("UPDATE experiments SET name = 'bertoxic/s', artifact_location = ?", [location])
    go_to(tmp_path / name)
    assert connect().get_experiment_by_name("bertoxic/s")
    assert (tmp_path / name / "mlflow.db").is_file()


def test_with_a_store_elsewhere_each_home_still_uses_its_own_search(
    home, tmp_path, blank_database, go_to, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(blank_database, tmp_path)}")
    tracked(home / "searches")
    copy = go_to(shutil.copytree(home, tmp_path / "copy"))
    assert locate("s").uri == str(copy / "searches" / "s")

    # Once it has gone on in a shared folder, what is left in a home is out of date.
    shared = shutil.copytree(copy / "searches", tmp_path / "shared" / "searches")
    claim_name(Search.open("s", str(shared)))
    assert locate("s").uri == str(shared / "s")


def test_a_copied_search_starts_from_the_copy_of_the_earlier_one(tmp_path):
    earlier, later = (stored_search(tmp_path / "copy", name=name) for name in "ab")
    later.record.earlier_storage = stored_search(tmp_path / "original", name="a").folder.uri
    assert later.earlier_folder == earlier.folder


def test_a_base_model_that_a_search_had_kept_is_found_in_the_moved_home(home, detector_folder):
    inside = Path("searches", "a", "models", "trial-001")
    version = weights_version(Detector.load(shutil.copytree(detector_folder, home / inside)))
    inputs = SimpleNamespace(base_model=(str("/old/home" / inside), version))
    assert pack_base(inputs)["detector.json"] == (detector_folder / "detector.json").read_bytes()


def test_the_copy_of_a_running_search_has_no_driver_to_stop(tmp_path):
    search = stored_search(tmp_path / "original")
    with Lease(search.folder, search.name):
        copy = Search.read(type(search.folder)(str(shutil.copytree(search.folder.uri, tmp_path / "copy"))))
        assert runs_here(last_driver(search.folder))
        assert not runs_here(last_driver(copy.folder))


def test_a_stop_while_the_first_database_is_made_leaves_none(home, monkeypatch):
    def stopped(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("alembic.command.upgrade", stopped)
    with pytest.raises(KeyboardInterrupt):
        connect()
    assert not (home / "mlflow.db").exists()


@pytest.mark.parametrize("file", ["", "mlflow.db"])
def test_a_home_that_cannot_be_used_is_one_line(home, file):
    (home / file).parent.mkdir(exist_ok=True)
    (home / file).write_text("Neither a folder nor a database. " * 9)
    with pytest.raises(BertoxicError, match=r"cannot be used: [^\n]*Check that BERTOXIC_HOME"):
        connect()
