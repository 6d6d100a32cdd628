import itertools
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from mlflow import MlflowClient

from bertoxic import BertoxicError, Detector, Post, Recipe, Span, train
from bertoxic.data.hashes import text_hash
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import load_splits
from bertoxic.detector import splits_of
from bertoxic.recipe.data_settings import DataSettings
from search import registry
from search.registry.gate import promotion
from search.registry.gate.ledger import Ledger, open_ledger
from search.registry.gate.steps import Step
from search.registry.names import EVIDENCE_TAG, HISTORY_RUN_TAG, SCORECARD_TAG
from search.registry.version import catalog
from search.registry.version.listing import stored_audit
from search.store.connection import connect
from tests.commands import bertoxic_in_process


def aliases(name):
    return catalog.aliases_of(connect().get_registered_model(name))


def steps(name):
    return [(step.action, step.version) for step in registry.history(name)]


class Killed(BaseException):
    """Passes through every `except Exception`, and so leaves behind what a kill would."""


@pytest.mark.usefixtures("probe_in_process")
class TestDecisions:
    def test_promote_reject_promote_roll_back(self, name, add_version):
        numbers = [add_version(f1) for f1 in (0.5, 0.4, 0.6)]
        cards = [version.card for version in registry.versions(name)]
        decisions = [registry.promote(name, number) for number in numbers]
        assert [decision.alias for decision in decisions] == ["champion", "challenger", "champion"]
        assert aliases(name) == {"champion": 3, "challenger": 2}
        assert registry.rollback(name, "<b>complaints</b> | many").version == 1
        assert aliases(name) == {"champion": 1, "challenger": 2}
        assert steps(name) == [("promoted", 1), ("rejected", 2), ("promoted", 3), ("rolled back", 1)]
        evidence = registry.history(name)[2].evidence
        f1s = [version.holdout_f1 for version in registry.versions(name)]
        assert evidence["difference"] == pytest.approx(f1s[2] - f1s[0], abs=1e-5)
        assert evidence["reproduced_dev_f1"] == pytest.approx(evidence["dev_f1"], abs=0.002)

        client = connect()
        page = client.get_run(client.get_registered_model(name).tags[HISTORY_RUN_TAG]).data.tags
        assert decisions[1].reason in page["mlflow.note.content"]
        assert "complaints" in page["mlflow.note.content"]
        assert "<b>" not in page["mlflow.note.content"]
        assert decisions[1].reason in client.get_model_version(name, "2").tags["step.000002"]

        # A resumed search does not undo the rollback; a user who asks again gets the gate.
        assert registry.promote(name, 3, once=True) == decisions[2]
        assert aliases(name)["champion"] == 1
        assert registry.promote(name, 3).promoted
        # An alias can also move in MLflow's UI, so no card may depend on one.
        assert [version.card for version in registry.versions(name)] == cards

    def test_rollback_repeats_and_skips_deleted_versions(self, name, add_version):
        for f1 in (0.3, 0.4, 0.5, 0.6):
            registry.promote(name, add_version(f1))
        connect().delete_model_version(name, "2")
        assert [registry.rollback(name).version for _ in range(2)] == [3, 1]
        with pytest.raises(BertoxicError, match="no earlier champion"):
            registry.rollback(name)
        assert aliases(name) == {"champion": 1}

    def test_repeats_add_nothing_and_force_needs_a_reason(self, name, add_version):
        for version in (add_version(0.5), add_version(0.5)):
            assert registry.promote(name, version) == registry.promote(name, version)
        for reason in (" ", "\x1b[2J", "x" * 501):
            with pytest.raises(BertoxicError, match="Give a reason"):
                registry.promote(name, 2, force_reason=reason)
        assert registry.promote(name, 2, force_reason="half the cost").reason.endswith("half the cost")
        assert steps(name) == [("promoted", 1), ("rejected", 2), ("forced", 2)]
        assert aliases(name) == {"champion": 2}

    def test_cases_hold_for_the_champion_and_stay_with_the_name(self, name, add_version, tmp_path):
        right, wrong = [Post("Thank you!")], [Post("What an idiot you are.")]
        assert registry.promote(name, add_version(0.4), cases=right).promoted
        for cases in (right + wrong, None):
            refused = registry.promote(name, 1, cases=cases)
            assert (refused.promoted, refused.alias) == (False, "champion")
            assert refused.evidence["failed_cases"] == [2]
        assert registry.promote(name, add_version(0.6), once=True).evidence["failed_cases"] == [2]
        assert steps(name) == [("promoted", 1), ("checked", 1), ("rejected", 2)]

        (tmp_path / "none.csv").touch()
        done = bertoxic_in_process("models", "promote", name, 2, "--cases", tmp_path / "none.csv")
        assert aliases(name) == {"champion": 2}
        assert "drops 2 cases" in done.stdout and "mlflow models serve" in done.stderr

    def test_a_rollback_says_which_rules_it_drops(self, name, add_version, tmp_path):
        registry.promote(name, add_version(0.5))
        (tmp_path / "deny.txt").write_text("nuke\nspork\n")
        bertoxic_in_process("models", "calibrate", name, 1, "--deny", tmp_path / "deny.txt")
        registry.promote(name, 2, cases=[Post("A spork", (Span(2, 7),))], force_reason="Our rules")
        done = bertoxic_in_process("models", "rollback", name)
        assert "drops 1 case and 2 denied phrases" in done.stdout and "mlflow models serve" in done.stderr
        assert registry.promote(name, add_version(0.7)).promoted
        assert "drops" not in registry.rollback(name).reason

    def test_a_threshold_that_silences_the_champion_is_refused(self, name, detector_folder, splits):
        registry.promote(name, registry.register(detector_folder, name, splits=splits))
        bertoxic_in_process("models", "calibrate", name, 1, "--threshold", 1)
        [recall] = registry.promote(name, 2, f1_margin=1).evidence["recall"]
        assert recall["challenger"] == 0 and recall["largest_loss"] > 0.9 and aliases(name)["champion"] == 1

    def test_a_move_by_hand_is_respected_and_recorded(self, name, add_version):
        registry.promote(name, add_version(0.4))
        connect().set_registered_model_alias(name, "champion", str(add_version(0.7)))
        assert steps(name)[-1] == ("moved by hand", 2)
        assert "version 2" in registry.promote(name, add_version(0.5)).reason
        assert steps(name) == [("promoted", 1), ("moved by hand", 2), ("rejected", 3)]
        connect().delete_model_version(name, "2")
        assert registry.rollback(name).version == 1

    def test_whoever_loses_the_turn_is_judged_against_the_new_champion(self, name, add_version, monkeypatch):
        registry.promote(name, add_version(0.4))
        good, best, claim = add_version(0.5), add_version(0.6), Ledger.claim

        def overtaken(ledger, step):
            monkeypatch.setattr(Ledger, "claim", claim)
            registry.promote(name, best)
            return claim(ledger, step)

        monkeypatch.setattr(Ledger, "claim", overtaken)
        assert "version 3" in registry.promote(name, good).reason
        assert steps(name) == [("promoted", 1), ("promoted", 3), ("rejected", 2)]

    def test_a_late_alias_write_is_not_taken_for_a_move_by_hand(self, name, add_version, monkeypatch):
        good, best, write = add_version(0.5), add_version(0.6), MlflowClient.set_registered_model_alias

        def late(client, *arguments):
            monkeypatch.setattr(MlflowClient, "set_registered_model_alias", write)
            registry.promote(name, best)
            write(client, *arguments)
            raise Killed

        monkeypatch.setattr(MlflowClient, "set_registered_model_alias", late)
        with pytest.raises(Killed):
            registry.promote(name, good)
        assert aliases(name) == {"champion": good}
        open_ledger(connect(), name).settle()
        assert aliases(name) == {"champion": best}
        assert steps(name) == [("promoted", 1), ("promoted", 2)]

    def test_a_kill_after_any_write_is_made_good_by_a_second_call(self, name, add_version, monkeypatch):
        registry.promote(name, add_version(0.4))
        version, writes_left = add_version(0.6), [-1]

        def mortal(write):
            def call(*arguments, **options):
                write(*arguments, **options)
                writes_left[0] -= 1
                if writes_left[0] == 0:
                    raise Killed

            return call

        for method in (
            "log_param",
            "set_tag",
            "delete_tag",
            "set_registered_model_alias",
            "set_model_version_tag",
        ):
            monkeypatch.setattr(MlflowClient, method, mortal(getattr(MlflowClient, method)))
        for writes in itertools.count(1):
            earlier, writes_left[0] = steps(name), writes
            try:
                registry.promote(name, version)
                break
            except Killed:
                assert registry.promote(name, version).promoted
            assert aliases(name) == {"champion": version}
            assert steps(name) == [*earlier, ("promoted", version)]
            registry.rollback(name)
        assert writes > 5

    def test_a_step_whose_version_was_deleted_blocks_nothing(self, name, add_version):
        registry.promote(name, add_version(0.4))
        ledger = open_ledger(connect(), name)
        assert ledger.claim(Step(2, "promoted", add_version(0.6), "", {"champion": 1}, {"champion": 2}))
        connect().delete_model_version(name, "2")
        connect().delete_run(ledger.run_id)
        assert open_ledger(connect(), name).settle().aliases == {"champion": 1}

    def test_a_version_over_its_false_alarm_bound_needs_force(self, name, add_version, monkeypatch):
        load = promotion.load_evidence
        monkeypatch.setattr(
            promotion,
            "load_evidence",
            lambda *args: replace(load(*args), false_alarms_tuning=0.3, max_false_alarms=0.1),
        )
        assert "over its bound of 10.0%" in registry.promote(name, add_version(0.5)).reason
        assert aliases(name) == {"challenger": 1}
        assert registry.promote(name, 1, force_reason="only reported posts reach it").promoted

    def test_evidence_of_the_first_format_is_judged_and_named(self, name, add_version, tmp_path):
        client, released = connect(), add_version(0.5)
        run_id, _, path = client.get_model_version(name, "1").tags[EVIDENCE_TAG].partition("/")
        stored = json.loads(Path(client.download_artifacts(run_id, path, tmp_path)).read_bytes())
        kept = "dev_f1 dev holdout harmless_tuning harmless_report false_alarms_tuning max_false_alarms"
        for split in ("dev", "holdout"):
            stored[split] = [
                {
                    "text": post["text"],
                    "spans": [(span["start"], span["end"]) for span in post["spans"]],
                    "f1": f1,
                }
                for post, f1 in stored[split]
            ]
        client.log_dict(run_id, {"format": 1} | {key: stored[key] for key in kept.split()}, path)
        measured = registry.versions(name)[0].scorecard
        client.delete_model_version_tag(name, "1", SCORECARD_TAG)
        assert registry.promote(name, released).promoted
        assert registry.promote(name, add_version(0.6)).promoted
        rebuilt = registry.versions(name)[0].scorecard
        for figure in ("expected_f1", "expected_interval", "dev_f1", "false_alarm_rate", "posts_per_second"):
            assert getattr(rebuilt, figure) == getattr(measured, figure)
        assert stored_audit(name, released) is None

    def test_a_champion_that_trained_on_the_holdout(self, name, add_version, tiny_keys, tmp_path):
        recipe = Recipe.from_keys(tiny_keys | {"data.holdout": 0})
        train(recipe).save(tmp_path / "all")
        registry.promote(
            name, registry.register(tmp_path / "all", name, run_id=None, splits=load_splits(recipe.data))
        )
        assert registry.versions(name)[0].scorecard.judged_on == "dev"
        assert registry.promote(name, add_version(0.5)).evidence["biased"]

    def test_an_untrained_model_is_no_first_champion(self, name, add_version):
        assert registry.promote(name, add_version(0.0)).evidence["difference"] <= 0
        assert aliases(name) == {"challenger": 1}

    def test_a_stored_champion_gains_nothing_from_other_forms_of_its_posts(self, name, tiny_keys, tmp_path):
        """Each post is there in five forms. Split by exact text, the champion trained on nearly all."""
        posts = load_posts("sample:train", DataSettings())
        forms = [replace(post, text=post.text + " " * extra) for post in posts for extra in range(1, 6)]
        (tmp_path / "posts.jsonl").write_text("".join(json.dumps(post.to_dict()) + "\n" for post in forms))
        keys = {"data.train": str(tmp_path / "posts.jsonl"), "data.holdout": 0.3, "train.max_tokens": 100}
        new = train(Recipe.from_keys(tiny_keys | keys | {"data.harmless": "sample:harmless"}))
        exact = load_splits(new.recipe.data, by_exact_text=True)
        record = replace(new.record, data_versions=exact.versions(), split_by_exact_text=True)
        old = replace(new, record=record, _training_hashes={text_hash(post.text) for post in exact.train})
        for number, detector in enumerate((old, new), 1):
            detector.save(tmp_path / str(number))
            registry.register(tmp_path / str(number), name, run_id=None, splits=splits_of(detector))
        connect().set_registered_model_alias(name, "champion", "1")
        assert sum(not old.trained_on(post.text) for post in splits_of(new).holdout) >= 20
        assert "fewer than 20 labelled posts are new to both" in registry.promote(name, 2).reason

    def test_a_version_that_does_not_reproduce_its_score(self, name, add_version, monkeypatch):
        version = add_version(0.5)
        monkeypatch.setattr(Detector, "predict", lambda self, texts: [Post(text) for text in texts])
        assert "when loaded from the registry" in registry.promote(name, version).reason
        assert aliases(name) == {"challenger": 1}


@pytest.mark.system
def test_a_version_wins_by_speed_when_both_are_timed(name, add_version, probe_in_process, monkeypatch):
    """The champion's own code is made so slow that no noise can change the verdict."""
    client, load = connect(), promotion.load_evidence
    registry.promote(name, add_version(0.5))
    [script] = catalog.local_folder(client, catalog.get_version(client, name, 1)).glob("*.py")
    slow = "import time\nfast = ToxicSpans.predict\n"
    slow += "def slow(self, context, model_input, params=None):\n"
    slow += "    time.sleep(0.7)\n    return fast(self, context, model_input)\nToxicSpans.predict = slow\n"
    script.write_text(script.read_text() + slow)
    monkeypatch.setattr(promotion, "load_evidence", lambda *args: replace(load(*args), size=None))
    decision = registry.promote(name, add_version(0.5), f1_margin=0.05)
    assert decision.promoted and decision.evidence["better_in"] == ["speed"]

    script.write_text("import os; raise RuntimeError('GPUs', os.environ['CUDA_VISIBLE_DEVICES'])")
    with pytest.raises(BertoxicError, match=r"could not be timed.*'GPUs', ''"):
        registry.promote(name, 1, f1_margin=0.05)
    assert steps(name) == [("promoted", 1), ("promoted", 2)]


def test_the_code_inside_the_model_is_checked_and_gets_no_secrets(name, add_version, tmp_path, monkeypatch):
    client, version = connect(), add_version(0.5)
    for variable in ("MLFLOW_TRACKING_PASSWORD", "AWS_SECRET_ACCESS_KEY", "ANY_TOKEN"):
        monkeypatch.setenv(variable, "hush")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".netrc").write_text("hush")
    folder = catalog.local_folder(client, catalog.get_version(client, name, version))
    (folder / "code" / "bertoxic" / "__init__.py").write_text(
        "import os\n"
        "netrc, gpus = os.path.exists(os.path.expanduser('~/.netrc')), os.environ['CUDA_VISIBLE_DEVICES']\n"
        "raise RuntimeError('hush' in str(os.environ), netrc, gpus)"
    )
    decision = registry.promote(name, version, force_reason="urgent")
    assert not decision.promoted
    assert "RuntimeError: (False, False, '')" in decision.reason


PROMOTE = """
import sys
from search.registry import promote
print(flush=True)
input()
promote(sys.argv[1], int(sys.argv[2]))
"""


@pytest.mark.system
def test_two_processes_end_as_if_one_came_after_the_other(name, add_version):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-c", PROMOTE, name, str(add_version(f1))], **options)
        for f1 in (0.5, 0.6)
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    for process in processes:
        process.communicate(timeout=300)
    assert [process.returncode for process in processes] == [0, 0]
    assert steps(name) in ([("promoted", 1), ("promoted", 2)], [("promoted", 2), ("rejected", 1)])
    assert aliases(name)["champion"] == 2


def test_a_later_format_is_refused():
    with pytest.raises(BertoxicError, match="Upgrade"):
        Step.from_json(json.dumps({"format": 2}))
