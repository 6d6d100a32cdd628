"""Versions of a detector in MLflow's registry, and the gate that decides which one is the champion."""

from typing import TYPE_CHECKING

from bertoxic.core.lazy import lazy_attributes

if TYPE_CHECKING:
    from search.registry.gate.ledger import history
    from search.registry.gate.promotion import Decision, promote, rollback
    from search.registry.gate.steps import Step
    from search.registry.serving.loading import load_detector
    from search.registry.version.listing import Scorecard, Version, versions
    from search.registry.version.registration import register

__all__ = [
    "Decision",
    "Scorecard",
    "Step",
    "Version",
    "history",
    "load_detector",
    "promote",
    "register",
    "rollback",
    "versions",
]

# Imported on first use, so that using a saved folder never loads MLflow.
_MODULES = {
    "Decision": "gate.promotion",
    "Scorecard": "version.listing",
    "Step": "gate.steps",
    "Version": "version.listing",
    "history": "gate.ledger",
    "load_detector": "serving.loading",
    "promote": "gate.promotion",
    "register": "version.registration",
    "rollback": "gate.promotion",
    "versions": "version.listing",
}
__getattr__ = lazy_attributes(__name__, _MODULES)
