"""The one training function: any recipe in, a detector out."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from bertoxic.data.splits import text_hash
from bertoxic.detector import Detector
from bertoxic.devices import Device
from bertoxic.errors import BertoxicError
from bertoxic.metrics import Scores
from bertoxic.models.base import Part, read_sentences, read_tokens
from bertoxic.models.encoders import load_encoder
from bertoxic.models.network import Network
from bertoxic.models.variants import MODELS
from bertoxic.recipe import Recipe
from bertoxic.record import Report, TrainingRecord
from bertoxic.training.assessment import Assessment, assess
from bertoxic.training.batching import plan_batches
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Fit, Supervision, fit
from bertoxic.training.reproducible import reproducible
from bertoxic.version import code_version


def train(
    recipe: Recipe, *, on_report: Callable[[Report], None] | None = None, device: str | None = None
) -> Detector:
    """Train the recipe, on CUDA where there is one. The same seed and machine give the same detector."""
    supervision = Supervision(on_report) if on_report else Supervision()
    try:
        return train_on(Corpus.for_recipe(recipe), recipe, supervision, device=device)
    except FloatingPointError as error:
        raise BertoxicError(f"Training diverged: {error}.") from None


def train_on(
    corpus: Corpus,
    recipe: Recipe,
    supervision: Supervision,
    *,
    donors: Sequence[Detector] = (),
    device: str | None = None,
) -> Detector:
    """Train on a prepared corpus. A network that one of `donors` trained the same way is taken over."""
    started = time.perf_counter()
    chosen = Device.choose(device, recipe.train.precision)
    variant = MODELS[recipe.model.ensemble]
    donors = [donor for donor in donors if _is_whole_and_from(corpus, donor)]
    networks, fits = {}, []
    assessments: list[Assessment] = []
    with reproducible(chosen, recipe.train.threads):
        for part in variant.parts:
            taken = _take_over(part, recipe, donors, supervision)
            networks[part.name], run = taken or _train_part(
                part, recipe, corpus, chosen, supervision, assessments
            )
            fits.append(run)
        model = variant(networks, corpus.tokenizers[recipe.model.encoder], corpus.splitter)
        # A GPU's half precision rounds unlike any other machine's, and its fp32 is quick enough for one pass.
        scoring = replace(chosen, precision="fp32") if chosen.is_gpu else chosen
        for network in networks.values():
            network.device = scoring
        # A single network's best report has already assessed the whole model.
        if scoring == chosen and len(fits) == 1 and len(assessments) == len(fits[0].reports):
            best = max(assessments, key=lambda assessment: assessment.merit)
        else:
            best = assess(model.read, corpus.splits, recipe.decoder)
    record = TrainingRecord(
        dev=best.scores,
        dev_f1_per_post=tuple(best.f1_per_post.round(4).tolist()),
        false_alarms_tuning=best.false_alarms,
        posts_per_second=best.posts_per_second,
        data_versions=corpus.versions_for(recipe),
        train_posts=len(corpus.splits.train),
        tokens=sum(run.tokens for run in fits),
        seconds=time.perf_counter() - started,
        device=str(chosen),
        code_version=code_version(),
        reports=tuple(report for run in fits for report in run.reports),
        cut_short=any(run.cut_short for run in fits),
        scored_in=scoring.precision,
    )
    return Detector(
        recipe, best.decoder, record, model, {text_hash(post.text) for post in corpus.splits.train}
    )


def part_fingerprints(recipe: Recipe) -> list[str]:
    return [part.fingerprint(recipe) for part in MODELS[recipe.model.ensemble].parts]


def _train_part(
    part: Part,
    recipe: Recipe,
    corpus: Corpus,
    device: Device,
    supervision: Supervision,
    assessments: list[Assessment],
) -> tuple[Network, Fit]:
    torch.default_generator.manual_seed(recipe.train.seed)
    network = Network(load_encoder(recipe.model.encoder), part.heads, recipe.model.window, device)
    if recipe.train.dropout is not None:
        network.set_dropout(recipe.train.dropout)
    tokenizer = corpus.tokenizers[recipe.model.encoder]

    def judge_spans() -> tuple[tuple[float, float], Scores]:
        assessments.append(assess(partial(read_tokens, network, tokenizer), corpus.splits, recipe.decoder))
        return assessments[-1].merit, assessments[-1].scores

    def judge_sentences() -> tuple[tuple[float, float], None]:
        # By its own Brier score, not through a tagger, so that it can serve any tagger.
        toxicity = read_sentences(network, tokenizer, [sentence.text for sentence in corpus.dev_sentences])
        errors = np.subtract(toxicity, [bool(sentence.spans) for sentence in corpus.dev_sentences])
        return (0, -float(np.mean(errors**2))), None

    plan = plan_batches(recipe, corpus, part.heads, network.window)
    judge = judge_spans if "tokens" in part.heads else judge_sentences
    return network, fit(part.name, network, plan, recipe.train, judge, supervision)


def _is_whole_and_from(corpus: Corpus, donor: Detector) -> bool:
    return not donor.record.cut_short and donor.record.data_versions.items() <= corpus.versions.items()


def _take_over(
    part: Part, recipe: Recipe, donors: Sequence[Detector], supervision: Supervision
) -> tuple[Network, Fit] | None:
    for donor in donors:
        if part.fingerprint(recipe) in part_fingerprints(donor.recipe):
            reports = [report for report in donor.record.reports if report.part == part.name]
            for report in reports:
                supervision.on_report(report)
            return donor._model.networks[part.name], Fit(reports)
    return None
