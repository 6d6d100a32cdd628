"""The benchmarks take an hour and are seldom run, so a renamed function would otherwise go unnoticed."""

import ast
from importlib import import_module
from pathlib import Path

import pytest

FILES = sorted((Path(__file__).parents[2] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_what_a_benchmark_imports_from_the_project_exists(file):
    import_module(f"benchmarks.{file.stem}")
    missing = [
        f"{node.module}.{alias.name}"
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("bertoxic", "search"))
        for alias in node.names
        if not hasattr(import_module(node.module), alias.name)
    ]
    assert missing == []
