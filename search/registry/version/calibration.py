"""Give a version a team's own threshold and phrases, and register the result as a new version."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from mlflow import MlflowClient
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.files.harmless_files import harmless_texts
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import is_stream
from bertoxic.data.harmless import halves
from bertoxic.data.hashes import post_key
from bertoxic.data.placing import Placer
from bertoxic.data.sources import read_cases
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from bertoxic.metrics.rates import Rate, allowed_marks, posts_to_show
from bertoxic.text.decoding import check_threshold
from bertoxic.training.evaluation import highest_floor, lowest_floor
from search.registry.gate.candidates import MIN_POSTS, Candidate, FairPosts
from search.registry.gate.comparison import F1, FALSE_ALARMS, RECALL
from search.registry.gate.decision import GateResult, compare
from search.registry.names import CHAMPION, DETECTOR_IN_MODEL
from search.registry.version.catalog import aliases_of, get_model, get_version, local_folder
from search.registry.version.edits import edit_notice, was_edited
from search.registry.version.evidence import Evidence, load_evidence, posts_of
from search.registry.version.registration import register
from search.registry.version.rules import read_phrases, with_decoder
from search.space.settings import Gate
from search.store.connection import connect_registry

_MARGIN_OPTIONS = {F1: "--f1-margin", FALSE_ALARMS: "--false-alarm-margin", RECALL: "--recall-margin"}


@dataclass(frozen=True)
class Request:
    """The options of `models calibrate`. What is unset stays as the version has it."""

    threshold: float | None
    min_recall: float | None
    labelled: str | None
    max_false_alarms: float | None
    harmless: str | None
    allow: str | None
    deny: str | None

    def __post_init__(self) -> None:
        ways = sum(each is not None for each in (self.threshold, self.min_recall, self.max_false_alarms))
        if ways > 1 or not (ways or self.allow or self.deny):
            raise BertoxicError(
                "Give --allow, --deny, or one of --threshold, --min-recall and --max-false-alarms. "
                "The phrases can go with any one of those three."
            )
        if self.threshold is not None:
            check_threshold(self.threshold)
        for rate, file, names, example in (
            (self.min_recall, self.labelled, "--min-recall and --input", "0.9 for 90%"),
            (self.max_false_alarms, self.harmless, "--max-false-alarms and --harmless", "0.02 for 2%"),
        ):
            if (rate is None) != (file is None):
                raise BertoxicError(f"{names} go together: the rate is fitted on the posts in that file.")
            if rate is not None and not 0 < rate < 1:
                raise BertoxicError(
                    f"The rate is a share over 0 and under 1, such as {example}, not {rate:g}."
                )


@dataclass(frozen=True)
class Calibration:
    version: int
    before: dict[str, Any]
    after: dict[str, Any]
    outlook: str
    """How the new version gets to be the champion, in words that lead up to the command."""
    promote_options: list[str]


@dataclass(frozen=True)
class _StoredSplits(Splits):
    """A version's posts without those that it trained on, of which only the hashes are at hand."""

    recorded: dict[str, str] = field(default_factory=dict)

    def versions(self) -> dict[str, str]:
        return self.recorded | {"harmless": super().versions()["harmless"]}


def calibrate(
    name: str, version: int, request: Request, layout: Layout, notify: Callable[[str], None]
) -> Calibration | None:
    """None if the version already has these rules. Nothing is registered then."""
    files = {"allow": request.allow, "deny": request.deny}
    phrases: dict[str, Any] = {
        kind: read_phrases(file, layout.encoding) for kind, file in files.items() if file
    }
    harmless = _once(harmless_texts(request.harmless, layout)) if request.harmless else []
    labelled = read_cases(request.labelled, layout) if request.labelled else []
    toxic = _once([post.text for post in labelled if post.spans])
    if request.max_false_alarms:
        _check_enough(harmless[::2], harmless[1::2], len(harmless), request)
    client = connect_registry()
    old, before = _load(client, name, version)
    evidence = before.evidence
    dev, holdout = posts_of(evidence.dev), posts_of(evidence.holdout)
    stored = list(evidence.harmless_tuning), list(evidence.harmless_report)
    splits = _StoredSplits(
        [],
        dev,
        holdout,
        *stored,
        other_forms=evidence.other_forms,
        kinds=evidence.kinds,
        recorded=old.record.data_versions,
    )

    decoder = replace(old.decoder, **phrases, exact_phrases=old.decoder.exact_phrases and not phrases)
    new, threshold, left_out = replace(old, decoder=decoder), request.threshold, 0
    if request.max_false_alarms:
        # As a file in data.harmless is halved, so that `evaluate` reports on the same half.
        fit, report = halves(harmless, Placer(old.record.split_by_exact_text))
        fit = _new_to(old, fit, [post.text for post in holdout])
        report = _new_to(old, report, [*stored[0], *(post.text for post in dev)])
        _check_enough(fit, report, len(harmless), request)
        splits = replace(splits, harmless_tuning=fit, harmless_report=report)
        left_out = len(harmless) - len(fit + report)
        threshold = _for_false_alarms(new, fit, request.max_false_alarms)
    elif request.min_recall:
        fit = _new_to(old, toxic, [post.text for post in holdout])
        threshold, left_out = _for_recall(new, fit, request.min_recall, len(toxic)), len(toxic) - len(fit)
    if new.decoder.at(threshold) == old.decoder:
        return None
    new = _with_bounds(with_decoder(new, new.decoder.at(threshold), splits), splits, request)
    if left_out:
        notify(f"Left out {left_out:,} posts that trained or judged the model.")
    if dropped := sorted(_bounds(old) - _bounds(new)):
        notify(f"The new version is no longer held to {' or '.join(dropped)}.")
    with TemporaryDirectory() as scratch:
        new.save(folder := Path(scratch, "detector"))
        number = register(folder, name, run_id=get_version(client, name, version).run_id, splits=splits)

    # Registration makes the form that serves it anew, and the gate will judge that.
    new, after = _load(client, name, number)
    champion = aliases_of(get_model(client, name)).get(CHAMPION)
    return Calibration(
        number,
        _figures(old, before, after.evidence),
        _figures(new, after, after.evidence),
        *_outlook(compare(after, before, Gate()) if champion == version else None),
    )


def posts_to_fit(bound: float) -> int:
    return max(MIN_POSTS, posts_to_show(bound))


def _once(texts: Sequence[str]) -> list[str]:
    return sorted({post_key(text): text for text in reversed(texts)}.values())


def _new_to(detector: Detector, texts: Sequence[str], others: Sequence[str]) -> list[str]:
    known = set(map(post_key, others))
    return [text for text in texts if post_key(text) not in known and not detector.trained_on(text)]


def _check_enough(fit: Sequence[str], report: Sequence[str], posts: int, request: Request) -> None:
    bound, file = request.max_false_alarms or 0, request.harmless
    if len(fit) < posts_to_fit(bound) or len(report) < MIN_POSTS:
        known = posts - len(fit) - len(report)
        raise BertoxicError(
            f"A rate of {bound * 100:g}% takes at least {2 * posts_to_fit(bound):,} different harmless "
            f"posts, as half of them fit the threshold and half report on it. {file} has {posts:,}"
            f"{f', of which {known:,} trained or judged this model' if known else ''}. "
            f"The half that fits has {len(fit):,}. "
            f"Give more posts{', or allow a higher rate' if posts - known >= 2 * MIN_POSTS else ''}."
        )


def _load(client: MlflowClient, name: str, version: int) -> tuple[Detector, Candidate]:
    found = get_version(client, name, version)
    if was_edited(client, found):
        raise BertoxicError(edit_notice(found))
    if not (evidence := load_evidence(client, found)):
        raise BertoxicError(
            f"Version {version} of '{name}' was not registered by bertoxic, so it has no posts to measure it "
            "on. Register its folder with `bertoxic models register`."
        )
    detector = Detector.load(local_folder(client, found) / DETECTOR_IN_MODEL)
    return detector, Candidate(version, evidence, detector.predict, detector.trained_on)


def _scores(detector: Detector, texts: Sequence[str]) -> NDArray[np.float32]:
    return np.array([post.score for post in detector.predict(texts)], np.float32)


def _for_false_alarms(detector: Detector, harmless: Sequence[str], bound: float) -> float:
    threshold = lowest_floor(_scores(detector, harmless), allowed_marks(bound, len(harmless)))
    if threshold >= 1:
        raise BertoxicError(
            f"No threshold keeps {bound * 100:g}%, as the model or a denied phrase is sure of some of these "
            "posts. Check with `bertoxic predict --input FILE` that they are harmless, or allow more."
        )
    return threshold


def _for_recall(detector: Detector, toxic: Sequence[str], recall: float, given: int) -> float:
    if len(toxic) < (needed := posts_to_fit(1 - recall)):
        raise BertoxicError(
            f"A recall of {recall * 100:g}% takes at least {needed:,} different toxic posts that the model "
            f"neither trained on nor held out. The file has {len(toxic):,} among its {given:,}. Give more."
        )
    if not (threshold := highest_floor(_scores(detector, toxic), allowed_marks(1 - recall, len(toxic)))):
        raise BertoxicError(
            f"No threshold catches {recall * 100:g}%, as the model sees nothing in too many of these posts. "
            "Ask for less, or list their insults in --deny."
        )
    return threshold


def _with_bounds(new: Detector, splits: Splits, request: Request) -> Detector:
    """Its recipe states only the bounds that were fitted now, or that it is seen to keep."""
    bound, source = request.max_false_alarms, new.record.harmless_source
    if request.harmless:
        source = (
            "a stream" if is_stream(request.harmless) else str(Path(request.harmless).expanduser().resolve())
        )
    elif new.record.false_alarms_tuning <= (new.recipe.decoder.max_false_alarms or 0):
        bound = new.recipe.decoder.max_false_alarms
    record = replace(
        new.record,
        folds=None,
        folds_f1_per_post=(),
        data_versions=splits.versions(),
        harmless_source=source,
        other_alarms_tuning={},
        slack=0,
    )
    keys = dict.fromkeys(_bounds(new)) | {"decoder.max_false_alarms": bound}
    return replace(new, recipe=new.recipe.replace(keys), record=record)


def _bounds(detector: Detector) -> set[str]:
    keys = detector.recipe.to_keys()
    return {key for key in keys if key.startswith(("decoder.max_", "decoder.min_")) and keys[key] is not None}


def _figures(detector: Detector, candidate: Candidate, fresh: Evidence) -> dict[str, Any]:
    """Both versions' false alarms are counted on the harmless posts in `fresh`, the new one's evidence."""
    evidence, decoder = candidate.evidence, detector.decoder
    results, name = (evidence.holdout, "holdout") if evidence.holdout else (evidence.dev, "dev")
    toxic = [result.post.text for result in results if result.post.spans]
    on_harmless = candidate.f1(FairPosts(candidate).unseen(list(map(Post, fresh.harmless_report))))
    return {
        "threshold": decoder.post_threshold,
        "allowed": len(decoder.allow),
        "denied": len(decoder.deny),
        "f1": fmean(result.f1 for result in results),
        "f1_posts": f"{len(results):,} {name} posts",
        "false_alarms": Rate(on_harmless.count(0), len(on_harmless), fresh.harmless_name),
        "post_recall": Rate.of(detector.predict(toxic), f"{name} posts that are toxic") if toxic else None,
        "respelt_caught": evidence.audit.respelt if evidence.audit else None,
        "mentions_marked": evidence.audit.mentions if evidence.audit else None,
    }


def _outlook(verdict: GateResult | None) -> tuple[str, list[str]]:
    """From the gate's verdict against the version that it came from, if that is the champion."""
    if verdict is None:
        return "No alias has moved. To put it to the gate:", []
    if verdict.passed:
        return "It is better than the champion by the gate's rules. To make it the champion:", []
    if not verdict.figures.get("better_in"):
        outlook = (
            "The gate sees no gain in F1 or false alarms. Give `promote` --cases FILE, with posts that this "
            "version gets right and the champion does not. Or, if the changes above are worth it to you:"
        )
        return outlook, ["--force", "Our own rules"]
    options, worse = [], []
    comparisons = verdict.figures["comparisons"] + verdict.figures["recall"]
    for measure, option in _MARGIN_OPTIONS.items():
        compared = [each for each in comparisons if each["measure"] == measure]
        if any(each["largest_loss"] > each["margin"] for each in compared):
            # With room for a post that another process rounds the other way.
            margin = max(each["largest_loss"] + 1 / each["posts"] for each in compared)
            worse.append(measure)
            options += [option, f"{min(1, math.ceil(1000 * margin) / 1000):g}"]
    return (
        f"It beats the champion in {' and '.join(verdict.figures['better_in'])}, but may lose more in "
        f"{' and '.join(worse)} than the gate's usual margin. To accept that price, and make it the champion:"
    ), options
