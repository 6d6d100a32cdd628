"""What both kinds of export have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bertoxic.core.writing import written_whole
from bertoxic.detector import check_unused
from bertoxic.recipe.schema import Recipe
from bertoxic.training.inputs import possible_in

CARD_FILE = "README.md"


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """An empty folder, whose files move to that place only if all goes well."""
    check_unused(folder)
    with written_whole(folder.resolve()) as draft:
        draft.mkdir()
        yield draft


def about(recipe: Recipe) -> str:
    """The last sections of a model card."""
    # Of a local encoder, only the folder's name: the rest of its path is the user's business.
    names = possible_in(recipe)("model.encoder")
    encoders = dict.fromkeys(Path(name).name if Path(name).is_absolute() else name for name in names)
    listed = "\n".join(f"    {' '.join(name.split())}" for name in encoders) or "    no pretrained model"
    return f"""\
## Limits

- It marks words like those marked in its training posts. It does not judge whether a post is acceptable.
- Quoted abuse and mentions of a group can be marked, and abuse without a rude word is often missed.
- A score ranks posts and spans. It is not a calibrated probability.

## Origin

It was made with BERToxic Search. The licences of its training data apply to it, and those of what it is
built on:

{listed}
"""
