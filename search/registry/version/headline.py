"""The first line of a card: the F1 to expect, and what became of the version.

MLflow's list of versions shows only the first words of a description, and shows them as plain text.
"""

import re
import textwrap
from collections.abc import Sequence

from mlflow import MlflowClient

from search.registry.gate.steps import Step, as_markdown
from search.registry.names import CHAMPION
from search.registry.version.catalog import all_versions

# The width of the column that holds a version's description, and the part of it that is kept for this line.
MAX_CARD_LENGTH, MAX_HEADLINE_LENGTH = 5000, 1000

_HEADLINE = re.compile(r"Expect F1 (?P<f1>(?:under )?\d\.\d+)\. [^\n]*")
_OUTCOMES = {
    "promoted": "Promoted",
    "forced": "Promoted by force",
    "rejected": "Not promoted",
    "rolled back": "Promoted again",
    "moved by hand": "Promoted by hand",
}
_CUT = "\n    # The model's parameters have the rest."


def with_headline(f1: str, body: str) -> str:
    """A new version's card."""
    room = MAX_CARD_LENGTH - MAX_HEADLINE_LENGTH - 2
    if len(body) > room:
        body = body[: room - len(_CUT)].rpartition("\n")[0] + _CUT
    return f"{_headline(f1, 'Not judged yet. It has not been put to the gate.')}\n\n{body}"


def update_headlines(client: MlflowClient, name: str, steps: Sequence[Step]) -> None:
    """Bring the cards in line with the history. One that does not begin with a headline is left alone."""
    outcomes: dict[int | None, str] = {}
    for step in steps:
        if step.champion != (replaced := step.before.get(CHAMPION)):
            fate = "Rolled back" if step.action == "rolled back" else "Replaced"
            outcomes[replaced] = f"{fate}. {step.reason}"
        if step.action == "rejected" or step.champion != step.before.get(CHAMPION):
            version = step.version if step.action == "rejected" else step.champion
            outcomes[version] = f"{_OUTCOMES[step.action]}. {step.reason}"
    for found in all_versions(client, name):
        card, outcome = found.description or "", outcomes.get(int(found.version))
        if outcome and (old := _HEADLINE.match(card)) and old[0] != (new := _headline(old["f1"], outcome)):
            client.update_model_version(name, found.version, (new + card[old.end() :])[:MAX_CARD_LENGTH])


def _headline(f1: str, outcome: str) -> str:
    return textwrap.shorten(
        f"Expect F1 {f1}. {as_markdown(outcome)}",
        MAX_HEADLINE_LENGTH,
        placeholder=" …",
        break_on_hyphens=False,
    )
