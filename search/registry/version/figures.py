"""The figures of a version that are stored with its posts, and not in its tags."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

from bertoxic.core.errors import BertoxicError
from bertoxic.metrics.rates import Rate
from search.registry.version.audit import Audit
from search.registry.version.catalog import Version, all_versions, get_version
from search.registry.version.edits import was_edited
from search.registry.version.evidence import load_evidence
from search.store.connection import connect_registry


def stored_audit(name: str, version: int) -> Audit | None:
    """The neutral mentions and the respelt abuse, as measured at registration.

    None if they were not measured, no longer hold, or the registry has no such version or cannot give them.
    """
    with suppress(BertoxicError):
        client = connect_registry()
        found = get_version(client, name, version)
        if not was_edited(client, found) and (evidence := load_evidence(client, found)):
            return evidence.audit
    return None


def false_alarms_of(name: str, versions: Sequence[Version]) -> dict[int, Rate]:
    """By version, for those whose harmless posts can be read."""
    client, rates = connect_registry(), {}
    shares = {version.version: version.false_alarms for version in versions}
    for found in all_versions(client, name):
        share = shares.get(int(found.version))
        with suppress(BertoxicError):
            if share is not None and (evidence := load_evidence(client, found)):
                rates[int(found.version)] = evidence.rate(share)
    return rates


def served_figures(name: str, number: int) -> dict[str, Any]:
    """A version's figures as its card has them, by the names that a search's winner gives them."""
    client = connect_registry()
    found = get_version(client, name, number)
    evidence = load_evidence(client, found)
    assert evidence is not None
    return {
        "dev_f1": fmean(result.f1 for result in evidence.dev),
        "holdout_f1": [result.f1 for result in evidence.holdout],
        "folds_f1": [result.f1 for result in evidence.folds],
        "caught": evidence.caught,
        "toxic_f1": evidence.toxic_f1,
        "false_alarms": evidence.rate(float(found.tags["false_alarms"])).share,
        "posts_per_second": float(found.tags["posts_per_second"]),
    }
