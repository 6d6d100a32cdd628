"""Rules about what may import what."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def test_the_model_package_knows_nothing_of_searching():
    imported = {name for path in (ROOT / "bertoxic").rglob("*.py") for name in imported_by(path)}
    assert "torch" in imported
    assert not imported & {"search", "ray", "optuna", "mlflow"}
