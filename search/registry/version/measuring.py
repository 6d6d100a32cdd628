"""Measure a detector that is being registered: the evidence for later gates, and its Scorecard."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from bertoxic.core.spans import Post
from bertoxic.data.hashes import post_key, text_hash
from bertoxic.data.splits import Splits, selection_posts
from bertoxic.data.templates import groups_of
from bertoxic.metrics.kinds import indices_by_kind
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.scorecard import KindRecall, Scorecard
from bertoxic.metrics.span_scores import f1_per_post
from bertoxic.models.baselines.wordlist import word_list_baseline
from bertoxic.training.evaluation import sample_speed
from search.registry.version.audit import short_audit
from search.registry.version.evidence import Evidence, Result, posts_of
from search.registry.version.served import Staged

TIMED_POSTS = 200
# The Scorecard must fit into a tag.
MOST_KINDS = 30


def measure(staged: Staged, splits: Splits, run: str | None) -> tuple[Evidence, Scorecard]:
    detector, record = staged.detector, staged.record
    evidence = _evidence(staged, splits)
    evidence = replace(evidence, word_list_f1=_word_list_f1(evidence, splits))
    scorecard = evidence.scorecard(
        groups=groups_of(posts_of(evidence.judged)),
        run=run,
        false_alarms=fmean(f1 == 0 for f1 in evidence.harmless_f1),
        recall_by_kind=_recall_by_kind(staged, evidence, splits),
        posts_per_second=sample_speed(detector.predict, splits.dev, TIMED_POSTS),
        training_tokens=record.tokens + record.reused_tokens,
        training_seconds=record.seconds + record.reused_seconds,
    )
    # Of the training posts, the scores and spans are enough, and the texts are not stored.
    folds = [
        Result(Post(f"#{number}".ljust(len(post.text)), post.spans), f1)
        for number, (post, f1) in enumerate(evidence.folds)
    ]
    return replace(evidence, folds=folds), scorecard


def _word_list_f1(evidence: Evidence, splits: Splits) -> float | None:
    """None for a calibrated version, which has no training posts at hand."""
    if not splits.train and not splits.post_labels:
        return None
    posts, f1s = posts_of(evidence.judged), []
    training = [*splits.train, *(label.as_post() for label in splits.post_labels)]
    groups = dict(zip((post_key(post.text) for post in posts), groups_of(posts), strict=True))
    # Cross-validated posts are among the training posts, so the list is cross-validated too.
    folds = 3 if evidence.folds else 1
    fold_of = {key: text_hash(group) % folds for key, group in groups.items()}
    for fold in range(folds):
        own = [post for post in posts if fold_of[post_key(post.text)] == fold]
        others = [post for post in training if fold_of.get(post_key(post.text)) != fold]
        f1s += f1_per_post(word_list_baseline(others, [post.text for post in own]), own)
    return fmean(f1s)


def _recall_by_kind(staged: Staged, evidence: Evidence, splits: Splits) -> dict[str, KindRecall]:
    toxic = [result for result in evidence.judged if result.post.spans]
    if evidence.folds:
        caught = [result.f1 > 0 for result in toxic]
    else:
        caught = [bool(post.spans) for post in staged.form.predict([result.post.text for result in toxic])]
    commonest = list(indices_by_kind(posts_of(toxic), splits.kinds).items())[:MOST_KINDS]
    return {kind: KindRecall(fmean(caught[index] for index in own), len(own)) for kind, own in commonest}


def _evidence(staged: Staged, splits: Splits) -> Evidence:
    detector, record, predict = staged.detector, staged.record, staged.form.predict

    def results(posts: Sequence[Post]) -> list[Result]:
        return list(map(Result, posts, f1_per_post(predict([post.text for post in posts]), posts)))

    on_folds = zip(selection_posts(splits, detector.recipe.data), record.folds_f1_per_post, strict=False)
    folds = {post_key(post.text): Result(post, f1) for post, f1 in on_folds if not splits.holdout}
    toxic = [post.text for post in splits.holdout or splits.dev if post.spans]
    judging = splits.judging_keys()
    return Evidence(
        # The gate checks a model in torch, and one whose weights score otherwise, against its training.
        dev_f1=(record if staged.has_onnx and staged.scores_as_trained else detector.record).dev.f1,
        dev=results(splits.dev),
        holdout=results(splits.holdout),
        harmless_tuning=splits.harmless_tuning,
        harmless_report=splits.harmless_report,
        false_alarms_tuning=record.false_alarms_tuning,
        max_false_alarms=detector.recipe.decoder.max_false_alarms,
        harmless_name=detector.recipe.data.harmless_name(record.harmless_source),
        harmless_f1=[result.f1 for result in results(list(map(Post, splits.harmless_report)))],
        other_forms=splits.other_forms
        + [post.text for post in splits.train if post_key(post.text) in judging],
        split_by_template=record.split_by_template,
        kept_bounds=not record.slack,
        other_alarms_tuning=record.other_alarms_tuning,
        size=detector.size,
        precision=detector.precision,
        audit=short_audit(predict) if record.english else None,
        kinds={
            post.text: splits.kinds[post.text]
            for post in splits.dev + splits.holdout
            if post.text in splits.kinds
        },
        folds=list(folds.values()),
        caught=None if folds else Rate.of(predict(toxic)),
    )
