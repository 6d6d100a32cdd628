"""Which model to ship. Only the registry knows, as the champion may have changed since the gate decided."""

from contextlib import suppress
from dataclasses import dataclass

from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from search.registry.gate.ledger import history
from search.registry.version.audit import Audit
from search.registry.version.listing import stored_audit
from search.store.connection import connect
from search.store.search import Search, Verdict


@dataclass(frozen=True)
class Advice:
    headline: str
    audit: Audit | None
    """The winner's, if the registry answers."""
    ships_winner: bool | None = None
    """None if the page does not say who is the champion."""
    has_champion: bool = True
    change: str = ""
    """How the champion has changed since the search."""


def advise(search: Search, verdict: Verdict, lasting: bool = False) -> Advice:
    """`lasting` advice is for a page that is stored: it stays true whichever version becomes the champion."""
    name, version = search.space.settings.registry_name, verdict.version
    champions = audit = None
    with suppress(BertoxicError, MlflowException):
        champions = _champions(search, verdict)
        audit = stored_audit(name, version) if champions else None
    if lasting or not champions:
        decision = "promoted" if verdict.promoted else "did not promote"
        return Advice(f"The gate {decision} this search's winner, version {version} of {name}.", audit)
    then, now = champions
    change = ""
    if now != then:
        before, after = (f"version {each}" if each else "none" for each in (then, now))
        change = f"The champion has changed since this search, from {before} to {after}."
    if now == version:
        headline = f"Ship version {version} of {name}, the champion."
    elif now:
        headline = f"{'Use' if change else 'Keep'} the champion, version {now} of {name}."
    else:
        headline = f"There is nothing to ship: {name} has no champion."
    return Advice(headline, audit, now == version, now is not None, change)


def _champions(search: Search, verdict: Verdict) -> tuple[int | None, int | None] | None:
    """After the gate's decision, and now. None, or MLflow's error, if this MLflow is not the search's own."""
    if search.record.run_id and connect().get_run(search.record.run_id):
        steps = history(search.space.settings.registry_name)
        for step in steps:
            if step.version == verdict.version:
                return verdict.version if verdict.promoted else step.champion, steps[-1].champion
    return None
