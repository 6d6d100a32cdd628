"""The posts that a version was judged on, with its score on each: what a later gate needs, on any host."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, Span
from bertoxic.metrics.rates import Rate
from bertoxic.recipe.config import FORMAT_KEY, check_format
from bertoxic.recipe.data_settings import DataSettings
from search.registry.names import EVIDENCE_TAG
from search.registry.version.audit import Audit

EVIDENCE_FORMAT = 2


@dataclass(frozen=True)
class Result:
    """How one model did on one post. On a harmless one, F1 is 0 for a false alarm, and otherwise 1."""

    post: Post
    f1: float
    trained_on: bool


@dataclass(frozen=True)
class Evidence:
    dev_f1: float
    """The score that training recorded, which the registered model must reproduce."""
    dev: Sequence[Result]
    holdout: Sequence[Result]
    harmless_tuning: Sequence[str]
    harmless_report: Sequence[str]
    false_alarms_tuning: float
    max_false_alarms: float | None
    # Format 1 ends here.
    harmless_name: str = "harmless posts"
    harmless: Sequence[Result] = ()
    """On `harmless_report`. Empty if registration was given only their share of false alarms."""
    shortfall: float | None = None
    other_alarms_tuning: dict[str, float] = field(default_factory=dict)
    size: int | None = None
    precision: str | None = None
    audit: Audit | None = None

    @property
    def broke_a_bound(self) -> bool:
        over = self.max_false_alarms is not None and self.false_alarms_tuning > self.max_false_alarms
        return over or bool(self.shortfall)

    def rate(self, false_alarms: float) -> Rate:
        """The version's share of false alarms, with the posts that it was counted on."""
        return Rate.of_share(false_alarms, len(self.harmless_report), self.harmless_name)


def store_evidence(client: MlflowClient, run_id: str, model_id: str, evidence: Evidence) -> str:
    """Keep it among the run's artifacts, as the posts may be private and the model is handed out."""
    content = vars(evidence) | {
        "dev": _rows(evidence.dev),
        "holdout": _rows(evidence.holdout),
        "harmless": [(result.f1, result.trained_on) for result in evidence.harmless],
        "audit": evidence.audit and asdict(evidence.audit),
    }
    path = f"evidence/{model_id}.json"
    client.log_text(run_id, json.dumps({FORMAT_KEY: EVIDENCE_FORMAT, **content}), path)
    return f"{run_id}/{path}"


def load_evidence(client: MlflowClient, version: ModelVersion) -> Evidence | None:
    """None for a version that something other than bertoxic registered."""
    if EVIDENCE_TAG not in version.tags:
        return None
    run_id, _, path = version.tags[EVIDENCE_TAG].partition("/")
    label = f"version {version.version} of '{version.name}'"
    with TemporaryDirectory() as scratch:
        try:
            stored = json.loads(Path(client.download_artifacts(run_id, path, scratch)).read_bytes())
        except (MlflowException, OSError) as error:
            raise BertoxicError(
                f"The posts stored with {label} cannot be read: {error} "
                "Check that this host reaches MLflow's artifacts."
            ) from None
    content = check_format(stored, EVIDENCE_FORMAT, label)
    if "harmless_name" not in content:
        # Format 1 names them only in the recipe, which the logged model has as its parameters.
        with suppress(MlflowException):
            source = client.get_logged_model(Path(path).stem).params.get("data.harmless")
            content["harmless_name"] = DataSettings().harmless_name(None if source == "None" else source)
    harmless = zip(content["harmless_report"], content.pop("harmless", ()), strict=False)
    audit = content.pop("audit", None)
    return Evidence(
        dev=_results(content.pop("dev")),
        holdout=_results(content.pop("holdout")),
        harmless=[Result(Post(text), *result) for text, result in harmless],
        audit=audit and Audit.from_dict(audit),
        **content,
    )


def _rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    return [
        {
            "text": result.post.text,
            "spans": [(span.start, span.end) for span in result.post.spans],
            "f1": result.f1,
            "trained_on": result.trained_on,
        }
        for result in results
    ]


def _results(rows: list[dict[str, Any]]) -> list[Result]:
    return [
        Result(Post(row["text"], tuple(Span(*span) for span in row["spans"])), row["f1"], row["trained_on"])
        for row in rows
    ]
