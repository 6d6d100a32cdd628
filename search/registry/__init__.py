"""Versions of a detector in MLflow's registry, and the gate that decides which one is the champion."""

from typing import TYPE_CHECKING

from bertoxic.core.lazy import lazy_attributes
from search.common.names import check_name

if TYPE_CHECKING:
    from search.registry.gate.ledger import history
    from search.registry.gate.promotion import Decision, promote, rollback
    from search.registry.gate.steps import Step
    from search.registry.serving.loading import load_detector, record_test_use
    from search.registry.version.catalog import Version, versions
    from search.registry.version.registration import register

__all__ = [
    "Decision",
    "Step",
    "Version",
    "check_name",
    "history",
    "load_detector",
    "promote",
    "record_test_use",
    "register",
    "rollback",
    "versions",
]

# Imported on first use, so that using a saved folder never loads MLflow.
_MODULES = {
    "Decision": "gate.promotion",
    "Step": "gate.steps",
    "Version": "version.catalog",
    "history": "gate.ledger",
    "load_detector": "serving.loading",
    "promote": "gate.promotion",
    "record_test_use": "serving.loading",
    "register": "version.registration",
    "rollback": "gate.promotion",
    "versions": "version.catalog",
}
__getattr__ = lazy_attributes(__name__, _MODULES)
