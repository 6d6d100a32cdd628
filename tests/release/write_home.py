"""Run by the released code, to write what a user of the release has on disk.

Only this script may import internal names: they are those of the release, and never move.
Its arguments are the release's source, the folder to write to, and a JSON object of recipe keys.
"""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import ray
import torch
import yaml

import bertoxic
import search
from search import registry
from search.api import search_space
from search.cluster.session import ray_session
from search.driver import Launch, Observer
from tests.release.using import TEXTS, run, run_json, write_posts

SOURCE, FOLDER, KEYS = Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3])
SEARCHES = FOLDER / "home" / "searches"
# More than any tiny run trains on. See `mark_checkpoint`.
MARK = 10**9


def imported_from():
    import bertoxic.training.train
    import search.trials.trainable

    return {Path(module.__file__).parents[2] for module in (bertoxic.training.train, search.trials.trainable)}


def write_yaml(name, content):
    (FOLDER / name).write_text(yaml.safe_dump(content))
    return FOLDER / name


def save_detectors():
    recipe = bertoxic.Recipe.from_keys(KEYS)
    (FOLDER / "recipe.yaml").write_text(recipe.to_yaml())
    kept = SEARCHES / "finished" / "models"
    folders = {"plain": kept / "trial-001", "late_fusion": kept / "trial-002", "vote": kept / "vote-1"}
    for name, keys in {
        "multi_task": {"model.ensemble": "multi_task", "decoder.kind": "paper"},
        "distilled": {"data.teacher": str(folders["plain"])},
        "random": {"model.kind": "random"},
        "spacy": {"model.kind": "spacy", "spacy.passes": 2},
    }.items():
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
        "fingerprint": detector.recipe.fingerprint(),
        "decoder": asdict(detector.decoder),
        "record": asdict(detector.record),
        "size": detector.size,
    }


def predictions(detector):
    return [post.to_dict() for post in detector.predict(TEXTS)]


def run_finished_search():
    good, hopeless = KEYS["train.learning_rate"], 1e-9
    # Of its four recipes, the first two are asked for, the third is pruned, and one is left for an extension.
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
    result = search.run_search(write_yaml("space.yaml", space), name="finished")
    assert [trial.state for trial in result.trials] == ["complete", "complete", "pruned"], result.trials
    assert [vote.state for vote in result.votes] == ["complete"]
    return result.to_dict()


class Interrupter(Observer):
    def on_run(self, run):
        if run.id == "trial-002" and len(run.reports) == 2:
            raise KeyboardInterrupt


def run_interrupted_search():
    unbroken = KEYS | {"train.reports_per_epoch": 4, "train.patience": 0, "train.threads": 1}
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
        search_space(
            write_yaml("listed.yaml", space), "interrupted", {}, None, Launch(None, None, Interrupter())
        )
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


def main():
    assert imported_from() == {SOURCE}
    write_posts(FOLDER / "home" / "data" / "semeval" / "tsd_test.csv")
    with ray_session():
        assert ray.get(ray.remote(imported_from).remote()) == {SOURCE}
        result = run_finished_search()
        unbroken = run_interrupted_search()
    mark_checkpoint()
    folders = save_detectors()
    run("models register", "old", folders["multi_task"])
    assert not registry.promote("old", 2, confidence=0.999999).promoted
    registry.promote("old", 2, force_reason="Its spans read better.")
    evaluation = run_json("evaluate", "--model", "old", "--split", "test")
    said = {
        "result": result,
        "unbroken": unbroken,
        "mark": MARK,
        "recipe": bertoxic.Recipe.load(FOLDER / "recipe.yaml").to_keys(),
        "detectors": {name: describe(folder) for name, folder in folders.items()},
        "versions": {number: predictions(search.load_detector(f"models:/old/{number}")) for number in (1, 2)},
        "evaluate": evaluation,
        "table": run_json("table", "finished"),
        # After the table, which notes its use of the test split on the winner's version.
        "models list": run_json("models list", "old"),
        "status": run_json("status"),
    }
    (FOLDER / "said.json").write_text(json.dumps(said))


if __name__ == "__main__":
    main()
