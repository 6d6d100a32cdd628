"""Train the networks of a transformer model, or of each member of a vote."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from bertoxic.devices import Device
from bertoxic.metrics import Scores
from bertoxic.models.encoders import load_encoder
from bertoxic.models.network import Network
from bertoxic.models.transformer import Part, Transformer, read_sentences, read_tokens
from bertoxic.models.variants import part_fingerprints, variant_of
from bertoxic.models.vote import Vote, member_name
from bertoxic.recipe import Recipe, members_of
from bertoxic.training.assessment import Assessment, assess
from bertoxic.training.batching import plan_batches
from bertoxic.training.loop import Fit, fit
from bertoxic.training.workshop import Trained, Workshop


def train_transformer(recipe: Recipe, workshop: Workshop) -> Trained:
    variant, corpus = variant_of(recipe), workshop.corpus
    assert issubclass(variant, Transformer)
    device = Device.choose(str(workshop.device.place), recipe.train.precision)
    networks, fits = {}, []
    assessments: list[Assessment] = []
    for part in variant.parts:
        taken = _take_over(part, recipe, workshop)
        networks[part.name], run = taken or _train_part(part, recipe, device, workshop, assessments)
        networks[part.name].device = workshop.scoring_device
        fits.append(run)
    model = variant(networks, corpus.tokenizers[recipe.model.encoder], corpus.splitter)
    # A single network's best report has already assessed the whole model.
    if workshop.scoring_device == device and len(fits) == 1 and len(assessments) == len(fits[0].reports):
        return Trained(model, fits, max(assessments, key=lambda assessment: assessment.merit))
    return Trained(model, fits)


def train_vote(recipe: Recipe, workshop: Workshop) -> Trained:
    members, fits = [], []
    for number, member in enumerate(members_of(recipe), start=1):
        name = member_name(number)
        trained = train_transformer(
            member, replace(workshop, supervision=workshop.supervision.of_member(name))
        )
        members.append(trained.model)
        fits += [
            replace(run, reports=[report.of_member(name) for report in run.reports]) for run in trained.fits
        ]
    return Trained(Vote(members), fits)


def _train_part(
    part: Part, recipe: Recipe, device: Device, workshop: Workshop, assessments: list[Assessment]
) -> tuple[Network, Fit]:
    torch.default_generator.manual_seed(recipe.train.seed)
    network = Network(load_encoder(recipe.model.encoder), part.heads, recipe.model.window, device)
    if recipe.train.dropout is not None:
        network.set_dropout(recipe.train.dropout)
    corpus = workshop.corpus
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
    return network, fit(part.name, network, plan, recipe.train, judge, workshop.supervision)


def _take_over(part: Part, recipe: Recipe, workshop: Workshop) -> tuple[Network, Fit] | None:
    for donor in workshop.donors:
        is_fit = (
            not donor.record.cut_short
            and donor.record.data_versions.items() <= workshop.corpus.versions.items()
        )
        if is_fit and part.fingerprint(recipe) in part_fingerprints(donor.recipe):
            assert isinstance(donor._model, Transformer)
            reports = [report for report in donor.record.reports if report.part == part.name]
            for report in reports:
                workshop.supervision.on_report(report)
            return donor._model.networks[part.name], Fit(reports)
    return None
