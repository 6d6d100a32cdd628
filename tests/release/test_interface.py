"""Later code may add to what the released docs show, but neither removes nor changes anything in it."""

import dataclasses
import inspect
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

from bertoxic import Recipe
from tests.release import interface
from tests.release.using import assert_holds, refusal

RELEASED = yaml.safe_load(Path(__file__).with_name("interface.yaml").read_bytes())
# It can now be repeated, and without it the champion of `bertoxic` is scored as before.
NO_LONGER_SHOWN_AS_DEFAULT = {("evaluate", "--model")}


@pytest.mark.parametrize("package", RELEASED["names"])
def test_names_stay_public(package):
    module = import_module(package)
    assert set(RELEASED["names"][package]) <= set(module.__all__)
    assert all(
        callable(getattr(module, name)) for name in module.__all__ if name in RELEASED["names"][package]
    )


@pytest.mark.parametrize("name", RELEASED["calls"])
def test_calls_are_still_accepted(name):
    positional, *named = RELEASED["calls"][name]
    inspect.signature(resolve_name(name)).bind(*range(positional), **dict.fromkeys(named))


@pytest.mark.parametrize("name", RELEASED["fields"])
def test_fields_stay(name):
    kind = resolve_name(name)
    assert set(RELEASED["fields"][name]) <= {*dir(kind), *(field.name for field in dataclasses.fields(kind))}


def test_recipe_keys_keep_their_defaults():
    assert_holds(interface.recipe_defaults(), RELEASED["recipe keys"])


@pytest.mark.parametrize("key", RELEASED["recipe choices"])
def test_recipe_keys_keep_their_choices(key):
    section, name = key.split(".")
    for value in RELEASED["recipe choices"][key]:
        assert Recipe.from_keys({key: value}).model_dump(mode="json")[section][name] == value


def is_sound(space):
    """`submit` checks the space first, and then refuses this address without connecting."""
    return "'nowhere'" in refusal("submit", space, "--address", "nowhere")


def test_space_files_keep_their_keys(tmp_path):
    drawn = {
        "train.learning_rate": {"log_uniform": [1e-5, 1e-4]},
        "train.batch_size": {"int_uniform": [8, 32]},
        "eda.alpha": {"uniform": [0.1, 0.9]},
        "eda.operations": {"subset": ["rs", "rd"]},
        "model.ensemble": {"choice": ["none", "multi_task"]},
    }
    settings = {"format": 1, **RELEASED["space keys"], "data": {"train": "sample:train"}}

    def write(**parts):
        (tmp_path / "space.yaml").write_text(yaml.safe_dump(settings | parts))
        return tmp_path / "space.yaml"

    assert is_sound(write(space=drawn, start_with=[{"model.ensemble": "none"}]))
    assert is_sound(write(recipes=[{"name": "Plain"}, {"name": "Long", "train.epochs": 3}], only=["Long"]))
    assert not is_sound(write(space=drawn, unheard_of=1))


@pytest.mark.parametrize("space", RELEASED["shipped spaces"])
def test_shipped_spaces_stay(space):
    assert is_sound(space)


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_commands_keep_their_arguments_and_flags(command):
    released, now = RELEASED["commands"][command], interface.commands()[command]
    for label, described in released.items():
        assert label in now
        assert set(described.get("choices", [])) <= set(now[label].get("choices", []))
        # What was required may become optional.
        kept = {key: value for key, value in described.items() if key not in {"choices", "required"}}
        if (command, label) in NO_LONGER_SHOWN_AS_DEFAULT:
            del kept["default"]
        assert_holds(now[label], kept, where=label)
    assert all(released.get(label, {}).get("required") for label in now if now[label].get("required"))
