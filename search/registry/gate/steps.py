"""One entry of a registered model's history, as it is stored and as MLflow's UI shows it."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Self
from uuid import uuid4

from bertoxic.upgrades import stamped, upgraded
from search.registry.names import CHAMPION
from search.registry.version.catalog import timestamp

MAX_NOTE_LENGTH = 8000

Action = Literal["promoted", "forced", "rejected", "checked", "rolled back", "moved by hand"]


@dataclass(frozen=True)
class Step:
    """One promotion, rejection or rollback in a model's history, or a check of its champion on new cases."""

    number: int
    action: Action
    version: int | None
    """The version that was judged, or that a rollback or a hand made champion."""
    reason: str
    before: dict[str, int]
    after: dict[str, int]
    """Where the aliases `champion` and `challenger` point; one that is unset is left out."""
    evidence: dict[str, Any] = field(default_factory=dict)
    time: str = field(default_factory=lambda: timestamp(datetime.now(UTC)))
    id: str = field(default_factory=lambda: uuid4().hex)
    """Tells apart two equal steps that are claimed in the same second."""

    @property
    def champion(self) -> int | None:
        return self.after.get(CHAMPION)

    def to_json(self) -> str:
        return json.dumps(stamped("history", asdict(self)), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**upgraded("history", json.loads(text), "The registry's history"))


def as_markdown(text: str) -> str:
    """Markdown that shows the text as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~#!\r\n]", lambda match: f"&#{ord(match[0])};", text)


def markdown_table(steps: Sequence[Step]) -> str:
    """The latest steps, as many as fit the description of a run."""
    table = "| Step | Time | Action | Champion | Reason |\n|---|---|---|---|---|\n"
    for step in reversed(steps):
        reason = as_markdown(step.reason)
        row = f"| {step.number} | {step.time} | {step.action} | {step.champion or 'none'} | {reason} |\n"
        if len(table) + len(row) > MAX_NOTE_LENGTH:
            break
        table += row
    return table
