"""Measure a detector for its model card, and write the card."""

import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

from bertoxic.core.spans import Post
from bertoxic.data.splits import Splits
from bertoxic.detector import ONNX_FOLDER, Detector
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.record import TrainingRecord
from bertoxic.metrics.span_scores import f1_per_post, false_alarm_rate, score
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.data_settings import is_built_in
from bertoxic.runtime.graphs import thread_count
from bertoxic.runtime.model import read_layout
from search.common.statistics import interval
from search.registry.gate.candidates import MIN_POSTS
from search.registry.gate.decision import REPRODUCTION_TOLERANCE
from search.registry.gate.steps import as_markdown
from search.registry.version.audit import Audit, short_audit
from search.registry.version.evidence import Evidence, Result
from search.registry.version.headline import with_headline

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

    harmless: list[Result] = []
    if false_alarms is None:
        predicted, gold = detector.predict(splits.harmless_report), list(map(Post, splits.harmless_report))
        false_alarms, harmless = false_alarm_rate(predicted), results(gold, f1_per_post(predicted, gold))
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
        harmless_name=detector.recipe.data.harmless_name(record.harmless_source),
        harmless=harmless,
        shortfall=record.shortfall,
        other_alarms_tuning=record.other_alarms_tuning,
        size=detector.size,
        precision=detector.precision,
        audit=short_audit(detector.predict) if record.english else None,
    )
    figures = {"dev_span_f1": record.dev.f1, "false_alarms": false_alarms, "posts_per_second": speed}
    if evidence.holdout:
        figures["holdout_span_f1"] = fmean(holdout_f1)
    return Card(evidence, _write(detector, record, evidence, figures, folder), figures)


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


def _device(folder: Path) -> str:
    if (folder / ONNX_FOLDER).is_dir():
        return f"{thread_count()} CPU thread(s) with ONNX Runtime"
    return (
        torch.cuda.get_device_name() if Device.choose().is_gpu else f"{torch.get_num_threads()} CPU thread(s)"
    )


def _form(folder: Path) -> str:
    """Why it is served in int8, or why not."""
    return f" {read_layout(folder / ONNX_FOLDER)['form']}" if (folder / ONNX_FOLDER).is_dir() else ""


def _write(
    detector: Detector, record: TrainingRecord, evidence: Evidence, figures: dict[str, float], folder: Path
) -> str:
    scores = [
        _holdout(evidence.holdout),
        f"Dev: F1 {record.dev.f1:.3f}, precision {record.dev.precision:.3f}, recall {record.dev.recall:.3f} "
        f"on {record.dev.posts:,} posts. "
        + (
            f"Folds of the training posts chose it, with a cross-validated F1 of {record.folds.f1:.3f}."
            if record.folds
            else "These chose the model, so they flatter it."
        ),
        _marking_nothing(evidence),
        _false_alarms(evidence, evidence.rate(figures["false_alarms"])),
    ]
    if not record.english and is_built_in(detector.recipe.data.harmless_source(record.harmless_source)):
        scores.append("Those harmless posts are English, and its training posts are not.")
    if record is not detector.record:
        scores.append(
            "It does not score as its training recorded, so all these figures were measured at "
            "registration. Its files may have been edited."
        )
    hashes = ", ".join(f"{split} `{version}`" for split, version in record.data_versions.items())
    sections = {
        "Scores": _bullets(scores),
        "Audit": _audit(evidence.audit) if record.english else "",
        "Speed": f"{figures['posts_per_second']:,.0f} dev posts a second on {_device(folder)}, in "
        f"{detector.precision}, measured once at registration. "
        f"{detector.size:,} parameters besides embeddings.{_form(folder)}",
        "Data": f"Trained on {record.train_posts:,} posts: {record.tokens:,} tokens in "
        f"{record.seconds:,.0f} s on {record.device}, with code {record.code_version}. "
        f"Content hashes: {hashes}.",
        "Limits": LIMITS,
        # The recipe holds users' text, which an indented block keeps from being read as Markdown.
        "Recipe": f"Decoder: {detector.decoder}\n\n{textwrap.indent(detector.recipe.to_yaml(), '    ')}",
    }
    expected = figures.get("holdout_span_f1")
    return with_headline(
        f"under {record.dev.f1:.3f}" if expected is None else f"{expected:.3f}",
        "\n\n".join(f"### {title}\n{text}" for title, text in sections.items() if text),
    )


def _holdout(results: Sequence[Result]) -> str:
    if not results:
        return "No posts were held out, so there is no unbiased figure. Expect less than the dev score."
    f1s = [result.f1 for result in results]
    low, high = interval(f1s)
    low, high = round(max(low, 0), 3), round(min(high, 1), 3)
    spread = (
        "too few posts for an interval"
        if len(f1s) < MIN_POSTS or low == high
        else f"95% interval {low:.3f} to {high:.3f}"
    )
    posts = f"{len(f1s):,} posts that neither trained nor chose it"
    return f"Holdout: **F1 {fmean(f1s):.3f}** ({spread}) on {posts}."


def _marking_nothing(evidence: Evidence) -> str:
    results, name = (evidence.holdout, "holdout") if evidence.holdout else (evidence.dev, "dev")
    f1 = fmean(not result.post.offsets() for result in results)
    return f"Marking nothing would score F1 {f1:.3f} on the {name} posts."


def _false_alarms(evidence: Evidence, rate: Rate) -> str:
    bound, line = evidence.max_false_alarms, f"False alarms: {as_markdown(str(rate))}, which steered nothing."
    if bound is not None:
        side = "over" if rate.share > bound else "within"
        line += f" That is {side} its bound of {bound:.1%}, which was fitted on other posts."
    if evidence.broke_a_bound:
        line += " On the harmless text that it was tuned on, it broke a bound."
    return line


def _audit(audit: Audit | None) -> str:
    if audit is None:
        return "HateCheck was not at hand at registration. Run `bertoxic audit` on this version."
    groups = ", ".join(f"{as_markdown(group)} {rate.share:.0%}" for group, rate in audit.groups.items())
    return _bullets(
        [
            f"It marks {audit.mentions}. By group: {groups}.",
            f"It catches {audit.respelt}.",
            "These sentences steered nothing. `bertoxic audit` adds the other kinds of abuse.",
        ]
    )


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
