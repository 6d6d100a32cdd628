import os
import shutil
from functools import partial
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Recipe
from bertoxic.core.errors import MissingResourceError
from bertoxic.recipe.config import parse_assignments
from bertoxic.recipe.variants import variant
from search.planning.adapting import resolve
from search.planning.plan import make_plan
from search.space.space import Space
from search.space.space_file import shipped_spaces

SPACE = """\
registry_name: mine
budget: {trials: 24, time: 1h30m}
data: {train: posts.csv}
space:  # comments may hold “any” text
  train.epochs: 2
  train.learning_rate: {log_uniform: [1e-5, 1e-4]}
  train.batch_size: {uniform: [8, 32]}
  eda.alpha: {uniform: [0.05, 0.9]}
  eda.operations: {subset: [sr, ri, rs, rd]}
  hatexplain: {filter: {choice: [none, all]}, agreement: {choice: [intersection, majority]}}
start_with:
  - {eda.operations: [], hatexplain.filter: none, train.epochs: 2}
"""


def load(folder, content, *assignments):
    (folder / "space.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return Space.load(folder / "space.yaml", parse_assignments(assignments))


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    return load(tmp_path_factory.mktemp("space"), SPACE)


def at_random(random, asked, name, distribution):
    asked.append(name)
    if hasattr(distribution, "choices"):
        return random.choice(distribution.choices)
    return type(distribution.low)(random.uniform(distribution.low, distribution.high))


def test_a_file_is_read_with_paths_relative_to_it(tmp_path):
    space = load(tmp_path, SPACE)
    assert (space.settings.registry_name, space.settings.budget.seconds) == ("mine", 5400)
    assert space.base.data.train == str(tmp_path / "posts.csv")
    assert space.possible("train.learning_rate") == [1e-5, 1e-4]
    assert Space.load(space.content) == space


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_space(tmp_path, encoding):
    assert load(tmp_path, SPACE.replace("\n", "  \r\n").encode(encoding)) == load(tmp_path, SPACE)


@given(seed=st.integers(0, 10_000))
def test_only_what_matters_is_drawn_and_optuna_can_be_told_it_again(space, seed):
    asked = []
    recipe = space.draw(partial(at_random, Random(seed), asked))
    assert ("eda.alpha" in asked) == bool(recipe.eda.operations)
    assert ("hatexplain.agreement" in asked) == (recipe.hatexplain.filter != "none")
    params = space.params(recipe.to_keys())
    assert sorted(params) == sorted(asked)
    assert space.draw(lambda name, _: params[name]) == recipe


def test_set_fixes_a_drawn_key_also_in_start_with(tmp_path):
    space = load(tmp_path, SPACE, "eda.operations=[rd, sr]", "budget.trials=3", "train.epochs=1")
    assert "eda.operations" not in space.axes
    assert (space.base.eda.operations, space.base.train.epochs) == (("sr", "rd"), 1)
    assert (space.settings.budget.trials, space.start_with) == (3, [{"hatexplain.filter": "none"}])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("space: {eda.alhpa: 0.1}", "Did you mean 'eda.alpha'"),
        ("space: {epochs: 2}", "Did you mean 'train.epochs'"),
        ("budget: {trails: 2}\nspace: {}", "Did you mean 'budget.trials'"),
        ("space:\ntrain.epochs: 2", "belongs under `space:`"),
        ("seed: 1", "no `space:` part"),
        ("", "should hold `key: value` lines"),
        ("space:\n  eda.alpha: 0.1\n  eda.alpha: 0.2", "line 3: 'eda.alpha' is set twice"),
        ("space:\n  eda.alpha: 0.1\n  eda: {alpha: 0.2}", "'eda.alpha' is set twice"),
        ("space:\n\teda.alpha: 0.1", "spaces, not tabs"),
        ("space: {eda.alpha: {uniform: [0.9, 0.1]}}", "low under high"),
        ("space: {eda.alpha: {uniform: [0.1, 1.5]}}", "eda.alpha cannot be 1.5"),
        ("space: {eda.alpha: {unifrom: [0.1, 0.5]}}", "Did you mean 'uniform'"),
        ("space: {eda.alpha: .nan}", "eda.alpha cannot be nan"),
        ("space: {eda.alpha: [0.1, 0.2]}", r"choice: \[0.1, 0.2\]"),
        ("space: {train.weight_decay: {log_uniform: [0, 1]}}", "cannot start at 0"),
        ("space: {train.epochs: yes}", "not an on/off setting"),
        ("space: {model.ensemble: {choice: []}}", "something in it"),
        ("space: {model.ensemble: {choice: [none, none]}}", "lists a value twice"),
        ("space: {model.ensemble: fusion}", "'late_fusion'"),
        ("space: {eda.operations: {subset: [sr, xx]}}", "cannot be .*'xx'"),
        ("space: {data.holdout: {choice: [0, 0.1]}}", "cannot be drawn"),
        ("space: {eda.alpha: {uniform: [0.1, 0.5]}}\nstart_with: [{eda.alpha: 0.8}]", "cannot draw"),
        ("space: {train.epochs: 2}\nstart_with: [{train.epochs: 3}]", "fixes it at 2"),
        ("space: {}\nstart_with: [{eda.alpha: 0.8}]", "fixes it at 0.1"),
        ("budget: {time: 30}\nspace: {}", "with its unit"),
        ("budget: 30\nspace: {}", "is a section"),
        ("keep: some\nspace: {}", "keep cannot be 'some'"),
        ("format: 99\nspace: {}", "Upgrade"),
        ("space: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("space: " + "[" * 5000, "nested deeper than the limit"),
        ("space: &a {eda: *a}", "more than the limit"),
        ("#" * 1_000_001, "over the limit"),
        ("space: {} # é".encode("cp1252"), "Save it as UTF-8"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(BertoxicError, match=rf"space\.yaml: .*{message}"):
        load(tmp_path, content)


@pytest.mark.parametrize("name", ["quick", "full"])
def test_the_general_spaces_cover_the_four_axes(name):
    axes = Space.load(name).axes
    assert {"eda.alpha", "eda.operations", "hatexplain.filter", "model.ensemble"} <= axes.keys()


@pytest.mark.parametrize("name", shipped_spaces())
def test_a_shipped_space_starts_with_different_recipes_and_survives_being_stored(name):
    space = Space.load(name)
    starts = space.start_with or [space.baseline]
    assert len({space.complete(keys).fingerprint() for keys in starts}) == len(starts)
    assert variant(space.first_recipe.model.kind).network
    assert Space.load(space.content).start_with == space.start_with


def test_a_recipe_survives_its_own_file_and_unused_keys_do_not_tell_recipes_apart(tmp_path):
    recipe = Recipe.from_keys({"train.learning_rate": 3e-5, "eda.operations": ["rd"], "eda.alpha": 0.3})
    (tmp_path / "recipe.yaml").write_text(recipe.to_yaml())
    assert Recipe.load(tmp_path / "recipe.yaml") == recipe
    assert (
        Recipe.from_keys({"eda.alpha": 0.3}).fingerprint() == Recipe().fingerprint() != recipe.fingerprint()
    )


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
    monkeypatch.setattr("search.planning.facts.Facts.has_encoder", lambda *_: False)


def test_quick_makes_do_without_the_data_and_wordnet(bare_machine):
    space, changes, facts = resolve("quick", {})
    assert {"data.train", "eda.operations", "model.kind"} <= {key for each in changes for key in each.keys}
    assert space.possible("model.kind") == ["ngram"]
    assert space.settings.registry_name == "bertoxic-sample"
    assert space.possible("eda.operations") == [[], ["rs", "rd"]]
    assert len(facts.splits(space).dev) == 80


@pytest.mark.parametrize(
    ("missing", "overrides", "has_votes"),
    [("nothing", {}, True), ("nothing", {"data.train": "sample:train"}, False), ("spans.csv", {}, False)],
)
def test_quick_trains_on_the_votes_only_where_it_can(
    real_data, missing, overrides, has_votes, tmp_path, monkeypatch
):
    shutil.copytree(
        real_data, tmp_path / "data", ignore=shutil.ignore_patterns(missing), copy_function=os.symlink
    )
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path / "data"))
    space, changes, _ = resolve("quick", {"eda.operations": [], "model.kind": "ngram"} | overrides)
    assert space.possible("train.soft_targets") == [has_votes]
    assert any("train.soft_targets" in each.keys for each in changes) != has_votes


SAMPLE = {"data.train": "sample:train"}


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("full", {}, "tsd_train.csv.*data fetch"),
        ("full", SAMPLE | {"hatexplain.filter": "all"}, "dataset.json.*data fetch"),
        ("full", SAMPLE | {"eda.operations": ["sr"]}, "wordnet-base"),
        ("paper", SAMPLE | {"only": "HateXplain"}, "dataset.json.*data fetch"),
    ],
)
def test_what_is_missing_stops_a_search_that_asks_for_it_or_lists_it(
    bare_machine, tiny_encoder, name, overrides, message
):
    with pytest.raises(MissingResourceError, match=message):
        make_plan(name, overrides | {"model.encoder": tiny_encoder})


@pytest.mark.parametrize(
    ("written", "left"),
    [
        (["sr", "rd"], [["rd"]]),
        ({"subset": ["sr", "ri"]}, [[]]),
        ({"choice": [[], ["sr"], ["rd", "ri"], ["rd"]]}, [[], ["rd"]]),
    ],
)
def test_any_space_leaves_out_what_a_key_needs_and_lacks(bare_machine, written, left):
    kinds = {"ngram": {"eda.operations": written}, "wordlist": {"eda.operations": ["rs"]}}
    space = resolve({"space": SAMPLE | {"hatexplain.filter": "all"}, "kinds": kinds}, {})[0]
    assert space.families["ngram"].possible("eda.operations") == left
    assert space.families["wordlist"].possible("eda.operations") == [["rs"]]
    assert space.possible("hatexplain.filter") == ["none"]


def test_a_file_takes_the_rest_from_the_space_that_it_extends(tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team" / "shared.yaml").write_text("extends: quick\ndata: {train: posts.csv}\nvote: 2")
    own = "extends: team/shared.yaml\nspace: {train.epochs: 7}\nkinds: {frozen: {head.width: 8}, wordlist: }"
    space, quick = load(tmp_path, own, "vote=3"), Space.load("quick")
    assert (space.base.data.train, space.settings.vote) == (str(tmp_path / "team" / "posts.csv"), 3)
    assert list(space.families) == [*quick.families, "wordlist"]
    assert (space.possible("train.epochs"), space.possible("head.width")) == ([7], [8])
    assert space.axes["head.learning_rate"] == quick.axes["head.learning_rate"]
    # The parent's conditions must not undo what the file says.
    assert not any("data.train" in condition.keys for condition in space.conditions)
    assert Space.load(space.content) == space


@pytest.mark.parametrize(
    ("parent", "message"),
    [("space.yaml", "extends itself"), ("quik", "Did you mean 'quick'"), ("[a]", "a name")],
)
def test_a_wrong_parent_is_named(tmp_path, parent, message):
    with pytest.raises(BertoxicError, match=message):
        load(tmp_path, f"extends: {parent}")


@given(
    st.permutations(
        [("model.encoder", "x"), ("budget.trials", 3), ("kinds.ngram.train.epochs", 5), ("train.epochs", 1)]
    )
)
def test_an_override_changes_only_its_key_in_any_order(overrides):
    space = Space.load("quick", dict(overrides))
    assert (space.settings.budget.time, len(space.families)) == ("5m", 4)
    assert (space.possible("train.epochs"), space.encoders) == ([5, 1], ["x"])
