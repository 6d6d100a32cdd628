"""A user's class or function, which a recipe names as `module:name` or by an installed entry point.

A module that is not installed travels as source, in a search's inputs and in a saved model. So a worker, a
resume and a server need no file of the user's, and an edit changes nothing that is stored already.
"""

import ast
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import EntryPoint, entry_points, packages_distributions
from importlib.util import resolve_name
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from types import ModuleType
from typing import Any, Self

import numpy as np

from bertoxic.core.errors import BertoxicError

ENTRY_POINTS = "bertoxic.variants"
CODE_FOLDER = "plugin_code"
_OUR_PACKAGES = {"bertoxic", "search"}
_SWAPPING_MODULES = RLock()

# The source of each file, by its path from the folder that it is imported from.
Code = dict[str, str]


@dataclass(frozen=True)
class Plugin:
    name: str
    code: Code = field(default_factory=dict)
    """Its module, and the modules beside it that this imports. Empty if it is installed."""

    @classmethod
    def find(cls, name: str) -> Self:
        """Where it was imported from, or else in the working folder or on Python's path."""
        module = name.partition(":")[0]
        top, code = module.partition(".")[0], dict[str, str]()
        imported = getattr(sys.modules.get(top), "__spec__", None)
        spec = imported or PathFinder.find_spec(top, [str(Path.cwd()), *sys.path])
        if spec and top not in sys.stdlib_module_names:
            root = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).parent
            if root.name not in ("site-packages", "dist-packages"):
                _gather(module, root, code)
        return cls(name, code)

    @classmethod
    def load(cls, name: str, folder: Path) -> Self:
        root = folder / CODE_FOLDER
        files = sorted(root.rglob("*.py"))
        return cls(name, {file.relative_to(root).as_posix(): file.read_text("utf-8") for file in files})

    def save(self, folder: Path) -> None:
        for path, source in self.code.items():
            (file := folder / CODE_FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(source, "utf-8")

    @contextmanager
    def imported(self) -> Iterator[Any]:
        """Its object. Two versions of a module can take turns, and pickle finds the one whose turn it is."""
        if not self.code:
            yield self._import()
            return
        folder, modules = _unpacked(tuple(sorted(self.code.items())))
        tops = {Path(path).parts[0].removesuffix(".py") for path in self.code}
        with _SWAPPING_MODULES:
            outer = _take_modules(tops)
            sys.modules.update(modules)
            sys.path.insert(0, root := str(Path(folder.name, CODE_FOLDER)))
            try:
                yield self._import()
            finally:
                sys.path.remove(root)
                modules.update(_take_modules(tops))
                sys.modules.update(outer)

    def _import(self) -> Any:
        module, _, name = (installed()[self.name].value if self.name in installed() else self.name).partition(
            ":"
        )
        try:
            return attrgetter(name)(import_module(module))
        except BertoxicError:
            raise
        except Exception as error:  # The user's own code runs here, and may raise anything.
            raise BertoxicError(
                f"{self.name} cannot be imported ({type(error).__name__}: {error}). Its module must lie in "
                "the working folder or on Python's path, and the packages that it imports must be installed."
            ) from error


@cache
def installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINTS)}


def is_plugin(name: str) -> bool:
    return ":" in name or name in installed()


def with_names(value: Any) -> Any:
    """A key's value, with `module:name` for each class or function in it."""
    if isinstance(value, Mapping):
        return {key: with_names(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(with_names, value))
    if not callable(value):
        return value
    name, module = getattr(value, "__qualname__", "<object>"), sys.modules.get(value.__module__)
    if "<" in name or not (file := getattr(module, "__file__", None)) or not Path(file).is_file():
        raise BertoxicError(
            f"Other processes cannot import {value!r}. Define it at the top level of a .py file."
        )
    if value.__module__ != "__main__":
        return f"{value.__module__}:{name}"
    if "__main__" not in Path(file).read_text("utf-8"):
        raise BertoxicError(
            f"Other processes import {file} to get {name}, and would run all of it. "
            'Put the rest of the script under `if __name__ == "__main__":`.'
        )
    return f"{module.__spec__.name if module and module.__spec__ else Path(file).stem}:{name}"


def required_packages(names: Sequence[str], folder: Path) -> set[str]:
    """What the detector in this folder needs installed, for the plug-ins among these names."""
    entries = [installed()[name] for name in names if name in installed()]
    modules = {name.partition(":")[0] for name in names if ":" in name}
    for file in folder.glob(f"**/{CODE_FOLDER}/**/*.py"):
        modules.update(_imports(file.read_text("utf-8"), CODE_FOLDER))
    providers = packages_distributions() if modules else {}
    tops = {module.partition(".")[0] for module in modules} - _OUR_PACKAGES
    return {entry.dist.name for entry in entries if entry.dist}.union(
        *(providers.get(top, []) for top in tops)
    )


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For code that draws from the global generators of Python and NumPy."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _gather(module: str, root: Path, code: Code) -> None:
    """Add the module if it lies in `root`, with its packages and with all that these import from there."""
    parts = module.split(".")
    if parts[0] in _OUR_PACKAGES:
        return
    for stem in ("/".join(parts[:count]) for count in range(1, len(parts) + 1)):
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path not in code and (root / path).is_file():
                code[path] = (root / path).read_text("utf-8-sig")
                try:
                    imports = list(_imports(code[path], ".".join(Path(path).parent.parts)))
                except (SyntaxError, ImportError) as error:
                    raise BertoxicError(f"{root / path} cannot be imported: {error}.") from None
                for imported in imports:
                    _gather(imported, root, code)


def _imports(source: str, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{parent}.{alias.name}" for alias in node.names)


@cache
def _unpacked(code: tuple[tuple[str, str], ...]) -> tuple[TemporaryDirectory, dict[str, ModuleType]]:
    """A folder with the code, and the modules that have been imported from it."""
    folder = TemporaryDirectory(prefix="bertoxic-", ignore_cleanup_errors=True)
    Plugin("", dict(code)).save(Path(folder.name))
    return folder, {}


def _take_modules(tops: set[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in tops]
    return {name: sys.modules.pop(name) for name in names}
