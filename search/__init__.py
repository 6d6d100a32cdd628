"""Search many detectors, and keep the best in the registry. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from bertoxic.core.lazy import lazy_attributes
from search.common.environment import set_defaults

if TYPE_CHECKING:
    from search.analysis.frame import load_trials
    from search.api import load_study, resume_search, run_search
    from search.own_tuner import trainable
    from search.registry import load_detector
    from search.report.results import SearchResult

set_defaults()

__all__ = [
    "SearchResult",
    "load_detector",
    "load_study",
    "load_trials",
    "resume_search",
    "run_search",
    "trainable",
]

# Imported on first use, so that using a detector loads neither Ray nor Optuna.
_MODULES = {
    "SearchResult": "report.results",
    "load_detector": "registry",
    "load_study": "api",
    "load_trials": "analysis.frame",
    "resume_search": "api",
    "run_search": "api",
    "trainable": "own_tuner",
}
__getattr__ = lazy_attributes(__name__, _MODULES)
