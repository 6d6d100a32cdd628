import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError, Detector
from bertoxic.data.splits import load_splits
from search.cli import app
from search.registry.serving import loading

GOLD = 'id,text,spans\nb,You fool,"[[4, 8]]"\na,Hello,[]\n'


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def score(tmp_path):
    def score(predictions):
        (tmp_path / "gold.csv").write_text(GOLD)
        (tmp_path / "predicted.txt").write_bytes(predictions.encode())
        return json.loads(run("score", tmp_path / "predicted.txt", tmp_path / "gold.csv", "--json").stdout)

    return score


@pytest.mark.parametrize(
    "predictions",
    [
        "0\t[4, 5]\n1\t[]\n",
        "\ufeff1\t[]\r\n0\t[4, 5]\r\n\r\n",
        "b\t[4, 5]\na\t[]\n",
        "a\t[]\nb\t[4, 7]\n",
        '{"text": "You fool", "spans": [{"start": 4, "end": 6}]}\n{"text": "Hello", "spans": []}\n',
    ],
)
def test_score(score, predictions):
    assert score(predictions) == pytest.approx({"f1": 5 / 6, "precision": 1, "recall": 0.75, "posts": 2})


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        ("0\t[]\n", "1 predictions for 2 gold posts"),
        ("0\t[]\n0\t[]\n", "each of them once"),
        ("0\t[]\n1\t[[0, 2]]\n", "line 2: .* not a list of offsets"),
        ("You [[fool]]\nHello\n", "line 1: should be"),
        ('{"text": "Hello", "spans": []}\n{"text": "You fool", "spans": []}\n', "row 1: is about 'Hello'"),
    ],
)
def test_predictions_that_do_not_line_up_are_refused(score, predictions, cause):
    with pytest.raises(BertoxicError, match=cause):
        score(predictions)


@pytest.mark.parametrize(
    "names", [["res/run.txt"], ["spans-pred.txt", "notes.txt", "__MACOSX/._spans-pred.txt"]]
)
def test_a_zipped_submission(tmp_path, names):
    (tmp_path / "gold.csv").write_text(GOLD)
    with zipfile.ZipFile(tmp_path / "run.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, "0\t[4 5 6 7]\n1\t[]\n" if name == names[0] else "Other")
    assert json.loads(run("score", tmp_path / "run.zip", tmp_path / "gold.csv", "--json").stdout)["f1"] == 1


@pytest.mark.parametrize(
    "predictions",
    [
        "7\t[]\n8\t[4, 5]\n8\t[4, 5]\n9\t[]\n",
        "9\t[]\n8\t[4, 5]\n",
        "0\t[4, 5]\n1\t[]\n",
        '{"text": "Skip"}\n' + '{"text": "You fool", "spans": [[4, 6]]}\n' * 2 + '{"text": "Hello"}\n',
    ],
)
def test_predictions_line_up_with_a_gold_file_whose_rows_are_left_out_or_merged(tmp_path, predictions):
    rows = ["7,Skip,,a,ignore", *(f'8,You fool,"[[4, 8]]",{who},accept' for who in "ab"), "9,Hello,,a,accept"]
    (tmp_path / "gold.csv").write_text("\n".join(["id,text,spans,_annotator_id,answer", *rows]))
    (tmp_path / "run.txt").write_text(predictions)
    shown = json.loads(run("score", tmp_path / "run.txt", tmp_path / "gold.csv", "--json").stdout)
    assert (shown["posts"], shown["recall"]) == (2, 0.75)


def test_score_imports_no_heavy_library(score, tmp_path):
    score("0\t[]\n1\t[]\n")
    command = [sys.executable, "-X", "importtime", "-m", "search.cli", "score"]
    files = [tmp_path / "predicted.txt", tmp_path / "gold.csv"]
    done = subprocess.run([*command, *files], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "bertoxic.metrics.span_scores" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "torch", "ray", "mlflow"}


def test_evaluate_on_dev_repeats_the_training_record(detector_folder):
    result = run("evaluate", "--model", detector_folder, "--split", "dev", "--json")
    shown, detector = json.loads(result.stdout), Detector.load(detector_folder)
    assert shown["f1"] == pytest.approx(detector.record.dev.f1, abs=0.02)
    assert shown["f1_interval"][0] < shown["f1"] < shown["f1_interval"][1]
    report_half = detector.predict(load_splits(detector.recipe.data).harmless_report)
    assert shown["harmless_posts"] == len(report_half)
    assert shown["false_alarms"] == pytest.approx(sum(bool(p.spans) for p in report_half) / len(report_half))
    assert result.stderr == ""


def test_evaluate_agrees_with_predict_and_score(detector_folder, tmp_path):
    import bertoxic.data

    file, model = Path(bertoxic.data.__file__).with_name("bundled") / "sample_dev.jsonl", detector_folder
    (tmp_path / "harmless.txt").write_text("What an idiot you are.\n...\n")
    result = run("evaluate", "--model", model, "--input", file, "--harmless", tmp_path / "harmless.txt")
    assert "50.0% of 2 harmless posts" in result.stdout
    for output_format in ("jsonl", "semeval"):
        predicted = run("predict", "--model", model, "--input", file, "--format", output_format).stdout
        (tmp_path / "predicted").write_text(predicted)
        assert run("score", tmp_path / "predicted", file).stdout.split()[:2] == result.stdout.split()[:2]


def test_only_the_test_split_is_recorded(detector_folder, tmp_path, monkeypatch):
    (tmp_path / "semeval").mkdir()
    (tmp_path / "semeval" / "tsd_test.csv").write_text("spans,text\n[],Hello\n")
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path))
    uses = []
    monkeypatch.setattr(loading, "record_test_use", lambda _, scores, name: uses.append((scores.posts, name)))
    run("evaluate", "--model", detector_folder, "--split", "dev")
    shown = json.loads(run("evaluate", "--model", detector_folder, "--split", "test", "--json").stdout)
    assert uses == [(1, "semeval:test")]
    assert shown["f1_interval"][1] - shown["f1_interval"][0] > 0.9
    run("evaluate", "--model", detector_folder, "--split", "test", "--threshold", 0.7)
    assert uses[1:] == [(1, "semeval:test at threshold 0.7")]


def test_the_test_split_is_the_one_that_the_recipe_names(detector_folder, tmp_path, monkeypatch):
    (tmp_path / "mine.csv").write_text(GOLD.replace("text", "tweet"))
    detector, uses = Detector.load(detector_folder), []
    keys = {"data.test": str(tmp_path / "mine.csv"), "data.text_column": "tweet"}
    detector.recipe = detector.recipe.replace(keys)
    detector.save(tmp_path / "model")
    monkeypatch.setattr(loading, "record_test_use", lambda _, scores, name: uses.append(name))
    shown = json.loads(run("evaluate", "--model", tmp_path / "model", "--split", "test", "--json").stdout)
    assert (shown["posts"], [shown["test_set"]], uses) == (2, uses, [keys["data.test"]])


@pytest.mark.parametrize("arguments", [[], ["--split", "dev", "--input", "a.csv"]])
def test_evaluate_needs_one_set_of_posts(arguments):
    with pytest.raises(BertoxicError, match="--split dev"):
        run("evaluate", *arguments)
