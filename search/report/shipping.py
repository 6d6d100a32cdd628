"""Which model to ship. Only the registry knows, as the champion may have changed since the gate decided."""

from contextlib import suppress
from dataclasses import dataclass

from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from search.registry.gate.ledger import history
from search.registry.names import CHAMPION
from search.registry.version.audit import Audit
from search.registry.version.listing import stored_audit
from search.store.connection import connect
from search.store.search import Search, Verdict


@dataclass(frozen=True)
class Advice:
    headline: str
    name: str | None
    """The registered model whose champion to use. None if it has none."""
    ships_winner: bool | None
    """None if the registry was not asked, or did not answer."""
    change: str = ""
    """How the champion has changed since the search."""

    @property
    def uri(self) -> str:
        return f"models:/{self.name}@{CHAMPION}"


def lasting_advice(search: Search, verdict: Verdict) -> Advice:
    """For a page that is stored: it stays true whichever version becomes the champion."""
    name, decision = (
        search.space.settings.registry_name,
        "promoted" if verdict.promoted else "did not promote",
    )
    return Advice(
        f"The gate {decision} this search's winner, version {verdict.version} of {name}.", name, None
    )


def advise(search: Search, verdict: Verdict) -> Advice:
    name, version = search.space.settings.registry_name, verdict.version
    champions = _champions(search, verdict)
    if champions is None:
        return lasting_advice(search, verdict)
    then, now = champions
    change = ""
    if now != then:
        before, after = (f"version {each}" if each else "none" for each in (then, now))
        change = f"The champion has changed since this search, from {before} to {after}."
    if now == version:
        return Advice(f"Ship version {version} of {name}, the champion.", name, True, change)
    if now is None:
        return Advice(f"There is nothing to ship: {name} has no champion.", None, False, change)
    return Advice(
        f"{'Use' if change else 'Keep'} the champion, version {now} of {name}.", name, False, change
    )


def winner_audit(search: Search, verdict: Verdict) -> Audit | None:
    with suppress(MlflowException):
        if _champions(search, verdict):
            return stored_audit(search.space.settings.registry_name, verdict.version)
    return None


def _champions(search: Search, verdict: Verdict) -> tuple[int | None, int | None] | None:
    """After the gate's decision, and now. None if this MLflow is absent, or is not the search's own."""
    with suppress(BertoxicError, MlflowException):
        if search.record.run_id and connect().get_run(search.record.run_id):
            steps = history(search.space.settings.registry_name)
            for step in steps:
                if step.version == verdict.version:
                    return verdict.version if verdict.promoted else step.champion, steps[-1].champion
    return None
