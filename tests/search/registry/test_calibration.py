import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from typer.testing import CliRunner

import bertoxic
from bertoxic import BertoxicError, Detector, Recipe, train
from bertoxic.data.sources import everyday_comments
from bertoxic.metrics.rates import BOUND_CONFIDENCE, Rate, allowed_marks
from search import registry
from search.cli import app
from search.registry.gate.candidates import MIN_POSTS
from search.registry.version.calibration import posts_to_fit
from search.registry.version.catalog import get_version
from search.registry.version.evidence import load_evidence
from search.registry.version.rules import with_champions_phrases
from search.store.connection import connect


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def calibrate(name, file, rate, *options, version=1):
    return run("models", "calibrate", name, version, "--harmless", file, "--max-false-alarms", rate, *options)


def write(path, texts):
    path.write_text("\n".join(texts), encoding="utf-8")
    return path


def test_from_a_champion_whose_files_are_gone_to_a_calibrated_one(
    name, tiny_keys, tmp_path, probe_in_process
):
    bundled = Path(bertoxic.__file__).parent / "data" / "bundled"
    files = {
        f"data.{split}": shutil.copy(bundled / f"sample_{split}.jsonl", tmp_path)
        for split in ("train", "dev")
    }
    keys = {"data.holdout": 0.25, "data.harmless": "sample:harmless", "decoder.floor": 0.02}
    keys |= {"decoder.max_mention_alarms": 1}
    train(Recipe.from_keys(tiny_keys | files | keys)).save(tmp_path / "model")
    run("models", "register", name, tmp_path / "model")
    registry.promote(name, 1)
    shutil.rmtree(tmp_path / "model")
    for file in files.values():
        Path(file).unlink()

    mine = write(tmp_path / "mine.txt", [f"{text} Really." for text in everyday_comments()])
    done = json.loads(calibrate(name, mine, 0.05, "--json"))
    before, after = done["before"], done["after"]
    assert after["threshold"] > before["threshold"] == 0.02
    assert after["false_alarms"]["share"] <= 0.05 < before["false_alarms"]["share"]

    new, version = registry.load_detector(done["model_uri"]), registry.versions(name)[1]
    evidence = load_evidence(connect(), get_version(connect(), name, 2))
    assert not set(evidence.harmless_tuning) & set(evidence.harmless_report)
    assert Rate.of(new.predict(evidence.harmless_tuning)).marked <= allowed_marks(
        0.05, len(evidence.harmless_tuning)
    )
    rate = Rate.of(new.predict(evidence.harmless_report), "harmless posts from mine.txt")
    holdout = [result.post for result in evidence.holdout]
    f1 = bertoxic.score(new.predict([post.text for post in holdout]), holdout).f1
    assert (after["false_alarms"]["marked"], after["f1"]) == (rate.marked, pytest.approx(f1))
    assert version.card.startswith(f"Expect F1 {f1:.3f}") and version.scorecard.false_alarm_rate == rate
    assert "edited" not in version.card and version.aliases == []
    assert (new.recipe.decoder.max_false_alarms, new.recipe.decoder.max_mention_alarms) == (0.05, None)

    promoted = json.loads(run(*shlex.split(done["promote"])[1:], "--json"))
    assert promoted["promoted"] and "false alarms" in promoted["evidence"]["better_in"]
    assert registry.versions(name)[1].aliases == ["champion"]

    assert "nothing was registered" in calibrate(name, mine, 0.05, version=2)
    assert len(registry.versions(name)) == 2


def test_phrases_and_a_least_recall_travel_with_a_version_and_on_to_the_next_winner(
    name, detector_folder, splits, tmp_path
):
    registry.register(detector_folder, name, run_id=None, splits=splits)
    allow = write(tmp_path / "allow.txt", ["\ufeffIdiot  Proof\r", "", "idiot proof"])
    deny = write(tmp_path / "deny.list", ["the"])
    options = ["--allow", allow, "--deny", deny, "--min-recall", 0.8, "--input", "sample:dev"]
    shown = run("models", "calibrate", name, 1, *options)
    assert re.search(r"Allowed phrases +0 +1 ", shown) and re.search(r"False alarms .* LOST", shown)

    new = registry.load_detector(f"models:/{name}/2")
    [post] = new.predict(["The, idiot. It is IDIOT proof."], mask=True)
    assert post.text == "***, *****. It is IDIOT proof."
    toxic = list(dict.fromkeys(post.text for post in splits.dev if post.spans))
    missed, higher = allowed_marks(0.2, len(toxic)), min(1, new.decoder.post_threshold + 0.002)
    assert (
        Rate.of(new.predict(toxic)).marked >= len(toxic) - missed > Rate.of(new.predict(toxic, higher)).marked
    )

    assert with_champions_phrases(detector_folder, name, splits, tmp_path / "next") == detector_folder
    connect().set_registered_model_alias(name, "champion", 2)
    winner = Detector.load(with_champions_phrases(detector_folder, name, splits, tmp_path / "next"))
    assert (winner.decoder.allow, winner.decoder.deny) == (("Idiot Proof",), ("the",))
    assert winner.record.false_alarms_tuning == Rate.of(winner.predict(splits.harmless_tuning)).share > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --allow, --deny, or one of"),
        (["--threshold", 0.5, "--min-recall", 0.9], "or one of"),
        (["--threshold", 0], "over 0 and up to 1"),
        (["--min-recall", 0.9], "--min-recall and --input go together"),
        (["--min-recall", 0.9, "--input", "semeval:test"], "must not steer"),
        (["--deny", "absent.txt"], "absent.txt: cannot be read"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(BertoxicError, match=message):
        run("models", "calibrate", "absent", 1, *options)


@pytest.mark.parametrize(
    ("posts", "rate", "message"),
    [
        (
            100,
            0.01,
            "A rate of 1% takes at least 460 different harmless posts.*has 100. .* Give more posts, or",
        ),
        (5, 0.5, "at least 40 different harmless posts.*has 5. .* Give more posts.$"),
        (100, 2, "such as 0.02 for 2%"),
        (100, 0, "over 0"),
        (100, 0.1, "No model 'absent'"),
    ],
)
def test_mistakes_are_explained_before_a_model_is_loaded(tmp_path, posts, rate, message):
    with pytest.raises(BertoxicError, match=message):
        calibrate("absent", write(tmp_path / "mine.txt", everyday_comments()[:posts] * 2), rate)


def test_posts_that_the_model_learned_from_do_not_count(name, add_version, splits, tmp_path):
    add_version(0.5)
    learned = write(tmp_path / "mine.txt", [post.text for post in splits.train if "\n" not in post.text])
    with pytest.raises(BertoxicError, match="trained or judged this model"):
        calibrate(name, learned, 0.2)
    assert len(registry.versions(name)) == 1


@given(st.floats(0.0005, 0.99))
def test_the_posts_that_are_asked_for_are_the_fewest_that_can_show_the_rate(rate):
    posts = posts_to_fit(rate)
    assert binom.cdf(0, posts, rate) <= 1 - BOUND_CONFIDENCE + 1e-12
    assert posts == MIN_POSTS or binom.cdf(0, posts - 1, rate) > 1 - BOUND_CONFIDENCE - 1e-12
