"""Train the task's two baselines."""

from collections.abc import Iterator, Sequence
from math import ceil
from random import Random
from typing import Any

from bertoxic.models.random_baseline import RandomBaseline
from bertoxic.models.spacy_baseline import LABEL, SpacyBaseline, import_spacy
from bertoxic.recipe import DecoderSettings, Recipe, SpacySettings
from bertoxic.record import Report
from bertoxic.spans import Post
from bertoxic.tokens import without_surrogates
from bertoxic.training.assessment import Assessment, assess
from bertoxic.training.loop import REPORT_GRID, Fit
from bertoxic.training.material import span_sources
from bertoxic.training.reproducible import numpy_seeded
from bertoxic.training.workshop import Trained, Workshop

FIRST_BATCH, BATCH_GROWTH = 4, 1.001
REPORTS = 2 * REPORT_GRID


def train_random(recipe: Recipe, workshop: Workshop) -> Trained:
    model = RandomBaseline(recipe.train.seed)
    return Trained(model, [], assess(model.read, workshop.corpus.splits, _as_marked(recipe)))


def train_spacy(recipe: Recipe, workshop: Workshop) -> Trained:
    """There are no checkpoints: spaCy's optimizer knows its layers by ids that another process lacks."""
    corpus, supervision = workshop.corpus, workshop.supervision
    run, losses = Fit(), []
    assessments: list[Assessment] = []
    with numpy_seeded(recipe.train.seed):
        model = SpacyBaseline.untrained()
        examples = [as_example(model, source.post(recipe, corpus)) for source in span_sources(recipe, corpus)]
        batches = list(growing_batches(examples, recipe.spacy, Random(recipe.train.seed)))
        due = {ceil(len(batches) * number / REPORTS): number / REPORTS for number in range(1, REPORTS + 1)}
        for step, batch in enumerate(batches, start=1):
            losses.append(model.pipeline.update(batch, drop=recipe.spacy.dropout)["ner"])
            run.tokens += sum(map(len, batch))
            run.cut_short = step < len(batches) and supervision.is_late()
            if step not in due and not run.cut_short:
                continue
            assessments.append(found := assess(model.read, corpus.splits, _as_marked(recipe)))
            progress, loss = due.get(step, step / len(batches)), float(sum(losses)) / len(losses)
            run.reports.append(Report("spacy", step, progress, loss, found.merit, found.scores))
            losses.clear()
            if run.reports_since_best == 0:
                best_weights = model.pipeline.get_pipe("ner").model.to_bytes()
            supervision.on_report(run.reports[-1])
            if run.is_over(recipe.train.patience):
                break
    model.pipeline.get_pipe("ner").model.from_bytes(best_weights)
    return Trained(model, [run], max(assessments, key=lambda assessment: assessment.merit))


def as_example(model: SpacyBaseline, post: Post) -> Any:
    """An entity is made of the words that a span touches. spaCy cannot learn one that starts on a space."""
    spacy = import_spacy()
    blank = model.pipeline.make_doc(without_surrogates(post.text))
    gold, entities = blank.copy(), []
    for span in post.spans:
        touched = gold.char_span(span.start, span.end, alignment_mode="expand") or []
        if words := [word.i for word in touched if not word.is_space]:
            entities.append(spacy.tokens.Span(gold, words[0], words[-1] + 1, LABEL))
    gold.set_ents(spacy.util.filter_spans(entities))
    return spacy.training.Example(blank, gold)


def growing_batches(examples: Sequence[Any], settings: SpacySettings, random: Random) -> Iterator[list[Any]]:
    """The sizes start anew with each pass."""
    util = import_spacy().util
    for _ in range(settings.passes):
        sizes = util.compounding(min(FIRST_BATCH, settings.batch_size), settings.batch_size, BATCH_GROWTH)
        yield from util.minibatch(random.sample(examples, len(examples)), sizes)


def _as_marked(recipe: Recipe) -> DecoderSettings:
    """A baseline's spans are taken as they come."""
    return DecoderSettings(kind="paper", fill_gaps=False, max_false_alarms=recipe.decoder.max_false_alarms)
