"""Waiting for a tracking server that has gone away."""

import time
from collections.abc import Callable

from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from search.store.connection import answers

RETRY_SECONDS = 2
# How long a finished search waits for an absent tracking server, before it leaves the rest to a resume.
SERVER_PATIENCE_SECONDS = 600


def outlast_outage(step: Callable[[], None]) -> None:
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
