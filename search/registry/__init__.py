"""Versions of a detector in MLflow's registry, and the gate that decides which one is the champion."""

from typing import TYPE_CHECKING

from bertoxic.core.lazy import lazy_attributes
from search.common.names import check_name

if TYPE_CHECKING:
    from search.registry.catalog import Version, versions
    from search.registry.ledger import history
    from search.registry.loading import load_detector, record_test_use
    from search.registry.promotion import Decision, promote, rollback
    from search.registry.registration import register
    from search.registry.steps import Step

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
    "Decision": "promotion",
    "Step": "steps",
    "Version": "catalog",
    "history": "ledger",
    "load_detector": "loading",
    "promote": "promotion",
    "record_test_use": "loading",
    "register": "registration",
    "rollback": "promotion",
    "versions": "catalog",
}
__getattr__ = lazy_attributes(__name__, _MODULES)
