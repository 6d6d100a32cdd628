"""The end of a search: score the winner on the holdout, register it, and send it through the gate."""

import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

from mlflow.entities import Metric, RunTag

from bertoxic.detector import Detector
from bertoxic.errors import BertoxicError
from bertoxic.metrics import f1_per_post
from search import registry
from search.state import Search, Verdict
from search.store import connect
from search.tracking import Tracker
from search.weights import discard_weights, worth_keeping

# How long a finished search waits for an absent tracking server, before it leaves the rest to a resume.
SERVER_PATIENCE_SECONDS = 600


class SearchFailedError(BertoxicError):
    """No trial gave a model."""


def close(search: Search, tracker: Tracker) -> None:
    """Each step is stored or can be repeated, so a resume goes on from any point."""
    record, settings, splits = search.record, search.space.settings, search.inputs.splits
    winner = record.winner
    if winner is None:
        raise SearchFailedError(
            f"No trial finished, so nothing was registered. {' '.join(failure_causes(search))}"
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder = search.download_model(winner.weights, Path(scratch))
        if winner.holdout_f1 is None:
            predicted = Detector.load(folder).predict(post.text for post in splits.holdout)
            winner.holdout_f1 = f1_per_post(predicted, splits.holdout)
            search.save()
        tracker.flush(SERVER_PATIENCE_SECONDS)
        if record.verdict is None:
            version = registry.register(
                folder,
                settings.registry_name,
                run_id=tracker.mlflow_id(winner.weights),
                splits=splits,
                holdout_f1=winner.holdout_f1,
                key=f"{record.run_id}/{winner.weights}",
            )
            decision = registry.promote(
                settings.registry_name, version, confidence=settings.gate.confidence, once=True
            )
            record.verdict = Verdict(version=version, promoted=decision.promoted, reason=decision.reason)
            search.save()
    _log_winner(search)
    kept = worth_keeping(search)
    with_weights = {name.partition("/")[0] for name in (search.folder / "models").names(recursive=True)}
    discard_weights(search, with_weights - kept)
    (search.folder / "checkpoints").delete()
    record.stage = "finished"
    search.save()


def failure_causes(search: Search) -> list[str]:
    """Each different cause once."""
    counts = Counter(run.error for run in search.runs.values() if run.error)
    return [
        f"{count} run{'s' * (count > 1)} failed: {cause.rstrip('.')}."
        for cause, count in counts.most_common(3)
    ]


def _log_winner(search: Search) -> None:
    record = search.record
    assert record.winner and record.verdict
    figures = {"dev_span_f1": search.runs[record.winner.weights].dev_f1}
    if record.winner.holdout_f1:
        figures["holdout_span_f1"] = fmean(record.winner.holdout_f1)
    marks = {
        "winner": record.winner.weights,
        "model_uri": f"models:/{search.space.settings.registry_name}/{record.verdict.version}",
        "mlflow.note.content": f"The winner is {record.winner.trial}. {record.winner.why} "
        f"{record.verdict.reason}",
    }
    step, at = len(search.of_kind("trial")), round(record.created * 1000)
    connect().log_batch(
        record.run_id,
        [Metric(key, value, at, step) for key, value in figures.items()],
        tags=[RunTag(key, value) for key, value in marks.items()],
    )
