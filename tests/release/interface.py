"""Describes the public interface of the code that is imported, in the terms of `interface.yaml`."""

from functools import reduce
from typing import Literal, get_args, get_origin, get_type_hints

from typer.main import get_command

from bertoxic import Recipe
from search.cli import app


def recipe_defaults():
    return {
        key: reduce(lambda section, name: section[name], key.split("."), Recipe().model_dump(mode="json"))
        for key in Recipe.known_keys()
    }


def commands(group=None, prefix=""):
    """Each command's arguments by position and its flags by name."""
    found = {}
    for name, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, f"{prefix}{name} ")
            continue
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        flags = {flag: each for each in command.params if each not in arguments for flag in each.opts}
        described = {f"argument {number}": each for number, each in enumerate(arguments, 1)} | flags
        hints = get_type_hints(command.callback)
        found[prefix + name] = {label: _describe(each, hints[each.name]) for label, each in described.items()}
    return found


def _describe(parameter, hint):
    described = {"required": True} if parameter.required else {"default": parameter.default}
    if parameter.multiple or parameter.nargs == -1:
        described["many"] = True
    if getattr(parameter, "is_flag", False):
        described["switch"] = True
    if choices := _choices(hint):
        described["choices"] = choices
    return described


def _choices(hint):
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [choice for inner in get_args(hint) for choice in _choices(inner)]
