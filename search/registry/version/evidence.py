"""The posts that a version was judged on, with its score on each: what a later gate needs, on any host."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from pydantic import TypeAdapter

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.splits import posts_version
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.scorecard import Scorecard
from bertoxic.upgrades import stamped, upgraded
from search.registry.names import EVIDENCE_TAG
from search.registry.version.audit import Audit


class Result(NamedTuple):
    """How one model did on one post. On a harmless one, F1 is 0 for a false alarm, and otherwise 1."""

    post: Post
    f1: float


@dataclass(frozen=True)
class Evidence:
    dev_f1: float
    """The score that the registered model must reproduce."""
    dev: list[Result]
    holdout: list[Result]
    harmless_tuning: list[str]
    harmless_report: list[str]
    false_alarms_tuning: float
    max_false_alarms: float | None
    harmless_name: str = "harmless posts"
    harmless_f1: list[float] = field(default_factory=list)
    """On `harmless_report`. Empty where it was not recorded."""
    other_forms: list[str] = field(default_factory=list)
    """Its data's other spellings of all these posts, which another version may have trained on."""
    split_by_template: bool = False
    kept_bounds: bool = True
    other_alarms_tuning: dict[str, float] = field(default_factory=dict)
    size: int | None = None
    precision: str | None = None
    audit: Audit | None = None
    kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Those of the dev and holdout posts, by their text."""
    folds: list[Result] = field(default_factory=list)
    """Without a holdout: each training post's score by a model of this recipe that did not train on it."""
    caught: Rate | None = None
    """The toxic posts of the holdout, or else of dev, that get a span. The folds keep only F1s."""
    word_list_f1: float | None = None
    """That of a list of the words that its training posts mark often, on the posts in `judged`."""

    @property
    def harmless(self) -> list[Result]:
        return list(map(Result, map(Post, self.harmless_report), self.harmless_f1))

    @property
    def judged(self) -> list[Result]:
        """The posts behind its Scorecard."""
        return self.holdout or self.folds or self.dev

    @property
    def judged_on(self) -> Literal["holdout", "folds", "dev"]:
        return "holdout" if self.holdout else "folds" if self.folds else "dev"

    def scorecard(self, **figures: Any) -> Scorecard:
        """`figures` are those that the posts do not give."""
        return Scorecard.of(
            posts_of(self.judged),
            [result.f1 for result in self.judged],
            self.caught,
            judged_on=self.judged_on,
            dev_f1=fmean(result.f1 for result in self.dev),
            harmless_posts=len(self.harmless_report),
            harmless_name=self.harmless_name,
            max_false_alarms=self.max_false_alarms,
            word_list_f1=self.word_list_f1,
            **figures,
        )


def posts_of(results: Sequence[Result]) -> list[Post]:
    return [result.post for result in results]


def evidence_path(model_id: str) -> str:
    return f"evidence/{model_id}.json"


def store_evidence(client: MlflowClient, run_id: str, model_id: str, evidence: Evidence) -> str:
    """Keep it among the run's artifacts, as the posts may be private and the model is handed out."""
    path, content = evidence_path(model_id), TypeAdapter(Evidence).dump_python(evidence)
    client.log_text(run_id, json.dumps(stamped("evidence", content)), path)
    return f"{run_id}/{path}"


def load_evidence(client: MlflowClient, version: ModelVersion) -> Evidence | None:
    """None for a version that something other than bertoxic registered."""
    if EVIDENCE_TAG not in version.tags:
        return None
    run_id, _, path = version.tags[EVIDENCE_TAG].partition("/")
    label = f"version {version.version} of '{version.name}'"
    return TypeAdapter(Evidence).validate_python(_read(client, run_id, path, "evidence", label))


def store_cases(client: MlflowClient, run_id: str, cases: Sequence[Post]) -> str:
    """Beside the evidence. The path depends on the cases alone, and is empty for none."""
    if not cases:
        return ""
    path, content = f"cases/{posts_version(cases)}.json", TypeAdapter(list[Post]).dump_python(list(cases))
    client.log_text(run_id, json.dumps(stamped("cases", {"posts": content})), path)
    return path


def load_cases(client: MlflowClient, run_id: str, path: str) -> list[Post]:
    stored = _read(client, run_id, path, "cases", "the gate")["posts"] if path else []
    return TypeAdapter(list[Post]).validate_python(stored)


def _read(client: MlflowClient, run_id: str, path: str, kind: str, label: str) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        try:
            stored = json.loads(Path(client.download_artifacts(run_id, path, scratch)).read_bytes())
        except (MlflowException, OSError) as error:
            raise BertoxicError(
                f"The posts stored with {label} cannot be read: {error} "
                "Check that this host reaches MLflow's artifacts."
            ) from None
    return upgraded(kind, stored, label)
