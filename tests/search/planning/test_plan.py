"""A space's own conditions and kinds, and what a plan says before any compute."""

import json
import shutil

import pytest

from bertoxic import BertoxicError, Recipe
from bertoxic.training.data_plan import corpus_for
from search import run_search
from search.planning.adapting import resolve
from search.planning.facts import Facts
from search.planning.plan import make_plan
from search.scheduling.costs import Costs
from search.space.space import Space
from search.space.space_file import shipped_spaces
from tests.commands import bertoxic_in_process
from tests.languages import write_foreign
from tests.search.searches import write_space

KINDS = {
    "frozen": {"head.width": {"choice": [8, 16]}, "train.epochs": {"choice": [1, 2]}},
    "transformer": {"train.epochs": {"uniform": [2, 3]}, "train.learning_rate": 1e-4},
}


@pytest.mark.parametrize("name", shipped_spaces())
def test_a_copy_of_a_shipped_space_behaves_as_the_original(name, tmp_path):
    copy = shutil.copy(shipped_spaces()[name], tmp_path / "mine.yaml")
    own = {"data.train": write_foreign(tmp_path / "posts.jsonl"), "data.teacher": None}
    asked = own | {"train.learning_rate": 0.25, "model.encoder": "another"}
    (original, changes, _), (copied, same_changes, _) = resolve(name, asked), resolve(copy, asked)
    assert (copied.content, same_changes) == (original.content, changes)
    assert copied.uses("train.learning_rate") and not any(copied.possible("head.learning_rate"))


def test_a_condition_holds_back_for_what_the_user_set(tmp_path):
    conditions = [
        {"if": ["english", "under 500 posts"], "because": "Few", "set": {"train.epochs": 9, "vote": 2}},
        {"if": "gpu", "because": "Fast", "set": {"train.batch_size": 64}},
    ]
    file = write_space(tmp_path, {"data.train": "sample:train"}, conditions=conditions)
    space, [change], _ = resolve(file, {"train.epochs": 3, "resources.gpus_per_trial": 0})
    assert (space.base.train.epochs, space.settings.vote, space.base.train.batch_size) == (3, 2, 16)
    assert str(change) == "Few, so the search sets vote=2."
    assert resolve(file, {"resources.gpus_per_trial": 1}, on_cluster=True)[0].base.train.batch_size == 64
    with pytest.raises(BertoxicError, match=r"Set resources\.gpus_per_trial"):
        resolve(file, {}, on_cluster=True)


def test_a_cluster_that_only_the_environment_names_is_not_taken_for_this_machine(tmp_path, monkeypatch):
    conditions = [{"if": "gpu", "because": "Fast", "set": {"train.batch_size": 64}}]
    file = write_space(tmp_path, {"data.train": "sample:train"}, conditions=conditions)
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    with pytest.raises(BertoxicError, match=r"Set resources\.gpus_per_trial"):
        run_search(file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"conditions": [{"if": "englsh", "because": "", "set": {}}]}, "Did you mean 'english'"),
        ({"conditions": [{"if": "given epochs", "because": "", "set": {}}]}, "Did you mean 'train.epochs'"),
        ({"conditions": [{"if": "gpu", "because": "", "set": {"votes": 2}}]}, "Did you mean 'vote'"),
        ({"conditions": [{"if": "gpu", "set": {}}]}, "`because`"),
        ({"kinds": {"frozn": {}}}, "'frozen'"),
        ({"kinds": {"frozen": {"data.folds": 2}}}, "all trials share"),
        ({"kinds": ["frozen"]}, "a part for each"),
    ],
)
def test_a_mistake_in_conditions_or_kinds_is_named(content, message):
    with pytest.raises(BertoxicError, match=message):
        Space.load({"space": {}, **content})


def test_each_kind_has_its_own_keys():
    space = Space.load({"space": {"train.batch_size": 8}, "kinds": KINDS})
    assert {name: list(family.axes) for name, family in space.families.items()} == {
        "frozen": ["head.width", "train.epochs"],
        "transformer": ["train.epochs"],
    }
    assert space.axes["train.epochs"].extremes() == [1, 3] and space.base.train.batch_size == 8
    assert space.first_recipe.model.kind == "frozen"
    assert space.complete({"model.kind": "transformer"}).train.learning_rate == 1e-4

    changed = space.with_overrides({"train.epochs": 5, "kinds.frozen.train.batch_size": 4})
    assert (changed.possible("train.epochs"), changed.possible("train.batch_size")) == ([5], [4, 8])
    assert Space.load(changed.content) == changed
    alone = space.with_overrides({"model.kind": "transformer"})
    assert not alone.families and alone.axes == space.families["transformer"].axes


def test_a_key_without_an_effect_is_named_by_a_search_and_by_a_training(tiny_keys, tmp_path, caplog):
    keys = tiny_keys | {"model.kind": "frozen", "decoder.max_mention_alarms": 0.001}
    notices = list(make_plan(write_space(tmp_path, keys), {"eda.alpha": 0.3}).notices())
    assert notices[0].startswith("eda.alpha, train.learning_rate have no effect")
    assert "the bound may not hold" in notices[1]
    corpus_for(Recipe.from_keys(keys))
    assert caplog.messages[0].startswith("train.learning_rate has no effect")
    assert caplog.messages[1:] == notices[1:]


def test_a_dry_run_prints_the_plan(tiny_keys, tmp_path):
    conditions = [{"if": "not semeval", "because": "It is the sample", "set": {"vote": 2}}]
    file = write_space(tmp_path, tiny_keys, kinds=KINDS, conditions=conditions)
    printed = bertoxic_in_process("search", file, "--dry-run").stdout
    assert all(part in printed for part in ("sample:train", "80 dev", "head.width: 8, 16", "sets vote=2"))
    plan = json.loads(bertoxic_in_process("search", file, "--dry-run", "--json").stdout)["plan"]
    assert plan["changes"] == [{"keys": {"vote": 2}, "reason": "It is the sample"}]


def test_a_family_that_cannot_fit_the_time_is_out_of_reach_until_there_is_more(
    tiny_keys, tmp_path, monkeypatch
):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr(Costs, "training", lambda _, recipe, __: 900 if recipe.model.kind != "frozen" else 1)
    file, on_cpu = write_space(tmp_path, tiny_keys, kinds=KINDS), {"resources.gpus_per_trial": 0}
    short, long = (make_plan(file, on_cpu | {"budget.time": time}) for time in ("5m", "1h"))
    assert list(short.out_of_reach) == ["transformer"] and short.out_of_reach["transformer"] > 900
    assert not long.out_of_reach and list(short.space.families) == list(KINDS)
    assert not make_plan(file, {"budget.time": "5m"}, on_cluster=True).out_of_reach


def test_a_family_goes_on_without_an_encoder_that_cannot_be_had(monkeypatch):
    def families(*missing):
        monkeypatch.setattr(Facts, "has_encoder", lambda _, name: not any(part in name for part in missing))
        space = resolve("quick", {"data.train": "sample:train"})[0]
        return {name: len(family.encoders) for name, family in space.families.items()}

    assert families("toxic-bert") == {"ngram": 0, "frozen": 1, "transformer": 1, "base": 1}
    assert families("MiniLM") == {"ngram": 0, "base": 2}


def test_only_the_keys_that_a_file_writes_itself_are_called_unused(tiny_encoder):
    own = {"eda.operations": [], "eda.alpha": 0.3}
    keys = {"data.train": "sample:train", "model.encoder": tiny_encoder}
    assert make_plan({"extends": "quick", "space": own}, keys).unused_keys == ["eda.alpha"]
