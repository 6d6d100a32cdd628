"""Run by the released code, to write what a user of the release has on disk.

Only this script may import internal names: they are those of a release, and never move.
Its arguments are the release's commit, its source, the folder to write to, and a JSON object of recipe keys.
"""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import ray
import torch
import yaml

import bertoxic
import search
from search import registry
from tests.release.using import TEXTS, run, run_json, write_posts

SOURCE, FOLDER, KEYS = Path(sys.argv[2]), Path(sys.argv[3]), json.loads(sys.argv[4])
# The first release has no frozen encoder and no ONNX form.
FIRST = sys.argv[1] == "16cd953"
# The third has n-grams, cascades and phrases.
THIRD = sys.argv[1] == "bdc873d"
api = import_module("search.api")
launching = import_module("search.driver") if FIRST else api
session = import_module(
    f"search.{'cluster' if FIRST else 'execution.cluster' if THIRD else 'execution'}.session"
)
SEARCHES = FOLDER / "home" / "searches"
# More than any tiny run trains on. See `mark_checkpoint`.
MARK = 10**9
FROZEN = {"model.kind": "frozen", "head.learning_rate": 1e-2}
NGRAM = {"model.kind": "ngram", "ngram.min_steps": 100, "ngram.rows": 9999}


def imported_from():
    return {Path(import_module(package).__file__).parents[1] for package in ("bertoxic", "search")}


def write_yaml(name, content):
    (FOLDER / name).write_text(yaml.safe_dump(content))
    return FOLDER / name


def write_own_posts():
    """The sample, and posts from a template, which the release put on both sides of its splits."""
    spam = "Member {0}, you idiot: ring 555-{1} to claim the prize that waits for you."
    rows = [spam.format(chr(65 + number % 26), 1000 + number) for number in range(60)]
    rows = [json.dumps({"text": text, "spans": [[14, 19]]}) + "\n" for text in rows]
    sample = (SOURCE / "bertoxic" / "data" / "bundled" / "sample_train.jsonl").read_text()
    (FOLDER / "own.jsonl").write_text(sample + "".join(rows))
    return str(FOLDER / "own.jsonl")


def save_detectors():
    recipe = bertoxic.Recipe.from_keys(KEYS)
    (FOLDER / "recipe.yaml").write_text(recipe.to_yaml())
    kept = SEARCHES / "finished" / "models"
    folders = {"late_fusion": kept / "trial-002", "vote": kept / "vote-1"}
    folders["plain" if FIRST else "frozen"] = kept / "trial-001"
    multi_task = {"model.ensemble": "multi_task", "decoder.kind": "paper"}
    first = {
        "multi_task": multi_task,
        "distilled": {"data.teacher": str(kept / "trial-001")},
        "random": {"model.kind": "random"},
        "spacy": {"model.kind": "spacy", "spacy.passes": 2},
    }
    heads = [{"model.ensemble": "late_fusion"}, {"model.ensemble": "multi_task", "head.layers": [0, 1]}]
    second = {
        "multi_task": multi_task | {"model.depth": 1},
        "vote_of_heads": FROZEN | {"model.ensemble": "vote", "model.members": heads},
    }
    third = {
        "cascade": {"model.ensemble": "vote", "model.members": [FROZEN, NGRAM], "model.cascade": 0.2},
        "own_posts": NGRAM | {"data.train": write_own_posts(), "data.folds": 2},
    }
    for name, keys in (first if FIRST else third if THIRD else second).items():
        folders[name] = FOLDER / "detectors" / name
        bertoxic.train(recipe.replace(keys)).save(folders[name])
    return folders


def describe(folder):
    detector = bertoxic.Detector.load(folder)
    assert any(post.spans for post in detector.predict(TEXTS)), f"{folder} marks nothing, so it shows nothing"
    return {
        "folder": str(folder),
        "predictions": predictions(detector),
        "recipe": detector.recipe.to_keys(),
        "decoder": asdict(detector.decoder),
        "record": asdict(detector.record),
        "size": detector.size,
    }


def predictions(detector):
    return [post.to_dict() for post in detector.predict(TEXTS)]


def run_finished_search():
    good, hopeless = KEYS["train.learning_rate"], 1e-9
    # Of its four recipes, the first two are asked for, and one is left for an extension.
    drawn = {
        "train.learning_rate": {"choice": [good, hopeless]},
        "model.ensemble": {"choice": ["none", "late_fusion"]},
    }
    space = {
        "registry_name": "old",
        "budget": {"trials": 3},
        "resources": {"max_concurrent": 1, "cpus_per_trial": 1},
        "confirm": {"finalists": 1, "seeds": 1},
        "keep": "all",
        "vote": 2,
        "space": KEYS | drawn,
        "start_with": [
            {"train.learning_rate": good, "model.ensemble": ensemble} for ensemble in ("none", "late_fusion")
        ],
    }
    if not FIRST:
        # The vote joins a frozen head and a fine-tuned model.
        space["space"] = KEYS | FROZEN | drawn | {"train.learning_rate": good}
        space["space"]["model.kind"] = {"choice": ["frozen", "transformer"]}
        space["start_with"] = [
            {"model.kind": "frozen", "model.ensemble": "none"},
            # The best of the four, so that an extension keeps the winner.
            {"model.kind": "transformer", "model.ensemble": "none" if THIRD else "late_fusion"},
        ]
        space |= {"pruner": "none"} if THIRD else {"pruning": False}
    result = search.run_search(write_yaml("space.yaml", space), name="finished")
    states = ["complete", "complete", "pruned" if FIRST else "complete"]
    assert [trial.state for trial in result.trials] == states, result.trials
    assert [vote.state for vote in result.votes] == ["complete"]
    return result.to_dict()


class Interrupter(launching.Observer):
    def on_run(self, run):
        if run.id == "trial-002" and len(run.reports) == 2:
            raise KeyboardInterrupt


def run_interrupted_search():
    unbroken = KEYS | {"train.reports_per_epoch": 4, "train.patience": 0, "train.threads": 1}
    # Without dropout, so that a later release may draw its random numbers in another way.
    unbroken |= {"train.dropout": 0.0} | ({} if FIRST else FROZEN)
    space = {
        "registry_name": "old",
        "resources": {"max_concurrent": 1, "cpus_per_trial": 1},
        "confirm": {"seeds": 0},
        "keep": "all",
        "space": unbroken,
        "recipes": [
            {"train.seed": 1, "train.epochs": 1},
            {"train.seed": 2},
            {"train.seed": 3, "train.epochs": 1},
        ],
    }
    with suppress(KeyboardInterrupt):
        launch = launching.Launch(None, None, Interrupter())
        api.search_space(write_yaml("listed.yaml", space), "interrupted", {}, None, launch)
    return asdict(bertoxic.train(bertoxic.Recipe.from_keys(unbroken | {"train.seed": 2})).record)


def mark_checkpoint():
    """Training is repeatable, so only a mark tells a run that went on from one that began again."""
    runs = sorted((SEARCHES / "interrupted" / "runs").glob("*.json"))
    assert [json.loads(file.read_bytes())["state"] for file in runs] == ["complete", "running"]
    file = SEARCHES / "interrupted" / "checkpoints" / "trial-002" / "tagger"
    state = torch.load(file)
    assert state["run"]["reports"][-1]["progress"] < 1
    state["run"]["tokens"] += MARK
    torch.save(state, file)


def register_more_versions(folders):
    if FIRST:
        run("models register", "old", folders["multi_task"])
        return
    if THIRD:
        run("models register", "old", folders["cascade"])
        (FOLDER / "allow.txt").write_text("only a fool\n")
        (FOLDER / "deny.txt").write_text("café owner\n")
        run("models calibrate", "old", 2, "--allow", FOLDER / "allow.txt", "--deny", FOLDER / "deny.txt")
        plain, with_phrases = (search.load_detector(f"models:/old/{number}") for number in (2, 3))
        assert predictions(plain) != predictions(with_phrases)
        with_phrases.save(folders.setdefault("phrases", FOLDER / "detectors" / "phrases"))
        return
    # A tiny model gains nothing from int8, so it would never get that form.
    with patch.multiple("bertoxic.export.serving", MIN_SIZE=0, choose=lambda *_: ("int8", "As asked.")):
        run("models register", "old", folders["vote_of_heads"])
    assert [search.load_detector(f"models:/old/{number}").precision for number in (1, 2)] == ["fp32", "int8"]


def main():
    assert imported_from() == {SOURCE}
    write_posts(FOLDER / "home" / "data" / "semeval" / "tsd_test.csv")
    with session.ray_session():
        assert ray.get(ray.remote(imported_from).remote()) == {SOURCE}
        result = run_finished_search()
        unbroken = run_interrupted_search()
    mark_checkpoint()
    folders = save_detectors()
    register_more_versions(folders)
    newest = len(registry.versions("old"))
    assert not registry.promote("old", newest, confidence=0.999999).promoted
    registry.promote("old", newest, force_reason="Its spans read better.")
    evaluation = run_json("evaluate", "--model", "old", "--split", "test")
    said = {
        "result": result,
        "unbroken": unbroken,
        "mark": MARK,
        "recipe": bertoxic.Recipe.load(FOLDER / "recipe.yaml").to_keys(),
        "detectors": {name: describe(folder) for name, folder in folders.items()},
        "newest": newest,
        "versions": {
            alias: predictions(search.load_detector(f"models:/old{alias}")) for alias in ("/1", "@champion")
        },
        "evaluate": evaluation,
        "table": run_json("table", "finished"),
        # After the table, which notes its use of the test split on the winner's version.
        "models list": run_json("models list", "old"),
        "status": run_json("status"),
    }
    (FOLDER / "said.json").write_text(json.dumps(said))


if __name__ == "__main__":
    main()
