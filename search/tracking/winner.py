"""The end of a search: register the winner, which scores it on the holdout, and send it through the gate."""

import tempfile
from dataclasses import replace
from pathlib import Path

from bertoxic.core.errors import BertoxicError
from search import registry
from search.registry.version.catalog import get_version
from search.registry.version.listing import scorecard_of
from search.registry.version.rules import with_champions_phrases
from search.store.connection import connect_registry
from search.store.search import Search, Verdict, Winner
from search.tracking.outage import SERVER_PATIENCE_SECONDS, outlast_outage
from search.tracking.tracker import Tracker


class SearchFailedError(BertoxicError):
    """No trial gave a model."""


def register_winner(search: Search, tracker: Tracker) -> None:
    """Each step is stored or can be repeated, so a resume goes on from any point."""
    record, winner = search.record, search.record.winner
    if winner is None:
        raise SearchFailedError(
            f"No trial finished, so nothing was registered. {' '.join(search.failure_causes())} "
            f"Start a new search, or mend the set-up and try again with `bertoxic resume {search.name}`."
        )
    if record.verdict is None:
        with search.model_folder(winner.weights) as folder:
            tracker.flush(SERVER_PATIENCE_SECONDS)
            outlast_outage(lambda: _register(search, winner, folder, tracker.mlflow_id(winner.weights)))


def _register(search: Search, winner: Winner, folder: Path, run_id: str | None) -> None:
    settings = search.space.settings
    name, splits = settings.registry_name, search.inputs.splits
    key = f"{search.record.run_id}/{winner.weights}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = with_champions_phrases(folder, name, splits, Path(scratch, "detector"))
        version = registry.register(folder, name, run_id=run_id, splits=splits, key=key)
    client = connect_registry()
    scorecard = scorecard_of(client, get_version(client, name, version))
    assert scorecard
    # The version knows its run only through MLflow, which may have refused it.
    winner.scorecard = replace(scorecard, run=winner.weights)
    search.save()
    rules = settings.gate.model_dump()
    rules.update(cases=search.inputs.cases or None, posts=search.inputs.gate_posts)
    decision = registry.promote(name, version, **rules, once=True)
    search.record.verdict = Verdict(version=version, promoted=decision.promoted, reason=decision.reason)
    search.save()
