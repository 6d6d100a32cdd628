"""Describes the public interface of the code that is imported, in the terms of `interface.yaml`."""

import dataclasses
import inspect
from functools import reduce
from importlib import import_module
from typing import Literal, get_args, get_origin, get_type_hints

from typer.main import get_command

from bertoxic import Recipe
from search.cli import app

PACKAGES = ("bertoxic", "search", "search.registry")
# Their names are internal, so each is found through the field that gives it to a user.
RETURNED = {
    "Decoder": ("bertoxic", "Detector", "decoder"),
    "TrainingRecord": ("bertoxic", "Detector", "record"),
    "Scores": ("bertoxic", "Detector", "record", "dev"),
    "Report": ("bertoxic", "Detector", "record", "reports"),
    "Trial": ("search", "SearchResult", "winner"),
}


def find(name):
    """The object with a dotted name such as `bertoxic.Detector.load`, or `Report` from the table above."""
    if name in RETURNED:
        package, start, *fields = RETURNED[name]
        return reduce(_type_of_field, fields, getattr(import_module(package), start))
    package = max(
        (known for known in (*PACKAGES, "bertoxic.settings") if name.startswith(f"{known}.")), key=len
    )
    return reduce(getattr, name.removeprefix(f"{package}.").split("."), import_module(package))


def _type_of_field(owner, field):
    hint = get_type_hints(owner)[field]
    return next(iter(get_args(hint)), hint)


def parameters(function):
    """Each as `name` or `name=default`, with `*` and `/` where Python's own notation has them."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    public = [each for each in bare if each.name != "self" and not each.name.startswith("_")]
    shown = []
    for each in public:
        if each.kind == each.KEYWORD_ONLY and not any(other.startswith("*") for other in shown):
            shown.append("*")
        shown.append(str(each))
    if positional := sum(each.kind == each.POSITIONAL_ONLY for each in public):
        shown.insert(positional, "/")
    return shown


def fields(kind):
    return [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]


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
