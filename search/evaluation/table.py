"""Scores of all a search's kept models on its dev and test sets, once the search has chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO

import numpy as np

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.hashes import is_among
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import posts_version
from bertoxic.detector import HASHES_FILE, MANIFEST_FILE, Detector
from bertoxic.metrics.span_scores import Scores, f1_per_post, false_alarm_rate, score
from search.evaluation.sets import Notify, has_test_set, unseen
from search.registry.serving.loading import record_test_use
from search.store.json_files import read_stored, write_stored
from search.store.runs import Run
from search.store.search import Search

HOLDOUT = "holdout"
STEPS = {
    (False, False): "neither",
    (True, False): "gap filling",
    (False, True): "whole words",
    (True, True): "both",
}


@dataclass(frozen=True)
class SplitScores:
    scores: Scores
    f1_per_post: list[float]
    steps: dict[str, list[float]]
    """Under the paper's decoder: F1 per post with each combination of its post-processing steps."""


@dataclass(frozen=True)
class ModelScores:
    run: str
    dev: SplitScores
    test: SplitScores | None
    false_alarms: float
    """On the harmless posts that did not tune it."""
    test_version: str


def source_of_test_set(search: Search) -> str | None:
    """`data.test` or SemEval's, or else the holdout, which chose nothing either."""
    if has_test_set(data := search.space.base.data):
        return data.test_source
    return HOLDOUT if search.inputs.splits.holdout else None


def score_kept_models(search: Search, notify: Notify) -> list[ModelScores]:
    """In the order of the runs, never that of their test scores. Each model is scored once, and stored."""
    if not search.record.is_finished:
        raise BertoxicError(
            f"Search '{search.name}' has not finished, and test scores must not steer it. "
            f"Let it end, or go on with `bertoxic resume {search.name}`."
        )
    test, rows = _test_posts(search, notify), []
    for run in search.runs.values():
        file = search.folder / "scores" / f"{run.id}.json"
        if file.exists() and (stored := read_stored(file, ModelScores)).test_version == posts_version(test):
            rows.append(stored)
        elif run.outcome and (search.folder / "models" / run.id / MANIFEST_FILE).exists():
            notify(f"Scoring {run.id}.")
            rows.append(_score(search, run, test))
            write_stored(file, rows[-1])
            _note_on_version(search, rows[-1])
    return rows


def _test_posts(search: Search, notify: Notify) -> list[Post]:
    """Those that no kept model trained on, so that the rows stay paired."""
    data = search.space.base.data
    posts = load_posts(data.test_source, data) if has_test_set(data) else search.inputs.splits.holdout
    files = (search.folder / "models" / run_id / HASHES_FILE for run_id in search.runs)
    learned = {each for file in files if file.exists() for each in np.load(BytesIO(file.read())).tolist()}
    return unseen(posts, lambda text: is_among(text, learned), "test posts", notify)


def _score(search: Search, run: Run, test: Sequence[Post]) -> ModelScores:
    splits = search.inputs.splits
    with search.model_folder(run.id) as folder:
        assert run.outcome
        detector = Detector.load(folder, precision=run.outcome.record.scored_in)
        return ModelScores(
            run.id,
            _score_split(detector, splits.dev),
            _score_split(detector, test) if test else None,
            false_alarm_rate(detector.predict(splits.harmless_report)),
            posts_version(test),
        )


def _score_split(detector: Detector, gold: Sequence[Post]) -> SplitScores:
    texts = [post.text for post in gold]
    predictions, steps = detector.model.predict_tokens(texts), {}
    if detector.decoder.kind == "paper" and "decoder.whole_words" in detector.recipe.to_keys():
        for (fill_gaps, whole_words), name in STEPS.items():
            decoder = replace(detector.decoder, fill_gaps=fill_gaps, whole_words=whole_words)
            steps[name] = f1_per_post(decoder.posts(texts, predictions), gold)
    predicted = detector.decoder.posts(texts, predictions)
    return SplitScores(score(predicted, gold), f1_per_post(predicted, gold), steps)


def _note_on_version(search: Search, row: ModelScores) -> None:
    winner, verdict = search.record.winner, search.record.verdict
    if row.test and has_test_set(search.space.base.data) and winner and verdict and winner.weights == row.run:
        version = f"models:/{search.space.settings.registry_name}/{verdict.version}"
        record_test_use(version, row.test.scores, search.space.base.data.test_source)
