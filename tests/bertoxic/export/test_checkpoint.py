import pytest
import transformers

from bertoxic import Detector
from tests.commands import bertoxic_in_process

TEXT = "What an IDIOT you are, zqxjv."


def export(model, output, **options):
    arguments = ["--model", model, "--format", "transformers", "--output", output]
    return bertoxic_in_process("export", *arguments, **options)


@pytest.mark.parametrize("name", ["bert", "roberta", "modernbert"])
def test_the_pipeline_gives_the_detectors_probabilities(name, saved, detector_folder, tmp_path):
    folder = detector_folder if name == "bert" else saved(name)
    assert "Our decoder marks" in export(folder, tmp_path / "out").stderr
    pipeline = transformers.pipeline("token-classification", str(tmp_path / "out"), ignore_labels=[])
    toxic = {
        row["end"]: row["score"] if row["entity"] == "toxic" else 1 - row["score"] for row in pipeline(TEXT)
    }
    ours = Detector.load(folder).model.predict_tokens([TEXT])
    assert [toxic[end] for end in ours.ends.tolist()] == pytest.approx(ours.probabilities, abs=1e-4)
    assert len(pipeline([TEXT, "You fool. " * 200], batch_size=2)) == 2
    assert "Our decoder marks" in (tmp_path / "out" / "README.md").read_text()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("vote", "averages several networks, and a checkpoint holds one. Use --format onnx."),
        ("frozen", "has layers of its own"),
        ("random", "has no network"),
    ],
)
def test_a_variant_without_such_a_form_is_refused_with_the_reason(name, reason, saved, tmp_path):
    assert reason in export(saved(name), tmp_path / "out", expect=2).stderr
    assert list(tmp_path.iterdir()) == []
