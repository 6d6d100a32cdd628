"""The end of a search: score the winner on the holdout, register it, and send it through the gate."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from mlflow.exceptions import MlflowException

from bertoxic.detector import Detector
from bertoxic.errors import BertoxicError
from bertoxic.metrics import f1_per_post, false_alarm_rate
from search import registry
from search.state.search import Search, Verdict, Winner
from search.state.weights import discard_weights, with_weights, worth_keeping
from search.tracking.store import answers, first_line
from search.tracking.tracker import RETRY_SECONDS, Tracker

# How long a finished search waits for an absent tracking server, before it leaves the rest to a resume.
SERVER_PATIENCE_SECONDS = 600


class SearchFailedError(BertoxicError):
    """No trial gave a model."""


def close(search: Search, tracker: Tracker, notify: Callable[[str], None]) -> None:
    """Each step is stored or can be repeated, so a resume goes on from any point."""
    record, winner = search.record, search.record.winner
    if winner is None:
        raise SearchFailedError(
            f"No trial finished, so nothing was registered. {' '.join(failure_causes(search))} "
            f"Start a new search, or mend the set-up and try again with `bertoxic resume {search.name}`."
        )
    if record.verdict is None:
        with tempfile.TemporaryDirectory() as scratch:
            folder = search.download_model(winner.weights, Path(scratch))
            if winner.holdout_f1 is None:
                detector, splits = Detector.load(folder), search.inputs.splits
                predicted = detector.predict(post.text for post in splits.holdout)
                winner.holdout_f1 = f1_per_post(predicted, splits.holdout)
                winner.false_alarms = false_alarm_rate(detector.predict(splits.harmless_report))
                search.save()
            tracker.flush(SERVER_PATIENCE_SECONDS)
            _outlast_outage(lambda: _register(search, winner, folder, tracker.mlflow_id(winner.weights)))
    try:
        _outlast_outage(lambda: _publish_report(search))
    except Exception as error:
        notify(
            f"The report was not published ({type(error).__name__}: {first_line(error).rstrip('.')}). "
            f"Try `bertoxic report {search.name}`."
        )
    discard_weights(search, with_weights(search) - worth_keeping(search))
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


def _register(search: Search, winner: Winner, folder: Path, run_id: str | None) -> None:
    settings = search.space.settings
    version = registry.register(
        folder,
        settings.registry_name,
        run_id=run_id,
        splits=search.inputs.splits,
        holdout_f1=winner.holdout_f1,
        false_alarms=winner.false_alarms,
        key=f"{search.record.run_id}/{winner.weights}",
    )
    decision = registry.promote(
        settings.registry_name, version, confidence=settings.gate.confidence, once=True
    )
    search.record.verdict = Verdict(version=version, promoted=decision.promoted, reason=decision.reason)
    search.save()


def _publish_report(search: Search) -> None:
    # Imported only now: not even a broken plotting library may cost a search.
    from search.report import publish_report

    publish_report(search)


def _outlast_outage(step: Callable[[], None]) -> None:
    """Repeat a step that failed for want of MLflow. It may be back already, so one failure is free."""
    deadline, failures = time.monotonic() + SERVER_PATIENCE_SECONDS, 0
    while True:
        try:
            return step()
        except (BertoxicError, MlflowException, OSError):
            failures += answers()
            if failures > 1:
                raise
            while not answers() and time.monotonic() < deadline:
                time.sleep(RETRY_SECONDS)
            if time.monotonic() >= deadline:
                raise
