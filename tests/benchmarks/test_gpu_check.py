"""The GPU check, on a CPU: it passes on a bare machine, and each of its checks notices a fault."""

import subprocess
import sysconfig
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

from benchmarks.gpu_check import agreement, checks, pack, recovery, searching
from benchmarks.gpu_check.setting import SIZES, CheckFailedError, Setting
from bertoxic.models.backbones.fine_tuned import FineTunedNetwork
from bertoxic.models.backbones.packing import chunks
from bertoxic.models.hardware.devices import Device
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.optimizer import Optimizer

BROUGHT = "platformdirs"


def with_dependencies(lines, found):
    for wanted in map(Requirement, lines):
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            package = distribution(wanted.name)
            if package.name not in found:
                found[package.name] = package
                with_dependencies(package.requires or [], found)
    return found


@pytest.mark.system
def test_the_packed_check_passes_with_only_the_packages_that_it_names(tmp_path):
    packages = with_dependencies(["torch", "pip", pack.TRAINER, *pack.requirements()], {})
    brought, machine = packages.pop(BROUGHT), tmp_path / "machine"
    venv.create(machine, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": machine}))
    tops = {path.parts[0]: each for each in packages.values() for path in each.files}
    for top in tops.keys() - {"..", "__pycache__"}:
        (site / top).symlink_to(tops[top].locate_file(top))
    assert not {"ray", "mlflow", "optuna"} & tops.keys()
    (tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(tmp_path / "wheels" / f"{BROUGHT}-{brought.version}-py3-none-any.whl", "w") as wheel:
        for path in (path for path in brought.files if path.suffix != ".pyc"):
            wheel.write(path.locate(), path)
    pack.pack(tmp_path / "wheels", tmp_path / "check.pyz")

    done = subprocess.run(
        [machine / "bin" / "python", "check.pyz", "--device", "cpu"],
        cwd=tmp_path,
        env={"HOME": str(tmp_path), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"Brought along: {BROUGHT}\n")
    for line in (
        "frozen vote agrees",
        "ngram in a vote agrees",
        "MPNet keeps",
        "Trainer with its",
        "the pipeline",
        "2 trials in all",
        "lacks ray",
        "checks passed",
    ):
        assert line in done.stdout


@pytest.fixture
def setting(tmp_path, home):
    return Setting(Device.choose("cpu", "fp32"), SIZES["small"], tmp_path)


@pytest.mark.system
def test_the_whole_search_passes_where_its_libraries_are_installed(setting, ready_home):
    assert searching.whole_search(setting).endswith("and a champion")


def test_it_notices_steps_that_half_precision_loses(setting, monkeypatch):
    schedule = Optimizer._schedule

    def shrunk(optimizer, number):
        return schedule(optimizer, number) / (1 if optimizer._network.device.precision == "fp32" else 4)

    monkeypatch.setattr(Optimizer, "_schedule", shrunk)
    with pytest.raises(CheckFailedError, match=r"bf16: losses within [1-9]\d"):
        agreement.agrees_with_the_cpu(setting, {})


def test_it_notices_predictions_that_stray(setting, monkeypatch):
    forward = FineTunedNetwork.forward

    def stray(network, *arguments):
        is_wrong = not network.training and network.device.precision != "fp32"
        return forward(network, *arguments) + is_wrong * torch.tensor([0, 1])

    monkeypatch.setattr(FineTunedNetwork, "forward", stray)
    with pytest.raises(CheckFailedError, match=r"losses within 0.*probabilities within 0\.(0[3-9]|[1-9])"):
        agreement.agrees_with_the_cpu(setting, {})


def test_it_notices_a_split_batch_that_loses_a_pass(setting, monkeypatch):
    monkeypatch.setattr("bertoxic.models.backbones.packing.chunks", lambda *arguments: chunks(*arguments)[:2])
    with pytest.raises(CheckFailedError, match="gradient within"):
        recovery.splits(setting, "bf16")


def test_it_notices_a_resume_that_forgets_the_optimizer(setting, monkeypatch):
    monkeypatch.setattr(Optimizer, "load_state_dict", lambda optimizer, state: None)
    with pytest.raises(CheckFailedError, match="did not end as"):
        recovery.resumes(setting, "bf16")


def test_a_cache_that_keeps_nothing_fails_the_command(setting, monkeypatch, capsys):
    monkeypatch.setattr(FeatureCache, "read", lambda *arguments: False)
    name, every = "features are cached", checks.all_checks
    monkeypatch.setattr(checks, "all_checks", lambda setting: {name: every(setting)[name]})
    assert checks.run_checks("cpu", "small", setting.folder, float("inf")) == 1
    assert f"1 of 2 checks FAILED on {Device.choose('cpu')}: {name}." in capsys.readouterr().out
