"""Every variant trains and predicts in half precision on the device as it does in fp32 on the CPU."""

import tempfile
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.gpu_check.setting import HALF_PRECISIONS, Setting, expect, settled_loss_scale
from bertoxic import Detector
from bertoxic.recipe.schema import members_of
from bertoxic.recipe.variants import BACKBONES, BASELINES, ENSEMBLE, KIND, METHODS, variant
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on

# Between two trainings: the largest gap in a report's loss, as a share of the first loss.
LOSS_TOLERANCE = 0.1
# Between two predictions with the same weights: the gap in probability that 99% of the tokens keep within.
# The rest may lie in a sentence at the edge of late fusion's threshold.
PROBABILITY_TOLERANCE = {"bf16": 0.03, "fp16": 0.005}
# The lowest loss of a training that has learned, as a share of its first.
LEARNED = 0.9
BRIEFER = {"model.members": [{}, {"train.seed": 1}], "spacy.passes": 1, "spacy.dropout": 0}


def variants(setting: Setting) -> dict[str, dict[str, Any]]:
    """The keys of each, by name. The spaCy baseline, which uses no GPU, counts only if it is installed."""
    on_gpu = [kind for kind, own in BACKBONES.items() if own.uses_gpu]
    found: dict[str, dict[str, Any]] = {
        f"{kind} {method}": {KIND: kind, ENSEMBLE: method} for kind in on_gpu for method in METHODS
    }
    # The other backbones stay on the CPU, beside members that do not.
    for kind in BACKBONES.keys() - on_gpu:
        members = [{}, {KIND: "frozen"}]
        found[f"{kind} in a vote"] = {KIND: kind, ENSEMBLE: "vote", "model.members": members}
    found |= {kind: {KIND: kind} for kind, own in BASELINES.items() if find_spec(own.package or "bertoxic")}
    for family in setting.size.other_families:
        for kind in on_gpu:
            found[f"{kind} {family}"] = {KIND: kind, "model.encoder": setting.encoder(family)}
    return found


def agrees_with_the_cpu(setting: Setting, keys: dict[str, Any]) -> str:
    # Without dropout, as each device draws its own.
    recipe = setting.recipe(BRIEFER | {"train.dropout": 0, "train.precision": "fp32"} | keys)
    corpus = setting.corpus(recipe)
    texts = [post.text for post in corpus.splits.dev]
    texts.append(" ".join(texts))  # Several windows.
    expected, found = _losses(train_on(corpus, recipe, Callbacks(), device="cpu")), []
    for precision in HALF_PRECISIONS:
        halved = recipe.replace({"train.precision": precision})
        with settled_loss_scale():
            detector = train_on(corpus, halved, Callbacks(), device=setting.place)
        loss_gap = _loss_gap(_losses(detector), expected, precision)
        token_gap = _token_gap(detector, setting.place, precision, texts)
        found.append(f"{precision}: losses within {loss_gap:.2%}, probabilities within {token_gap:.4f}")
        expect(loss_gap <= LOSS_TOLERANCE and token_gap <= PROBABILITY_TOLERANCE[precision], found[-1])
    return "; ".join(found)


def _losses(detector: Detector) -> dict[str, list[float]]:
    by_part: dict[str, list[float]] = {}
    for report in detector.record.reports:
        by_part.setdefault(report.part, []).append(report.loss)
    return by_part


def _loss_gap(found: dict[str, list[float]], expected: dict[str, list[float]], precision: str) -> float:
    expect(found.keys() == expected.keys(), f"{precision}: it trained {[*found]}, not {[*expected]}")
    if found:
        # Any one of them, as a classifier of sentences learns little in so few steps.
        fall = min(min(losses) / losses[0] for losses in found.values())
        expect(fall < LEARNED, f"{precision}: it did not learn, as its loss stayed at {fall:.0%}")
    gaps = [np.abs(np.subtract(found[part], losses)) / losses[0] for part, losses in expected.items()]
    return float(np.concatenate([[0], *gaps]).max())


def _token_gap(detector: Detector, place: str, precision: str, texts: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        detector.save(folder)
        on_device, on_cpu = Detector.load(folder, place, precision), Detector.load(folder, "cpu", "fp32")
        members = getattr(on_device.model, "members", [on_device.model])
        for recipe, member in zip(members_of(detector.recipe), members, strict=True):
            wanted = (place, precision) if variant(recipe.model.kind).uses_gpu else ("cpu", "fp32")
            for network in member.all_networks():
                where = next(network.parameters()).device.type, network.device.precision
                expect(where == wanted, f"{precision}: it predicts on {where}")
        expect([post.text for post in on_device.predict(texts)] == texts, f"{precision}: posts went missing")
        found, expected = (each.model.predict_tokens(texts).probabilities for each in (on_device, on_cpu))
    return float(np.quantile(np.abs(found - expected), 0.99))
