import re
from pathlib import Path

import bertoxic
from tests.commands import bertoxic_in_process


def test_the_version_is_the_one_that_heads_the_changelog():
    assert bertoxic_in_process("--version").stdout.split() == ["bertoxic", bertoxic.__version__]
    changelog = (Path(__file__).parents[3] / "CHANGELOG.md").read_text(encoding="utf-8")
    assert bertoxic.__version__.startswith(re.findall(r"^## (.+)", changelog, re.MULTILINE)[0])
