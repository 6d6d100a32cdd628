"""What a key needs of the data or of the machine. A search leaves it out wherever that is missing."""

from collections.abc import Iterator, Mapping
from typing import Any

from bertoxic.recipe.config import Settings


class Needs:
    """Stands in a key's annotation, with facts as a space's conditions write them.

    With `members`, only those members of the key's list need them.
    """

    def __init__(self, *facts: str, members: tuple[str, ...] = ()) -> None:
        self.facts, self.members = facts, members

    def left_out(self, written: Any, default: Any) -> Any:
        """A value or a distribution of the key, without what has this need."""
        return without(written, self.members) if self.members else default


def needs_of(settings: type[Settings]) -> Iterator[tuple[str, Needs]]:
    for name, field in settings.model_fields.items():
        yield from ((name, each) for each in field.metadata if isinstance(each, Needs))
        if isinstance(field.default, Settings):
            yield from ((f"{name}.{key}", each) for key, each in needs_of(type(field.default)))


def without(written: Any, members: tuple[str, ...]) -> Any:
    """A list, a subset or a choice of lists, without these members."""
    if not isinstance(written, Mapping):
        return [member for member in written if member not in members]
    if "subset" in written:
        rest = without(written["subset"], members)
        return {"subset": rest} if rest else []
    options = dict.fromkeys(tuple(without(sorted(option), members)) for option in written["choice"])
    return {"choice": list(map(list, options))}
