"""The manual's page on Optuna and Tune, run as it stands."""

import csv
import re
from pathlib import Path

import pytest
from optuna.trial import TrialState
from ray import tune

import search
from bertoxic import BertoxicError, Detector
from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings

pytestmark = pytest.mark.system

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "python.md").read_text()


@pytest.fixture
def folder(shared_ray, ready_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ray.train.constants.DEFAULT_STORAGE_PATH", str(tmp_path))
    rows = [(post.text, sorted(post.offsets())) for post in load_posts("sample:train", DataSettings())]
    with Path("comments.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "spans"), *rows])


def test_the_page_runs_to_a_champion(folder):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    study, trials = names["study"], names["result"].trials
    assert [each.user_attrs["id"] for each in study.trials] == [each.id for each in trials]
    assert [each.params["train.dropout"] for each in study.trials] == [
        t.recipe["train.dropout"] for t in trials
    ]
    assert study.best_value == max(each.folds_f1 for each in trials if each.state == "complete")
    assert all(each.duration.total_seconds() > 0 and each.state != TrialState.FAIL for each in study.trials)
    with pytest.raises(BertoxicError, match=r"began with a \w+ of your own.*resume_search"):
        search.resume_search("mine", trials=7)

    champion, config = search.load_detector("tuned"), names["best"].config
    assert champion.recipe.train.dropout == config["train.dropout"]
    assert champion.predict(["What an idiot you are."])[0].spans


def test_a_config_outside_the_space_gets_the_posts_that_it_needs(folder, tmp_path):
    keys = {"data.train": "comments.csv", "model.kind": "ngram", "ngram.min_steps": 20}
    outside = {"decoder": {"max_sentence_alarms": 0.5}}
    settings = tune.RunConfig(storage_path=str(tmp_path))
    [result] = tune.Tuner(search.trainable(keys), param_space=outside, run_config=settings).fit()
    with result.checkpoint.as_directory() as saved:
        assert "sentences" in Detector.load(saved).record.other_alarms_tuning
