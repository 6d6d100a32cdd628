import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import files
from pathlib import Path

import onnx
import pytest

from bertoxic import Detector
from bertoxic.runtime.graphs import Graph
from bertoxic.runtime.model import OnnxModel
from tests.commands import bertoxic_in_process

TEXTS = [
    "What an idiot you are.",
    "",
    " \n",
    "😀 idiot. Ask Dr. No!",
    "<s> </s>",
    "So it is. You fool! " * 30,
]


def export(model, output, **options):
    return bertoxic_in_process("export", "--model", model, "--format", "onnx", "--output", output, **options)


@pytest.fixture(scope="module")
def exported(saved, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "my model #1"
    assert export(saved("vote"), folder).stdout.strip() == str(folder)
    return folder


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """Runs Python where the libraries that it asks for are all that is installed."""
    site = tmp_path_factory.mktemp("site")
    for library in ("confusable-homoglyphs", "numpy", "onnxruntime", "tokenizers", "nltk", "regex"):
        for top, file in {file.parts[0]: file for file in files(library)}.items():
            if top != "..":
                (site / top).symlink_to(Path(file.locate()).parents[len(file.parts) - 2])

    def run(*arguments, **options):
        command, env = [sys.executable, "-S", *map(str, arguments)], os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, env=env, cwd=site.parent, capture_output=True, **options)

    assert b"No module named 'torch'" in run("-c", "import torch").stderr
    return run


def assert_alike(lines, posts):
    """The order of sums differs, so the last digit of a score may."""
    assert len(lines) == len(posts)
    for line, post in zip(lines, posts, strict=True):
        expected = post.to_dict()
        spans = [span | {"score": pytest.approx(span["score"], abs=2e-4)} for span in expected["spans"]]
        assert line == expected | {"spans": spans, "score": pytest.approx(post.score, abs=2e-4)}


def test_a_vote_of_every_variant_runs_without_torch(exported, saved, bare_python):
    done = bare_python(exported / "predict.py", *TEXTS, "--threshold", 0.01, "--mask")
    assert (done.returncode, done.stderr) == (0, b"")
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert_alike(lines, Detector.load(saved("vote")).predict(TEXTS, 0.01, mask=True))
    assert lines[0]["spans"] and "*" in lines[0]["text"]
    assert "MIT" in (exported / "bertoxic_runtime" / "LICENSE.txt").read_text()


def test_it_reads_lines_as_windows_saves_them_and_explains_mistakes(exported, bare_python):
    done = bare_python(exported / "predict.py", input="\ufeffCafé\r\n\r\nYou fool".encode())
    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == ["Café", "", "You fool"]
    for arguments, sent, cause in [
        (["--threshold", 2], b"a", b"over 0 and up to 1"),
        ([], b"\xe9", b"UTF-8"),
    ]:
        done = bare_python(exported / "predict.py", *arguments, input=sent)
        assert done.returncode == 2 and cause in done.stderr and b"Traceback" not in done.stderr


def test_it_can_be_imported_beside_the_product(exported, saved):
    program = (
        "import json, sys; sys.path.insert(0, sys.argv[1]); from predict import predict;"
        "from bertoxic.metrics.span_scores import score; print(json.dumps(predict(['You fool'])))"
    )
    done = subprocess.run([sys.executable, "-c", program, exported], capture_output=True, check=True)
    assert_alike(json.loads(done.stdout), Detector.load(saved("vote")).predict(["You fool"]))


def test_a_shared_encoder_runs_once_and_only_as_deep_as_it_is_read(exported, monkeypatch):
    model = OnnxModel(exported / "model")
    low, high = (model.layout["members"][number]["networks"][0]["encoder"] for number in (2, 3))
    assert low == high
    graph = onnx.load(exported / "model" / low).graph
    assert sum(node.op_type == "Softmax" for node in graph.node) == 1

    runs, run = [], Graph.run
    monkeypatch.setattr(Graph, "run", lambda self, values: runs.append(self) or run(self, values))
    model.predict_tokens(["You fool"])
    assert runs.count(model._graphs[low]) == 1


def test_all_of_it_can_be_read_by_others_and_names_no_local_path(exported, tiny_encoder):
    modes = {path.stat().st_mode & 0o777 for path in exported.rglob("*") if path.is_file()}
    assert modes == {(exported / "README.md").stat().st_mode & 0o777}
    assert tiny_encoder not in (exported / "README.md").read_text()


@pytest.mark.parametrize("are_gone", [True, False], ids=["gone", "read otherwise"])
def test_without_its_posts_a_model_is_exported_in_fp32(detector_folder, tmp_path, are_gone):
    folder = shutil.copytree(detector_folder, tmp_path / "model")
    manifest = json.loads((folder / "detector.json").read_bytes())
    if are_gone:
        manifest["recipe"]["data.train"] = str(tmp_path / "gone.csv")
    else:
        manifest["record"]["data_versions"]["dev"] = "another"
    (folder / "detector.json").write_text(json.dumps(manifest))
    assert "in fp32. Its dev posts were not at hand" in export(folder, tmp_path / "out").stderr


def test_refusals_leave_nothing_behind(saved, detector_folder, exported, tmp_path, monkeypatch):
    assert "is not an empty folder" in export(detector_folder, exported, expect=2).stderr
    assert "has no detector.json" in export(tmp_path, tmp_path / "out", expect=2).stderr
    assert "it is a baseline" in export(saved("random"), tmp_path / "out", expect=2).stderr
    monkeypatch.setattr("bertoxic.export.sample.TOLERANCE", -1)
    assert "differ from its own" in export(detector_folder, tmp_path / "out", expect=2).stderr
    assert list(tmp_path.iterdir()) == []
