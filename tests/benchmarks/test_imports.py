"""The benchmarks take an hour and are seldom run, so a renamed function would otherwise go unnoticed."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FILES = sorted((ROOT / "benchmarks").rglob("*.py"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_what_a_benchmark_imports_from_the_project_exists(file):
    import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
    missing = [
        f"{node.module}.{alias.name}"
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("bertoxic", "search"))
        for alias in node.names
        if not hasattr(__import__(node.module, fromlist=[alias.name]), alias.name)
    ]
    assert missing == []
