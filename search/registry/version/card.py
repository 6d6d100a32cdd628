"""Measure a detector for its model card, and write the card."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch

from bertoxic.core.spans import Post
from bertoxic.data.hashes import post_key
from bertoxic.data.splits import Splits, selection_posts
from bertoxic.detector import ONNX_FOLDER
from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import f1_per_post
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.data_settings import is_built_in
from bertoxic.runtime.graphs import thread_count
from bertoxic.runtime.model import read_layout
from bertoxic.training.evaluation import sample_speed
from search.analysis.figures import expected_f1
from search.registry.gate.steps import as_markdown
from search.registry.version.audit import Audit, short_audit
from search.registry.version.evidence import Evidence, Result
from search.registry.version.headline import with_headline
from search.registry.version.served import Staged

TIMED_POSTS = 200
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


def make_card(staged: Staged, splits: Splits) -> Card:
    detector, record = staged.detector, staged.record

    def results(posts: Sequence[Post]) -> list[Result]:
        return list(
            map(Result, posts, f1_per_post(staged.form.predict([post.text for post in posts]), posts))
        )

    harmless = [result.f1 for result in results(list(map(Post, splits.harmless_report)))]
    speed = sample_speed(detector.predict, splits.dev, TIMED_POSTS)
    judging = splits.judging_keys()
    on_folds = zip(selection_posts(splits, detector.recipe.data), record.folds_f1_per_post, strict=False)
    distinct = {post_key(post.text): Result(post, f1) for post, f1 in on_folds if not splits.holdout}
    if distinct:
        f1s = [f1 for post, f1 in distinct.values() if post.spans]
        caught = Rate(sum(f1 > 0 for f1 in f1s), len(f1s), "toxic cross-validated posts")
    else:
        toxic = [post.text for post in splits.holdout or splits.dev if post.spans]
        caught = Rate.of(staged.form.predict(toxic), f"toxic {'held-out' if splits.holdout else 'dev'} posts")
    evidence = Evidence(
        # The gate checks a model in torch, and one whose weights score otherwise, against its training.
        dev_f1=(record if staged.has_onnx and staged.scores_as_trained else detector.record).dev.f1,
        dev=results(splits.dev),
        holdout=results(splits.holdout),
        harmless_tuning=splits.harmless_tuning,
        harmless_report=splits.harmless_report,
        false_alarms_tuning=record.false_alarms_tuning,
        max_false_alarms=detector.recipe.decoder.max_false_alarms,
        harmless_name=detector.recipe.data.harmless_name(record.harmless_source),
        harmless_f1=harmless,
        other_forms=splits.other_forms
        + [post.text for post in splits.train if post_key(post.text) in judging],
        split_by_template=record.split_by_template,
        kept_bounds=not record.slack,
        other_alarms_tuning=record.other_alarms_tuning,
        size=detector.size,
        precision=detector.precision,
        audit=short_audit(staged.form.predict) if record.english else None,
        # Their scores and spans are enough.
        folds=[
            Result(Post(f"#{number}".ljust(len(post.text)), post.spans), f1)
            for number, (post, f1) in enumerate(distinct.values())
        ],
        caught=caught if caught.posts else None,
    )
    figures = {"dev_span_f1": record.dev.f1, "false_alarms": 1 - fmean(harmless), "posts_per_second": speed}
    if evidence.holdout:
        figures["holdout_span_f1"] = fmean(result.f1 for result in evidence.holdout)
    unseen = [result.f1 for result in evidence.holdout or evidence.folds]
    expected = expected_f1(splits, detector.recipe.data, unseen) if unseen else None
    return Card(evidence, _write(staged, evidence, figures, expected), figures)


def _speed(staged: Staged, speed: float) -> str:
    detector, why = staged.detector, ""
    if staged.has_onnx:
        device, why = (
            f"{thread_count()} CPU thread(s)",
            f" {read_layout(staged.folder / ONNX_FOLDER)['form']}",
        )
    elif Device.choose().is_gpu:
        device = torch.cuda.get_device_name()
    else:
        device = f"{torch.get_num_threads()} CPU thread(s)"
    return (
        f"{speed:,.0f} dev posts a second on {device}, in {detector.precision}, measured once at "
        f"registration. {detector.size:,} parameters besides embeddings.{why}"
    )


def _write(staged: Staged, evidence: Evidence, figures: dict[str, float], expected: Estimate | None) -> str:
    detector, record = staged.detector, staged.record
    scores = [
        _expectation(evidence, expected),
        _caught(evidence),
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
    if not staged.scores_as_trained:
        scores.append(
            "It does not score as its training recorded, so all these figures were measured at "
            "registration. Its files may have been edited."
        )
    hashes = ", ".join(f"{split} `{version}`" for split, version in record.data_versions.items())
    sections = {
        "Scores": _bullets(scores),
        "Audit": _audit(evidence.audit) if record.english else "",
        "Speed": _speed(staged, figures["posts_per_second"]),
        "Data": f"Trained on {record.train_posts:,} posts: {record.tokens:,} tokens in "
        f"{record.seconds:,.0f} s on {record.device}, with code {record.code_version}. "
        f"Content hashes: {hashes}.",
        "Limits": LIMITS,
        # The recipe holds users' text, which an indented block keeps from being read as Markdown.
        "Recipe": f"Decoder: {detector.decoder}\n\n{textwrap.indent(detector.recipe.to_yaml(), '    ')}",
    }
    return with_headline(
        f"under {record.dev.f1:.3f}" if expected is None else f"{expected.mean:.3f}",
        "\n\n".join(f"### {title}\n{text}" for title, text in sections.items() if text),
    )


def _caught(evidence: Evidence) -> str:
    if not evidence.caught:
        return "None of the posts that judged it is toxic."
    return f"It catches {evidence.caught}, with F1 {evidence.toxic_f1:.3f} on them."


def _expectation(evidence: Evidence, f1: Estimate | None) -> str:
    if not f1:
        return "No posts were held out, so there is no unbiased figure. Expect less than the dev score."
    if not evidence.holdout:
        return f"Cross-validated: **F1 {f1.mean:.3f}** ({f1.in_words()}) on {f1.posts:,} posts that chose it."
    posts = f"{f1.posts:,} posts that neither trained nor chose it"
    return f"Holdout: **F1 {f1.mean:.3f}** ({f1.in_words()}) on {posts}."


def _marking_nothing(evidence: Evidence) -> str:
    results, name = next(
        each
        for each in [(evidence.holdout, "holdout"), (evidence.folds, "training"), (evidence.dev, "dev")]
        if each[0]
    )
    f1 = fmean(not result.post.spans for result in results)
    return f"Marking nothing would score F1 {f1:.3f} on the {name} posts."


def _false_alarms(evidence: Evidence, rate: Rate) -> str:
    bound, line = evidence.max_false_alarms, f"False alarms: {as_markdown(str(rate))}, which steered nothing."
    if bound is not None:
        side = "over" if rate.share > bound else "within"
        line += f" That is {side} its bound of {bound:.1%}, which was fitted on other posts."
    if not evidence.kept_bounds or (bound is not None and evidence.false_alarms_tuning > bound):
        line += " On the text that it was tuned on, it broke a bound."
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
