"""The examples of docs/how-to/extend.md as a user's files."""

import re
import tomllib
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs" / "how-to" / "extend.md").read_text()
TAGGER, GREET, FOCAL = "my_tagger:LogisticTagger", "my_augmentations:greet", "focal_tagger:FocalTagger"


def write_examples(folder):
    folder.mkdir(exist_ok=True)
    for name, content in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", PAGE, re.DOTALL):
        (folder / name).write_text(content)
    return folder


def write_package(folder):
    """What pip leaves of a package with the page's modules and entry points."""
    toml = tomllib.loads(re.search("```toml\n(.*?)```", PAGE, re.DOTALL)[1])
    [(group, entries)] = toml["project"]["entry-points"].items()
    (metadata := write_examples(folder) / "my_plugins-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: my-plugins\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    return folder
