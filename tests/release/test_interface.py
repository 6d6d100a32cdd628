"""Later code may add to the released interface, but neither removes nor changes anything in it."""

import ast
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from bertoxic import Recipe
from tests.release import interface
from tests.release.using import assert_holds, refusal

RELEASED = yaml.safe_load(Path(__file__).with_name("interface.yaml").read_bytes())
PROGRAM = ast.parse(Path(__file__).with_name("test_program.py").read_bytes())
CALLS = [node for node in ast.walk(PROGRAM) if isinstance(node, ast.Call)]


@pytest.mark.parametrize("package", RELEASED["names"])
def test_names_stay_public(package):
    module = import_module(package)
    assert set(RELEASED["names"][package]) <= set(module.__all__)
    assert all(
        callable(getattr(module, name)) for name in module.__all__ if name in RELEASED["names"][package]
    )


@pytest.mark.parametrize("name", RELEASED["parameters"])
def test_calls_keep_their_meaning(name):
    released, now = RELEASED["parameters"][name], interface.parameters(interface.find(name))
    positional = released[: released.index("*")] if "*" in released else released
    assert now[: len(positional)] == positional
    assert [each for each in now if each in released] == released
    assert all("=" in each or each.startswith("*") for each in now if each not in released), (
        "must be optional"
    )


@pytest.mark.parametrize("name", RELEASED["fields"])
def test_results_keep_their_fields_in_order(name):
    released = RELEASED["fields"][name]
    assert [field for field in interface.fields(interface.find(name)) if field in released] == released


@pytest.mark.parametrize("name", RELEASED["properties"])
def test_properties_stay(name):
    assert not callable(interface.find(name))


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
        assert now[label] | {"choices": None} == described | {"choices": None}, label
    assert [label for label in now if label not in released and now[label].get("required")] == []


def test_the_program_uses_every_command_and_flag():
    used = defaultdict(set)
    for call in CALLS:
        if getattr(call.func, "id", None) in {"run", "run_json", "refusal"}:
            words = {node.value for node in ast.walk(call) if isinstance(node, ast.Constant)}
            used[call.args[0].value] |= words | ({"--json"} if call.func.id == "run_json" else set())
    assert RELEASED["commands"].keys() <= used.keys()
    flags = [(command, flag) for command, flags in RELEASED["commands"].items() for flag in flags]
    assert [(command, flag) for command, flag in flags if flag[0] == "-" and flag not in used[command]] == []


def test_the_program_uses_every_public_name():
    used = {getattr(node, "attr", None) or getattr(node, "id", None) for node in ast.walk(PROGRAM)}
    names = [name for names in RELEASED["names"].values() for name in names]
    names += [*RELEASED["parameters"], *RELEASED["properties"]]
    assert [name for name in names if name.rpartition(".")[2] not in used] == []
