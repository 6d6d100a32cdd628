"""Measure a detector for its model card, and write the card."""

import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

from bertoxic.core.metrics import f1_per_post, false_alarm_rate, score
from bertoxic.core.record import TrainingRecord
from bertoxic.core.spans import Post
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from search.common.statistics import interval
from search.registry.evidence import Evidence, Result
from search.registry.gate import REPRODUCTION_TOLERANCE

# The width of the column that holds a version's description.
MAX_CARD_LENGTH = 5000

LIMITS = """\
- It marks words like those marked in its training posts. It does not judge whether a post is acceptable.
- Quoted abuse and mentions of a group can be marked; abuse without a rude word is often missed.
- The scores hold for posts like those above. Check others with `bertoxic evaluate --input FILE`.
- A span's score ranks spans. It is not a calibrated probability."""


@dataclass(frozen=True)
class Card:
    evidence: Evidence
    text: str
    figures: dict[str, float]


def make_card(
    detector: Detector,
    folder: Path,
    splits: Splits,
    holdout_f1: Sequence[float] | None,
    false_alarms: float | None,
) -> Card:
    def results(posts: Sequence[Post], f1s: Sequence[float]) -> list[Result]:
        return [
            Result(post, float(f1), detector.trained_on(post.text))
            for post, f1 in zip(posts, f1s, strict=True)
        ]

    if false_alarms is None:
        false_alarms = false_alarm_rate(detector.predict(splits.harmless_report))
    detector.predict(splits.harmless_tuning[:8])  # So that the timed call finds the model warm.
    start = time.perf_counter()
    on_dev = detector.predict(post.text for post in splits.dev)
    speed = len(splits.dev) / (time.perf_counter() - start)
    if holdout_f1 is None:
        holdout_f1 = f1_per_post(detector.predict(post.text for post in splits.holdout), splits.holdout)
    record = _true_record(detector, folder, splits, on_dev)
    evidence = Evidence(
        dev_f1=detector.record.dev.f1,
        dev=results(splits.dev, f1_per_post(on_dev, splits.dev)),
        holdout=results(splits.holdout, holdout_f1),
        harmless_tuning=splits.harmless_tuning,
        harmless_report=splits.harmless_report,
        false_alarms_tuning=record.false_alarms_tuning,
        max_false_alarms=detector.recipe.decoder.max_false_alarms,
    )
    figures = {"dev_span_f1": record.dev.f1, "false_alarms": false_alarms, "posts_per_second": speed}
    if evidence.holdout:
        figures["holdout_span_f1"] = fmean(holdout_f1)
    return Card(evidence, _write(detector, record, evidence, figures), figures)


def _true_record(detector: Detector, folder: Path, splits: Splits, on_dev: Sequence[Post]) -> TrainingRecord:
    """The detector's record, with new scores if an edit of its files has made the recorded ones false."""
    record = detector.record

    def measured(model: Detector, on_dev: Sequence[Post]) -> TrainingRecord:
        dev, rate = score(on_dev, splits.dev), false_alarm_rate(model.predict(splits.harmless_tuning))
        # Rounding may flip one post.
        flipped = abs(rate - record.false_alarms_tuning) * len(splits.harmless_tuning)
        holds = abs(dev.f1 - record.dev.f1) <= REPRODUCTION_TOLERANCE and round(flipped) <= 1
        return record if holds else replace(record, dev=dev, false_alarms_tuning=rate)

    found = measured(detector, on_dev)
    if found is record or detector.precision == record.scored_in:
        return found
    as_scored = Detector.load(folder, precision=record.scored_in)
    return measured(as_scored, as_scored.predict(post.text for post in splits.dev))


def _write(detector: Detector, record: TrainingRecord, evidence: Evidence, figures: dict[str, float]) -> str:
    bound, caveats = evidence.max_false_alarms, ""
    if not record.english and not detector.recipe.data.harmless:
        caveats += "\n- Those harmless posts are English, and its training posts are not."
    if record is not detector.record:
        caveats += (
            "\n- It does not score as its training recorded, so all these figures were measured at "
            "registration. Its files may have been edited."
        )
    device = (
        torch.cuda.get_device_name()
        if torch.cuda.is_available()
        else f"{torch.get_num_threads()} CPU thread(s)"
    )
    hashes = ", ".join(f"{split} `{version}`" for split, version in record.data_versions.items())
    # The recipe holds users' text, which an indented block keeps from being read as Markdown.
    card = f"""\
### Scores
- {_expectation([result.f1 for result in evidence.holdout])}
- Dev: F1 {record.dev.f1:.3f}, precision {record.dev.precision:.3f}, recall {record.dev.recall:.3f} on \
{record.dev.posts:,} posts. These chose the model, so they flatter it.
- False alarms: {figures["false_alarms"]:.1%} of {len(evidence.harmless_report):,} harmless posts that \
steered nothing get a span ({record.false_alarms_tuning:.1%} of those it was tuned on; \
{"no bound" if bound is None else f"bound {bound:.1%}"}).{caveats}

### Speed
{figures["posts_per_second"]:,.0f} dev posts a second on {device}, measured once at registration. \
{detector.size:,} parameters besides embeddings.

### Data
Trained on {record.train_posts:,} posts: {record.tokens:,} tokens in {record.seconds:,.0f} s on \
{record.device}, with code {record.code_version}. Content hashes: {hashes}.

### Limits
{LIMITS}

### Recipe
Decoder: {detector.decoder}

{textwrap.indent(detector.recipe.to_yaml(), "    ")}"""
    return card[:MAX_CARD_LENGTH]


def _expectation(holdout_f1: Sequence[float]) -> str:
    if not holdout_f1:
        return "No posts were held out, so there is no unbiased figure. Expect less than the dev score."
    low, high = interval(holdout_f1)
    return (
        f"**Expect F1 {fmean(holdout_f1):.3f}** (95% interval {max(low, 0):.3f} to {min(high, 1):.3f}), from "
        f"{len(holdout_f1):,} holdout posts that neither trained nor chose it."
    )
