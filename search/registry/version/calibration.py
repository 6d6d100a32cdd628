"""Refit a version's threshold on the user's harmless posts, and register the result as a new version."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
from mlflow import MlflowClient

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.files.harmless_files import harmless_texts
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import is_stream
from bertoxic.data.hashes import text_hash
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from bertoxic.metrics.rates import Rate, allowed_marks, posts_to_show
from bertoxic.metrics.span_scores import f1_per_post, score
from bertoxic.training.evaluation import FLOORS, lowest_floor
from search.registry.gate.candidates import MIN_POSTS, Candidate
from search.registry.gate.comparison import F1, FALSE_ALARMS
from search.registry.gate.decision import GateResult, compare
from search.registry.names import CHAMPION, DETECTOR_IN_MODEL
from search.registry.version.catalog import aliases_of, get_model, get_version, local_folder
from search.registry.version.edits import edit_notice, was_edited
from search.registry.version.evidence import Evidence, Result, load_evidence
from search.registry.version.registration import register
from search.space.settings import Gate
from search.store.connection import connect_registry


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    false_alarms: Rate
    f1: float
    f1_posts: str

    @classmethod
    def of(cls, detector: Detector, evidence: Evidence, false_alarms: Rate) -> Self:
        results, name = (evidence.holdout, "holdout") if evidence.holdout else (evidence.dev, "dev")
        f1 = fmean(result.f1 for result in results)
        return cls(detector.decoder.post_threshold, false_alarms, f1, f"{len(results):,} {name} posts")


@dataclass(frozen=True)
class Calibration:
    version: int
    before: OperatingPoint
    after: OperatingPoint
    outlook: str
    """How the new version gets to be the champion, in words that lead up to the command."""
    promote_options: list[str]
    notices: list[str]


@dataclass(frozen=True)
class _StoredSplits(Splits):
    """A version's posts without those that it trained on, of which only the hashes are at hand."""

    recorded: dict[str, str] = field(default_factory=dict)

    def versions(self) -> dict[str, str]:
        return self.recorded | {"harmless": super().versions()["harmless"]}


def calibrate(name: str, version: int, harmless: str, bound: float, layout: Layout) -> Calibration:
    if not 0 < bound < 1:
        raise BertoxicError(f"The rate is a share over 0 and under 1, such as 0.02 for 2%, not {bound:g}.")
    # Halved as a file in data.harmless is, so that `evaluate` reports on the same half.
    texts = sorted(set(harmless_texts(harmless, layout)), key=text_hash)
    _check_enough(texts[::2], texts[1::2], len(texts), harmless, bound)
    client = connect_registry()
    found, evidence = get_version(client, name, version), _evidence(client, name, version)
    old = Detector.load(local_folder(client, found) / DETECTOR_IN_MODEL)
    steered = {*evidence.harmless_tuning, *(result.post.text for result in evidence.dev)}
    fit = [text for text in texts[::2] if not old.trained_on(text)]
    report = [text for text in texts[1::2] if not old.trained_on(text) and text not in steered]
    _check_enough(fit, report, len(texts), harmless, bound)

    dev, holdout = ([result.post for result in results] for results in (evidence.dev, evidence.holdout))
    splits = _StoredSplits([], dev, holdout, fit, report, recorded=old.record.data_versions)
    source = "a stream" if is_stream(harmless) else str(Path(harmless).expanduser().resolve())
    new = _refitted(old, splits, bound, source)
    with TemporaryDirectory() as scratch:
        new.save(Path(scratch, "detector"))
        number = register(Path(scratch, "detector"), name, run_id=found.run_id or None, splits=splits)

    # Registration makes the form that serves it anew, and the gate will judge that.
    new = Detector.load(local_folder(client, get_version(client, name, number)) / DETECTOR_IN_MODEL)
    fresh = _evidence(client, name, number)
    before, after = _candidate(version, evidence, old), _candidate(number, fresh, new)
    champion = aliases_of(get_model(client, name)).get(CHAMPION)
    return Calibration(
        number,
        OperatingPoint.of(old, evidence, _rate_on(fresh, before)),
        OperatingPoint.of(new, fresh, _rate_on(fresh, after)),
        *_outlook(compare(after, before, Gate()) if champion == version else None),
        _notices(old, new, len(texts) - len(fit) - len(report)),
    )


def posts_to_fit(bound: float) -> int:
    return max(MIN_POSTS, posts_to_show(bound))


def _check_enough(fit: Sequence[str], report: Sequence[str], posts: int, file: str, bound: float) -> None:
    if len(fit) < posts_to_fit(bound) or len(report) < MIN_POSTS:
        known = posts - len(fit) - len(report)
        raise BertoxicError(
            f"A rate of {bound * 100:g}% takes at least {2 * posts_to_fit(bound):,} different harmless "
            f"posts, as half of them fit the threshold and half report on it. {file} has {posts:,}"
            f"{f', of which {known:,} trained or tuned this model' if known else ''}. "
            f"Give more posts{', or allow a higher rate' if posts - known >= 2 * MIN_POSTS else ''}."
        )


def _evidence(client: MlflowClient, name: str, version: int) -> Evidence:
    found = get_version(client, name, version)
    if was_edited(client, found):
        raise BertoxicError(edit_notice(found))
    if evidence := load_evidence(client, found):
        return evidence
    raise BertoxicError(
        f"Version {version} of '{name}' was not registered by bertoxic, so it has no posts to measure it on. "
        "Register its folder with `bertoxic models register`."
    )


def _refitted(old: Detector, splits: Splits, bound: float, source: str) -> Detector:
    """With the lowest threshold that keeps the bound. It falls only if that raises dev F1."""
    present, dev_texts = old.decoder.post_threshold, [post.text for post in splits.dev]
    scores = [post.score or 0 for post in old.predict(splits.harmless_tuning)]
    threshold = max(lowest_floor(np.array(scores), allowed_marks(bound, len(scores))), min(present, *FLOORS))
    if threshold >= 1:
        raise BertoxicError(
            f"No threshold keeps {bound * 100:g}%, as the model is sure that some of these posts are toxic. "
            "See with `bertoxic predict --input FILE` whether they are harmless, or allow a higher rate."
        )
    on_dev = old.predict(dev_texts, threshold)
    if (
        threshold < present
        and score(on_dev, splits.dev).f1 <= score(kept := old.predict(dev_texts), splits.dev).f1
    ):
        threshold, on_dev = present, kept
    record = replace(
        old.record,
        dev=score(on_dev, splits.dev),
        folds=None,
        folds_f1_per_post=(),
        dev_f1_per_post=tuple(f1_per_post(on_dev, splits.dev)),
        false_alarms_tuning=sum(each >= threshold for each in scores) / len(scores),
        data_versions=splits.versions(),
        scored_in=old.precision,
        harmless_source=source,
        other_alarms_tuning={},
        shortfall=0,
    )
    recipe = old.recipe.replace(dict.fromkeys(_other_bounds(old)) | {"decoder.max_false_alarms": bound})
    return replace(old, recipe=recipe, decoder=old.decoder.at(threshold), record=record)


def _other_bounds(detector: Detector) -> list[str]:
    """They were fitted on text that a version does not store."""
    bounds = {key for key, value in detector.recipe.to_keys().items() if value is not None}
    return sorted(key for key in bounds - {"decoder.max_false_alarms"} if key.startswith("decoder.max_"))


def _notices(old: Detector, new: Detector, left_out: int) -> list[str]:
    notices = [f"Left out {left_out:,} posts that trained or tuned the model."] if left_out else []
    lowered = new.decoder.post_threshold < old.decoder.post_threshold
    if (others := _other_bounds(old)) and (lowered or old.record.shortfall):
        notices.append(
            f"The new version is not held to {' or '.join(others)}, and may not keep them. "
            "Check it with `bertoxic audit`."
        )
    return notices


def _candidate(version: int, evidence: Evidence, detector: Detector) -> Candidate:
    def run(posts: Sequence[Post]) -> list[Result]:
        f1s = f1_per_post(detector.predict([post.text for post in posts]), posts)
        return [Result(post, f1, detector.trained_on(post.text)) for post, f1 in zip(posts, f1s, strict=True)]

    return Candidate(version, evidence, run)


def _rate_on(evidence: Evidence, candidate: Candidate) -> Rate:
    f1s = candidate.unseen(list(map(Post, evidence.harmless_report)), dev_is_fair=False).values()
    return Rate(sum(not f1 for f1 in f1s), len(f1s), evidence.harmless_name)


def _outlook(verdict: GateResult | None) -> tuple[str, list[str]]:
    """From the gate's verdict against the version that it came from, if that is the champion."""
    if verdict is None:
        return "No alias has moved. To put it to the gate:", []
    if verdict.passed:
        return "It is better than the champion by the gate's rules. To make it the champion:", []
    if not verdict.figures.get("better_in"):
        outlook = "The gate cannot show it to be better than the champion. To make it the champion anyway:"
        return outlook, ["--force", "Calibrated on our own posts"]
    options = []
    for measure, option in ((F1, "--f1-margin"), (FALSE_ALARMS, "--false-alarm-margin")):
        compared = [each for each in verdict.figures["comparisons"] if each["measure"] == measure]
        if any(each["largest_loss"] > each["margin"] for each in compared):
            # With room for a post that another process rounds the other way.
            margin = max(each["largest_loss"] + 1 / each["posts"] for each in compared)
            options += [option, f"{min(1, math.ceil(1000 * margin) / 1000):g}"]
    return (
        f"It beats the champion in {' and '.join(verdict.figures['better_in'])}, but may lose more elsewhere "
        "than the gate's usual margin. To accept that price, and make it the champion:"
    ), options
