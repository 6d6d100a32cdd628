"""The disk of the home folder, with the storage and MLflow's database, fills up."""

import errno
import shutil
import subprocess
from pathlib import Path

import pytest
from mlflow import MlflowClient

from tests.search.faults.drivers import SMALL, driving, stored, under_way
from tests.search.searches import RATES, assert_mirrored, write_space

pytestmark = pytest.mark.system


@pytest.fixture
def small_disk(home, blank_database):
    """The home folder as seen from outside, and the prefix of commands for which it is a small disk."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter, from util-linux")
    home.mkdir()
    script = 'mount -t tmpfs -o size=64m none "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs the right to make user and mount namespaces")
        prefix = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        disk = Path(f"/proc/{holder.pid}/root{home}")
        shutil.copy(blank_database, disk)
        yield disk, prefix


def fill(file):
    with file.open("ab", buffering=0) as filler, pytest.raises(OSError) as full:
        while True:
            filler.write(bytes(2**20))
    assert full.value.errno == errno.ENOSPC


def test_a_full_disk_is_one_clear_error_and_the_search_resumes(small_disk, tiny_keys, tmp_path):
    disk, prefix = small_disk
    folder = disk / "searches" / "s"
    space = write_space(tmp_path, tiny_keys | RATES, **SMALL, budget={"trials": 3}, pruner="none")
    with driving("search", space, "--name", "s", prefix=prefix) as driver:
        driver.wait_until(under_way(folder, "trial-002"))
        driver.wait_until(lambda: fill(disk / "filler") or "Error" in driver.said)
        said = driver.ends_with(2)
    assert said.count("No space left on device") == said.count("bertoxic resume s") == 1
    before = stored(folder).runs
    assert {run.state for run in before.values()} == {"complete", "running"}

    (disk / "filler").unlink()
    with driving("resume", "s", prefix=prefix) as driver:
        driver.ends_with(0)
    search = stored(folder)
    assert search.runs["trial-001"] == before["trial-001"]
    assert [run.state for run in search.runs.values()] == 3 * ["complete"]
    assert search.record.verdict.promoted
    assert_mirrored(search, MlflowClient(f"sqlite:///{shutil.copy(disk / 'mlflow.db', tmp_path)}"))
