from functools import cache

import pytest

from bertoxic import Recipe, train

BRIEF = {"train.epochs": 0.25, "train.harmless_sentences": 20, "model.window": 48}


@pytest.fixture(scope="session")
def saved(tiny_keys, encoder_of, tmp_path_factory):
    """The folder of a barely trained model. The vote has every kind of network, on four encoders."""
    frozen = {"model.kind": "frozen", "head.width": 8}
    members = [
        {"model.ensemble": "late_fusion", "model.encoder": encoder_of("distilbert")},
        {"model.ensemble": "multi_task", "model.encoder": encoder_of("modernbert")},
        frozen | {"head.layers": [0], "model.encoder": encoder_of("roberta")},
        frozen | {"head.layers": [0, 1], "model.encoder": encoder_of("roberta"), "head.blocks": 2},
        frozen | {"model.ensemble": "late_fusion"},
        {"model.kind": "ngram", "model.ensemble": "late_fusion", "ngram.min_steps": 20, "ngram.rows": 999},
    ]
    ngram = {"model.kind": "ngram", "ngram.min_steps": 60, "ngram.rows": 999}
    recipes = {
        "vote": {
            "model.ensemble": "vote",
            "model.members": members,
            "model.weights": [1 + number for number in range(len(members))],
        },
        "cascade": {
            "model.ensemble": "vote",
            "model.members": [frozen, ngram],
            "model.cascade": 0.2,
            "model.weights": [3, 1],
        },
        "frozen": frozen,
        "random": {"model.kind": "random"},
        "roberta": {"model.encoder": encoder_of("roberta"), "model.ensemble": "multi_task"},
        "modernbert": {"model.encoder": encoder_of("modernbert")},
    }

    @cache
    def folder_of(name):
        folder = tmp_path_factory.mktemp(name) / "model"
        train(Recipe.from_keys(tiny_keys | BRIEF | recipes[name])).save(folder)
        return folder

    return folder_of
