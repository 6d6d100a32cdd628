"""The versions of a registered model, each with its Scorecard."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from pydantic import TypeAdapter

from bertoxic.core.errors import BertoxicError
from bertoxic.metrics.scorecard import Scorecard
from bertoxic.upgrades import upgraded
from search.registry.names import EVIDENCE_TAG, SCORECARD_TAG, TEST_USE_TAG
from search.registry.version.audit import Audit
from search.registry.version.catalog import aliases_of, all_versions, get_model, get_version, timestamp
from search.registry.version.edits import edit_notice, was_edited
from search.registry.version.evidence import load_evidence
from search.store.connection import connect_registry


@dataclass(frozen=True)
class Version:
    """A registered version with its figures. A figure is None where it was not measured."""

    version: int
    aliases: list[str]
    created: str
    run_id: str | None
    encoder: str | None
    scorecard: Scorecard | None
    """All its figures. The four that stand beside it are the same as there."""
    dev_f1: float | None
    holdout_f1: float | None
    false_alarms: float | None
    posts_per_second: float | None
    test_uses: list[str]
    card: str
    edited: bool
    """Its files have changed since it was registered, so it has no figures."""


def versions(name: str) -> list[Version]:
    """Every version of a registered model, oldest first.

    Args:
        name: The registry name.

    Example:
        [(each.version, each.scorecard.expected_f1) for each in registry.versions("bertoxic")]
    """
    client = connect_registry()
    aliases = aliases_of(get_model(client, name))
    return [_listed(client, version, aliases) for version in all_versions(client, name)]


def scorecard_of(client: MlflowClient, version: ModelVersion) -> Scorecard | None:
    """The stored one, or else that of its evidence. None if bertoxic did not register the version."""
    # A tag can be edited or deleted in MLflow's UI.
    with suppress(KeyError, ValueError, TypeError):
        stored = upgraded("scorecard", json.loads(version.tags[SCORECARD_TAG]), f"Version {version.version}")
        return TypeAdapter(Scorecard).validate_python(stored)
    with suppress(KeyError, ValueError):
        figures = {tag: float(version.tags[tag]) for tag in ("false_alarms", "posts_per_second")}
        if evidence := load_evidence(client, version):
            return evidence.scorecard(**figures)
    return None


def stored_audit(name: str, version: int) -> Audit | None:
    """None if it was not measured, no longer holds, or cannot be read."""
    with suppress(BertoxicError):
        client = connect_registry()
        found = get_version(client, name, version)
        if not was_edited(client, found) and (evidence := load_evidence(client, found)):
            return evidence.audit
    return None


def _listed(client: MlflowClient, version: ModelVersion, aliases: dict[str, int]) -> Version:
    edited, scorecard = was_edited(client, version), None
    tags = version.tags if EVIDENCE_TAG in version.tags else {}
    # An account may see a version, and not its evidence.
    with suppress(BertoxicError):
        scorecard = None if edited else scorecard_of(client, version)

    def figure(tag: str) -> float | None:
        return float(tags[tag]) if tag in tags and not edited else None

    return Version(
        version=int(version.version),
        aliases=sorted(alias for alias, number in aliases.items() if number == int(version.version)),
        created=timestamp(datetime.fromtimestamp(version.creation_timestamp / 1000, UTC)),
        run_id=version.run_id or None,
        encoder=tags.get("encoder"),
        scorecard=scorecard,
        dev_f1=figure("dev_span_f1"),
        holdout_f1=figure("holdout_span_f1"),
        false_alarms=figure("false_alarms"),
        posts_per_second=figure("posts_per_second"),
        test_uses=sorted(value for tag, value in version.tags.items() if tag.startswith(TEST_USE_TAG)),
        card=edit_notice(version) if edited else version.description or "",
        edited=edited,
    )
