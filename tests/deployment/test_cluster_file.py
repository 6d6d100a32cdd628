import json
import os
import re
import subprocess
import tomllib
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import yaml

from search.common.environment import NO_TELEMETRY
from tests.services import ROOT

TEXT = (ROOT / "ray_cluster.yaml").read_text()
CLUSTER = yaml.safe_load(TEXT)


def test_it_fits_rays_schema():
    schema = Path(find_spec("ray").origin).parent / "autoscaler" / "ray-schema.json"
    jsonschema.validate(CLUSTER, json.loads(schema.read_text()))


def test_trials_run_on_spot_gpus_that_scale_from_zero():
    kinds = dict(CLUSTER["available_node_types"])
    assert kinds.pop(CLUSTER["head_node_type"])["resources"] == {"CPU": 0}
    (worker,) = kinds.values()
    assert worker["min_workers"] == 0 < worker["max_workers"] <= CLUSTER["max_workers"]
    assert worker["resources"]["GPU"] >= 1
    assert worker["node_config"]["InstanceMarketOptions"]["MarketType"] == "spot"
    assert "IamInstanceProfile" in worker["node_config"]


def test_nodes_get_what_the_installation_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    patterns = project["tool"]["setuptools"]["packages"]["find"]["include"]
    packages = {path.parent.name for pattern in patterns for path in ROOT.glob(f"{pattern}/__init__.py")}
    mounted = set(CLUSTER["file_mounts"].values())
    assert mounted >= packages | {"pyproject.toml", "constraints.txt", project["project"]["readme"]}
    assert [name for name in mounted if not (ROOT / name).exists()] == []


def test_a_node_gets_storage_and_tracking_but_no_telemetry(tmp_path):
    env = {"HOME": str(tmp_path), "PATH": os.defpath}
    for _ in range(2):  # `ray up` repeats the setup; Ray puts each command in brackets
        subprocess.run(["bash", "-ec", f"({CLUSTER['setup_commands'][0]})"], env=env, check=True)
    shown = subprocess.check_output(["bash", "-c", "source ~/.bashrc; env"], env=env, text=True)
    variables = dict(line.split("=", 1) for line in shown.splitlines())
    assert variables.items() >= NO_TELEMETRY.items()
    assert variables["BERTOXIC_STORAGE"].startswith("s3://")
    assert variables["MLFLOW_TRACKING_URI"].startswith("http")
    assert variables["PATH"] == f"{tmp_path}/venv/bin:{os.defpath}"


def test_it_asks_for_a_token_and_holds_no_secret():
    assert CLUSTER["auth_mode"] == "token"
    assert not re.search(r"PASSWORD|SECRET|ACCESS_KEY|_TOKEN|://[^/\s]*@", TEXT)
