"""Real servers and clusters for the system tests: on loopback, on free ports, stopped by process id.

`team_server`, `plain_server` and `ray_nodes` are context managers, fit for session fixtures. None changes
this process's environment: pass their `.env` on. Logs are written to the folder that they are given.
"""

import importlib.util
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import requests
import yaml

from search.common.environment import NO_TELEMETRY

ROOT = Path(__file__).parents[1]
COMPOSE = yaml.safe_load((ROOT / "mlflow" / "compose.yaml").read_text())
START_SECONDS = 240  # generous, for busy machines


class TrackingServer:
    """An MLflow server. `.env` is what a client needs; the address stays the same across an outage."""

    def __init__(self, command, settings, folder, behind=()):
        (port,) = _free_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        self.env = {"MLFLOW_TRACKING_URI": self.url}
        self._command, self._folder, self._behind = command, folder, behind
        self._settings = settings | {"MLFLOW_PORT": str(port), "MLFLOW_WORKERS": "1"}
        self._process = None

    def start_tracking(self):
        """Returns when the server answers. Does nothing if it runs."""
        if self._process is None:
            self._process = _Process(self._command, self._folder / "mlflow.log", self._settings)
            self._process.wait_until(lambda: _answers(f"{self.url}/health"))

    def processes(self):
        """MLflow's, and those of the services behind it."""
        return [process for each in (self._process, *self._behind) for process in each.family()]

    def stop_tracking(self):
        """End MLflow at once, as a crash would. The database and S3 stay up."""
        if self._process is not None:
            self._process.kill()
            self._process = None


@contextmanager
def plain_server(folder, blank_database):
    """MLflow on SQLite, without logins."""
    folder = _made(folder)
    shutil.copy(blank_database, folder / "mlflow.db")
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--backend-store-uri",
        f"sqlite:///{folder}/mlflow.db",
    ]
    command += ["--artifacts-destination", folder / "artifacts"]
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    with _running(TrackingServer(command, settings, folder)) as server:
        yield server


@contextmanager
def team_server(folder):
    """What mlflow/compose.yaml runs, without Docker.

    `.env` holds the admin's login and the S3 keys, `.storage` is an s3:// URL for checkpoints, and
    `.database` holds the arguments of `psycopg2.connect`.
    """
    for module in ("boto3", "flask_wtf", "psycopg2"):
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"needs {module}: run `pip install -r mlflow/requirements.txt`")
    folder = _made(folder)
    password = secrets.token_hex(16)
    with seaweedfs_server(folder) as (s3, seaweedfs), _postgres(folder) as (database, postgres):
        settings = s3 | {f"PG{name.upper()}": value for name, value in database.items()}
        settings |= {
            "MLFLOW_AUTH_ADMIN_PASSWORD": password,
            "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(),
        }
        server = TrackingServer([ROOT / "mlflow" / "start-server"], settings, folder, (seaweedfs, postgres))
        server.env |= s3 | {"MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": password}
        server.storage = "s3://bertoxic/searches"
        server.database = database
        with _running(server):
            yield server


class RayNodes:
    """Node 0 is the head. `.env` lets a client in; it leaves out RAY_ADDRESS, which is the test's choice."""

    def __init__(self, host, token):
        self._host = host
        self._processes = []
        self.node_ids = []
        self.env = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }

    def add_node(self, **options):
        """Start a node (one CPU and no GPU, unless `options` say otherwise) and return its index."""
        index = len(self.node_ids)
        # Nodes that shared this folder would replace a job's working_dir under each other.
        answer = self._host.ask({"runtime_env_dir_name": f"runtime_resources_{index}"} | options)
        self.address = answer["address"]
        self.node_ids.append(answer["node_id"])
        self._processes.append([psutil.Process(pid) for pid in answer["pids"]])
        return index

    def processes(self):
        return self._host.family()

    def kill_node(self, index):
        """Kill a node and all that runs on it, as a pre-emption does. Ray notices within a few seconds."""
        _kill_trees(self._processes[index])


@contextmanager
def ray_nodes(folder, nodes=({"num_cpus": 1}, {"num_cpus": 1}), env=None):
    """A Ray cluster with token authentication and the Jobs API. Its jobs and workers inherit `env`.

    Each of `nodes` holds arguments of `ray.cluster_utils.Cluster.add_node`. The first is the head.
    """
    folder = _made(folder)
    home = _made(folder / "home")
    # Ray asks cloud metadata addresses where it runs, unless its home has this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    token = os.environ["RAY_AUTH_TOKEN"]
    dashboard, dashboard_metrics, autoscaler_metrics = _free_ports(3)
    head = {
        "include_dashboard": True,
        "dashboard_host": "127.0.0.1",
        "dashboard_port": dashboard,
        "dashboard_agent_listen_port": 0,
        "_system_config": {"health_check_period_ms": 1000, "health_check_failure_threshold": 3},
    }
    with ExitStack() as stack:
        # Socket paths may have 107 bytes, too few for pytest's folders.
        short = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp")))
        stack.callback(_keep_logs, short / "ray" / "session_latest" / "logs", folder / "ray-logs")
        settings = {
            "HOME": str(home),
            "RAY_TMPDIR": str(short),
            "RAY_AUTH_TOKEN": token,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_worker_niceness": "0",
            "DASHBOARD_METRIC_PORT": str(dashboard_metrics),
            "AUTOSCALER_METRIC_PORT": str(autoscaler_metrics),
        }
        command = [sys.executable, ROOT / "tests" / "deployment" / "ray_host.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        host = _Process(command, folder / "ray.log", (env or {}) | settings, **pipes)
        stack.callback(host.kill)
        cluster = RayNodes(host, token)
        cluster.dashboard_url = f"http://127.0.0.1:{dashboard}"
        cluster.add_node(**head | nodes[0])
        for options in nodes[1:]:
            cluster.add_node(**options)
        authorization = {"Authorization": f"Bearer {token}"}
        host.wait_until(lambda: _answers(f"{cluster.dashboard_url}/api/jobs/", authorization))
        yield cluster


def listening_addresses(processes):
    """The IP addresses on which these processes accept connections."""
    pids = {process.pid for process in processes}
    return {
        connection.laddr.ip.removeprefix("::ffff:")
        for connection in psutil.net_connections("tcp")
        if connection.pid in pids and connection.status == psutil.CONN_LISTEN
    }


@contextmanager
def _running(server):
    try:
        server.start_tracking()
        yield server
    finally:
        server.stop_tracking()


@contextmanager
def _postgres(folder):
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not programs:
        pytest.skip("needs PostgreSQL: run .ci/install-services")
    programs = programs[-1].parent
    (port,) = _free_ports(1)
    database = {"host": "127.0.0.1", "port": str(port), "user": "mlflow", "password": secrets.token_hex(16)}
    # PostgreSQL refuses to run as root, and no other user may enter root's pytest folders.
    owner = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="postgres-") as private:
        if owner:
            shutil.chown(private, **owner)
        data, password_file = Path(private, "data"), Path(private, "password")
        password_file.write_text(database["password"])
        password_file.chmod(0o644)
        initdb = [programs / "initdb", data, "--username=mlflow", f"--pwfile={password_file}"]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=private, **owner)
        command = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""]
        process = _Process(command, folder / "postgres.log", {}, cwd=private, **owner)
        try:
            login = {f"PG{name.upper()}": value for name, value in database.items()}
            createdb = [programs / "createdb", "mlflow"]
            process.wait_until(
                lambda: subprocess.run(createdb, env=login, capture_output=True).returncode == 0
            )
            yield database, process
        finally:
            # Killed outright, it would leave shared memory behind.
            process.interrupt()


@contextmanager
def seaweedfs_server(folder):
    """An S3 store with the bucket `bertoxic`: the variables that a client needs, and its process."""
    service = COMPOSE["services"]["s3"]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    installed = cache / "bertoxic-tests" / f"seaweedfs-{service['image'].split(':')[1]}" / "bin"
    weed = shutil.which("weed", path=installed) or shutil.which("weed")
    if weed is None:
        pytest.skip("needs SeaweedFS: run .ci/install-services")
    parts = ("master", "volume", "filer", "s3")
    flags = [f"-{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(flags, _free_ports(len(flags)), strict=True))
    s3 = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ACCESS_KEY_ID": "bertoxic",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    # Compose's own flags, then ours: the last of a name counts.
    command = [weed, *service["command"], f"-dir={_made(folder / 's3')}", "-s3.ip.bind=127.0.0.1"]
    command += [f"{flag}={port}" for flag, port in ports.items()]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    process = _Process(command, folder / "seaweedfs.log", s3)
    try:
        process.wait_until(lambda: _answers(f"{s3['AWS_ENDPOINT_URL']}/healthz"))
        yield s3, process
    finally:
        process.kill()
        # No flag moves these sockets.
        for part in parts:
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'-{part}.port.grpc']}.sock").unlink(missing_ok=True)


class _Process:
    """A program that logs to a file, and inherits none of the user's servers, clusters or keys."""

    def __init__(self, command, log, settings, **options):
        theirs = ("AWS_", "MLFLOW_", "PG", "RAY_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
        self._log = log
        with log.open("a") as output:
            self._popen = psutil.Popen(
                [str(part) for part in command],
                env=env | NO_TELEMETRY | settings,
                text=True,
                start_new_session=True,
                **{"cwd": log.parent, "stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                | options,
            )

    def wait_until(self, ready):
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if self._popen.poll() is not None or time.monotonic() > deadline:
                self._fail()
            time.sleep(0.2)

    def family(self):
        return [self._popen, *self._popen.children(recursive=True)]

    def ask(self, request):
        print(json.dumps(request), file=self._popen.stdin, flush=True)
        return json.loads(self._popen.stdout.readline() or self._fail())

    def interrupt(self):
        with suppress(psutil.NoSuchProcess):
            self._popen.send_signal(signal.SIGINT)
        self._popen.wait()

    def kill(self):
        _kill_trees([self._popen])
        self._popen.communicate()

    def _fail(self):
        raise RuntimeError(f"A service did not start. {self._log} ends:\n{self._log.read_text()[-4000:]}")


def _kill_trees(roots):
    processes = list(roots)
    for root in roots:
        with suppress(psutil.NoSuchProcess):
            processes += root.children(recursive=True)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    # A zombie has closed its ports, and its parent may never collect it.
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)


def _keep_logs(source, target):
    if source.exists():
        shutil.copytree(source, target, dirs_exist_ok=True)


def _answers(url, headers=None):
    try:
        return requests.get(url, headers=headers, timeout=5).ok
    except requests.RequestException:
        return False


def _free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def _made(folder):
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
