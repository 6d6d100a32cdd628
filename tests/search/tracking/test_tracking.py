"""The copy of a search in MLflow, through lost answers, refusals and restarts."""

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from search.store import tags
from search.store.connection import connect
from search.tracking import tracker as tracking
from search.tracking.naming import NameInUseError, check_name_is_free, claim_name
from search.tracking.observer import Observer
from search.tracking.tracker import Tracker
from tests.search.searches import Desk, assert_mirrored, mlflow_runs, stored_search

PATIENCE = 120


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.setattr(tracking, "RETRY_SECONDS", 0)
    monkeypatch.setattr(tracking, "REFUSALS", 4)
    search = stored_search(tmp_path, name=tmp_path.name, budget={"trials": 2}, confirm={"seeds": 0})
    search.record.run_id = claim_name(search)
    return search


def track(search, status="FINISHED"):
    notices = []
    observer = Observer()
    observer.on_notice = notices.append
    tracker = Tracker(search, observer)
    try:
        tracker.close(status, PATIENCE)
    finally:
        tracker.stop()
    return notices


def test_a_stopped_run_is_killed_and_goes_on_as_the_same_run(search):
    desk = Desk(search)
    job = desk.next_job()
    desk.report(job, 0.3, 0.25)
    track(search, "KILLED")
    parent, nested = mlflow_runs(search)
    assert parent.info.status == nested[job.run_id].info.status == "KILLED"
    Desk(search).play(lambda job: 0.5)
    assert track(search) == []
    assert_mirrored(search)


def test_a_run_whose_creation_went_unanswered_is_not_made_twice(search, monkeypatch):
    create_run = MlflowClient.create_run

    def unanswered(*arguments):
        monkeypatch.setattr(MlflowClient, "create_run", create_run)
        create_run(*arguments)
        raise MlflowException("timed out")

    monkeypatch.setattr(MlflowClient, "create_run", unanswered)
    Desk(search).play(lambda job: 0.5)
    assert track(search) == []
    assert MlflowClient.create_run is create_run
    assert_mirrored(search)


def test_an_absent_server_is_waited_for_longer_than_one_that_refuses(search, monkeypatch):
    tries, create_run = iter(range(3 * tracking.REFUSALS)), MlflowClient.create_run

    def absent(*arguments):
        if next(tries, None) is None:
            return create_run(*arguments)
        raise MlflowException("connection refused")

    monkeypatch.setattr(MlflowClient, "create_run", absent)
    monkeypatch.setattr(tracking, "answers", lambda: False)
    Desk(search).play(lambda job: 0.5)
    assert len(set(track(search))) == 1
    assert_mirrored(search)


def test_a_refused_value_is_one_notice_and_holds_nothing_up(search, monkeypatch):
    log_batch = MlflowClient.log_batch

    def refusing(client, run_id, metrics=(), *others):
        if any(metric.value == 0.375 for metric in metrics):
            raise MlflowException("not that number")
        return log_batch(client, run_id, metrics, *others)

    monkeypatch.setattr(MlflowClient, "log_batch", refusing)
    desk = Desk(search)
    desk.finish(desk.next_job(), 0.375)
    desk.play(lambda job: 0.5)
    (notice,) = track(search)
    assert "trial-001" in notice and "not that number" in notice
    _, nested = mlflow_runs(search)
    assert {run.info.status for run in nested.values()} == {"FINISHED"}
    assert nested["trial-002"].data.metrics["dev_span_f1"] == 0.5


def test_a_start_that_was_killed_half_way_claims_the_same_name_again(search):
    assert claim_name(search) == search.record.run_id == mlflow_runs(search)[0].info.run_id


def test_a_namesake_in_another_storage_is_refused(search, tmp_path):
    with pytest.raises(NameInUseError):
        claim_name(stored_search(tmp_path / "elsewhere", name=search.name))
    assert (
        connect().get_experiment_by_name(f"bertoxic/{search.name}").tags[tags.STORAGE_TAG]
        == search.folder.uri
    )


def test_a_search_never_moves_into_a_folder_of_other_files(tmp_path):
    (tmp_path / "mine" / "checkpoints").mkdir(parents=True)
    (tmp_path / "mine" / "checkpoints" / "precious.pt").touch()
    with pytest.raises(BertoxicError, match="holds other files"):
        check_name_is_free("mine", str(tmp_path))
