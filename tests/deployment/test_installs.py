"""What users are handed runs in a new environment that has only what its own requirements ask for."""

import json
import subprocess
import sys
import venv

import pytest

from bertoxic import Recipe, train
from search import registry
from search.registry.serving.loading import detector_folder
from tests.commands import bertoxic_in_process

pytestmark = pytest.mark.online

TEXT = "Ask Dr. No. What an idiot you are."
LOAD = "import json, sys, mlflow.pyfunc as p; print(json.dumps(p.load_model('.').predict(sys.argv[1:])[0]))"


@pytest.fixture(scope="module")
def version(tiny_keys, tmp_path_factory):
    """Of late fusion, which also splits sentences."""
    folder = tmp_path_factory.mktemp("fusion") / "model"
    train(Recipe.from_keys(tiny_keys | {"model.ensemble": "late_fusion"})).save(folder)
    bertoxic_in_process("models", "register", "handed-out", folder)
    return "models:/handed-out/1"


@pytest.mark.parametrize("form", ["export", "version"])
def test_it_predicts_after_a_new_install(form, version, tmp_path):
    if form == "export":
        folder, program = tmp_path / "export", ["predict.py"]
        bertoxic_in_process("export", "--model", version, "--format", "onnx", "--output", folder)
    else:
        folder, program = detector_folder(version).parents[1], ["-c", LOAD]
    venv.create(tmp_path / "new", symlinks=True)
    python = tmp_path / "new" / "bin" / "python"
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "--requirement", folder / "requirements.txt"], check=True)

    printed = subprocess.check_output([python, "-E", "-B", *program, TEXT], cwd=folder)
    [expected] = registry.load_detector(version).predict([TEXT])
    assert expected.spans and json.loads(printed) == expected.to_dict()
