"""A space's own conditions: keys that it sets only for some data, or on some machines."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

from bertoxic.core.errors import BertoxicError, did_you_mean
from bertoxic.recipe.config import refuse_unknown

RESOURCES = (
    "votes",
    "harmless",
    "semeval",
    "semeval_test",
    "raters",
    "hatexplain",
    "wikipedia",
    "wordnet",
    "encoder",
)
PLAIN_FACTS = (
    "english",
    "own_harmless",
    "many_harmless",
    "semeval",
    "sampled",
    "gpu",
    *(f"has {name}" for name in RESOURCES),
)
_FORM = "conditions is a list. Give each entry `if`, `set` and `because`."


class Fact(NamedTuple):
    """As written: `english`, `not has wordnet`, `given KEY`, `uses KEY` or `under 1000 posts`."""

    name: str
    subject: str
    is_denied: bool

    @classmethod
    def parse(cls, written: Any, keys: Collection[str]) -> Self:
        text = str(written).removeprefix("not ")
        name, _, subject = text.partition(" ")
        if name in {"given", "uses"}:
            refuse_unknown([subject], keys, "conditions")
        elif text not in PLAIN_FACTS and not re.fullmatch(r"under \d+ posts", text):
            known = f" Write {', '.join(PLAIN_FACTS)}, given KEY, uses KEY or under N posts."
            raise BertoxicError(f"'{written}' is no condition.{did_you_mean(text, PLAIN_FACTS) or known}")
        return cls(name, subject, text != written)


class Condition(NamedTuple):
    facts: list[Fact]
    """All must hold. They are looked at in order, and only as far as need be."""
    keys: dict[str, Any]
    reason: str


def split_key(key: str) -> tuple[str, str]:
    """The family, if any, and the key: `kinds.ngram.train.epochs` sets train.epochs for one family alone."""
    named = re.fullmatch(r"kinds\.(.+)\.([^.]+\.[^.]+)", str(key))
    return (named[1], named[2]) if named else ("", str(key))


def parse_conditions(entries: Any, keys: Collection[str]) -> list[Condition]:
    if not isinstance(entries, list):
        raise BertoxicError(_FORM)
    conditions = []
    for entry in entries:
        match entry:
            case {"if": facts, "set": Mapping() as changes, "because": str(reason), **rest} if not rest:
                refuse_unknown((split_key(key)[1] for key in changes), keys, "conditions")
                facts = [Fact.parse(fact, keys) for fact in (facts if isinstance(facts, list) else [facts])]
                conditions.append(Condition(facts, dict(changes), reason.rstrip(".")))
            case _:
                raise BertoxicError(_FORM)
    return conditions
