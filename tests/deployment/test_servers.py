import os
import random
import subprocess
import sys
from contextlib import closing

import pytest
import requests
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from bertoxic import Post
from bertoxic.metrics.span_scores import Scores
from search import registry
from search.registry.serving.loading import record_test_use
from tests.commands import bertoxic_in_process
from tests.services import listening_addresses

pytestmark = [pytest.mark.system, pytest.mark.long]


@pytest.fixture
def log_in(team, monkeypatch):
    """Makes this process a client that has a login, and no S3 key."""
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team.url)

    def log_in(user="admin", password=team.env["MLFLOW_TRACKING_PASSWORD"]):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
        return MlflowClient(team.url, team.url)

    return log_in


@pytest.fixture
def s3(team):
    import boto3

    return boto3.client(
        "s3",
        endpoint_url=team.env["AWS_ENDPOINT_URL"],
        region_name=team.env["AWS_REGION"],
        aws_access_key_id=team.env["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=team.env["AWS_SECRET_ACCESS_KEY"],
    )


@pytest.mark.parametrize("login", [None, ("admin", "a wrong password")])
@pytest.mark.parametrize(
    "path", ["/", "/api/2.0/mlflow/experiments/get?experiment_id=0", "/api/2.0/mlflow-artifacts/artifacts"]
)
def test_the_server_needs_a_login(team, path, login):
    admin = ("admin", team.env["MLFLOW_TRACKING_PASSWORD"])
    assert requests.get(team.url + path, auth=admin).status_code == 200
    assert requests.get(team.url + path, auth=login).status_code == 401


def test_s3_needs_a_key(team):
    assert requests.get(f"{team.env['AWS_ENDPOINT_URL']}/bertoxic").status_code == 403


def test_every_port_is_on_loopback(team):
    assert listening_addresses(team.processes()) == {"127.0.0.1"}


def test_a_run_is_kept_in_postgres_and_s3_across_a_crash(team, log_in, s3, tmp_path):
    import psycopg2

    client = log_in()
    experiment = client.create_experiment("kept")
    run = client.create_run(experiment).info.run_id
    client.log_metric(run, "dev_span_f1", 0.625)
    weights = random.Random(0).randbytes(20 * 2**20)  # enough for an upload in parts
    (tmp_path / "weights").write_bytes(weights)
    client.log_artifact(run, tmp_path / "weights")

    team.stop_tracking()
    try:
        with pytest.raises(MlflowException):
            client.get_run(run)
        with closing(psycopg2.connect(**team.database)) as database, database.cursor() as cursor:
            cursor.execute("select key, value from metrics where run_uuid = %s", [run])
            assert cursor.fetchall() == [("dev_span_f1", 0.625)]
        stored = s3.get_object(Bucket="bertoxic", Key=f"artifacts/{experiment}/{run}/artifacts/weights")
        assert stored["Body"].read() == weights
    finally:
        team.start_tracking()

    assert client.get_run(run).data.metrics == {"dev_span_f1": 0.625}
    (tmp_path / "weights").unlink()
    client.download_artifacts(run, "weights", tmp_path)
    assert (tmp_path / "weights").read_bytes() == weights


def test_an_account_reads_or_changes_anothers_model_only_by_a_grant(
    team, log_in, detector_folder, probe_in_process, tmp_path
):
    from mlflow.server.auth.client import AuthServiceClient

    def register(name, expect=0):
        return bertoxic_in_process("models", "register", name, detector_folder, expect=expect).stderr

    accounts = AuthServiceClient(team.url)
    log_in()
    for name in ("ada", "bob"):
        accounts.create_user(name, f"the password of {name}")
    log_in("ada", "the password of ada")
    ada = MlflowClient(team.url)
    registry.register(
        detector_folder, "adas", run_id=ada.create_run(ada.create_experiment("bertoxic/hers")).info.run_id
    )
    assert registry.promote("adas", 1, cases=[Post("Thank you!")]).promoted
    experiment = ada.get_experiment_by_name("bertoxic-registry/adas").experiment_id
    run, _, evidence = ada.get_model_version("adas", "1").tags["bertoxic.evidence"].partition("/")
    for path in (
        f"get-artifact?run_uuid={run}&path={evidence}",
        f"api/2.0/mlflow-artifacts/artifacts/{experiment}/{run}/artifacts/{evidence}",
        f"api/2.0/mlflow/runs/get?run_id={run}",
        "api/2.0/mlflow/model-versions/get?name=adas&version=1",
    ):
        answers = (
            requests.get(f"{team.url}/{path}", auth=(name, f"the password of {name}"))
            for name in ("ada", "bob")
        )
        assert [answer.status_code for answer in answers] == [200, 403]

    log_in("bob", "the password of bob")
    register("bobs")
    assert (
        "Choose another --name" in bertoxic_in_process("search", "quick", "--name", "hers", expect=2).stderr
    )
    assert "another account's" in register("adas", expect=2)
    assert "another account's" in bertoxic_in_process("predict", "--model", "adas", "Hi", expect=2).stderr

    log_in("ada", "the password of ada")
    accounts.grant_user_permission("bob", "registered_model", "adas", "READ")
    accounts.grant_user_permission("bob", "experiment", experiment, "READ")
    bob = log_in("bob", "the password of bob")
    assert registry.load_detector("adas").predict(["What an idiot you are."])[0].spans
    record_test_use("adas", Scores(1, 1, 1, 1))
    assert "MANAGE on it and on the experiment bertoxic-registry/adas" in register("adas", expect=2)
    model = bob.get_model_version("adas", "1").source.removeprefix("models:/")
    for change in [
        lambda: bob.delete_registered_model_alias("adas", "champion"),
        lambda: bob.log_model_artifact(model, detector_folder / "detector.json"),
        lambda: accounts.create_user("eve", "the password of eve"),
    ]:
        with pytest.raises((MlflowException, OSError), match=r"Permission denied|403"):
            change()

    log_in("ada", "the password of ada")
    for resource in [("registered_model", "adas"), ("experiment", experiment)]:
        accounts.revoke_user_permission("bob", *resource)
        accounts.grant_user_permission("bob", *resource, "MANAGE")
    log_in("bob", "the password of bob")
    (tmp_path / "deny.txt").write_text("spork")
    bertoxic_in_process("models", "calibrate", "adas", 1, "--deny", tmp_path / "deny.txt")
    assert registry.promote("adas", 2, force_reason="To try it.").promoted
    assert "1 denied phrase" in registry.rollback("adas").reason


def test_pyarrow_reaches_the_storage_with_the_variables_alone(team, s3):
    program = """if True:
        import sys, pyarrow.fs
        files, path = pyarrow.fs.FileSystem.from_uri(sys.argv[1])
        files.create_dir(f"{path}/trial")
        with files.open_output_stream(f"{path}/trial/checkpoint") as file:
            file.write(b"weights")
    """
    subprocess.run([sys.executable, "-c", program, team.storage], env=os.environ | team.env, check=True)
    assert s3.get_object(Bucket="bertoxic", Key="searches/trial/checkpoint")["Body"].read() == b"weights"
