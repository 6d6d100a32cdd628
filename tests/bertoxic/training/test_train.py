"""One contract for every model variant, through the real entry point."""

import json
import os
import shutil
import subprocess
import sys
import time
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import pytest
import torch

from bertoxic import BertoxicError, Detector, Post, Recipe, Span, score, train
from bertoxic.data.hashes import hash_position
from bertoxic.data.splits import load_splits
from bertoxic.metrics.span_scores import false_alarm_rate
from bertoxic.recipe.schema import members_of, vote_of
from bertoxic.recipe.variants import BACKBONES, ENSEMBLE, KIND, METHODS, WORD_MODELS, variant
from bertoxic.training.corpus import Corpus
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.loop import Callbacks
from bertoxic.training.targets.batching import plan_batches
from bertoxic.training.train import train_on

NETWORKS = [f"{backbone} {method}" for backbone in BACKBONES for method in METHODS]
AWKWARD_TEXTS = ["", " \n ", "😀 idiot 😀", "אתה idiot גמור", "\x1b[2J\x00", "\ud83d idiot", "<s> </s>"]
BRIEFER = {
    "frozen": {"head.learning_rate": 1e-2, "head.width": 32},
    "ngram": {"ngram.min_steps": 0, "ngram.rows": 4096, "ngram.batch_size": 16},
    "vote": {"model.members": [{}, {"train.seed": 1}]},
    "spacy": {"spacy.passes": 4, "spacy.dropout": 0.1, "train.harmless_sentences": 100},
}


@pytest.fixture(scope="module")
def recipe(tiny_keys):
    return Recipe.from_keys(tiny_keys)


@pytest.fixture(scope="module")
def corpus(recipe):
    return corpus_for(recipe)


@pytest.fixture(scope="module")
def trained(recipe, corpus, tmp_path_factory):
    @cache
    def train_variant(name):
        keys = dict(zip((KIND, ENSEMBLE), name.split(), strict=False))
        for choice in name.split():
            keys |= BRIEFER.get(choice, {})
        if not variant(keys[KIND]).shares_encoder:
            return train_on(corpus, recipe.replace(keys), Callbacks(), device="cpu")
        keys["model.encoder"] = pretrained(
            train_variant("transformer none"), tmp_path_factory.mktemp("pretrained")
        )
        return train(recipe.replace(keys), device="cpu")

    return train_variant


@pytest.fixture(params=[*NETWORKS, *WORD_MODELS])
def detector(request, trained):
    return trained(request.param)


LEARNERS = pytest.mark.parametrize("detector", [*NETWORKS, "spacy"], indirect=True)


def pretrained(tagger, folder):
    """A random encoder has few features to offer a head, so heads get one that has learned."""
    shutil.copytree(tagger.recipe.model.encoder, folder, dirs_exist_ok=True)
    tagger.model.networks["tagger"].encoder.save_pretrained(folder)
    return str(folder)


def weights(detector):
    model = detector.model
    members = {f"member-{n}-": member for n, member in enumerate(getattr(model, "members", []), start=1)}
    return {
        prefix + name: network.state_dict()
        for prefix, member in (members or {"": model}).items()
        for name, network in member.networks.items()
    }


def marked(detector, text):
    return [span["text"] for span in detector.predict([text])[0].to_dict()["spans"]]


@LEARNERS
def test_it_learns_and_leaves_a_friendly_comment_alone(detector):
    assert detector.record.dev.f1 > 0.8
    assert marked(detector, "What an idiot you are.") == ["idiot"]
    assert marked(detector, "Thanks, that was a helpful answer.") == []


def test_saved_and_loaded_it_gives_the_recorded_scores(detector, corpus, tmp_path):
    detector.save(tmp_path / "model")
    loaded = Detector.load(tmp_path / "model", "cpu", "fp32")
    dev, harmless = corpus.splits.dev, corpus.splits.harmless_tuning
    assert (loaded.recipe, loaded.decoder, loaded.record) == (
        detector.recipe,
        detector.decoder,
        detector.record,
    )
    assert score(loaded.predict(post.text for post in dev), dev).f1 == pytest.approx(detector.record.dev.f1)
    assert false_alarm_rate(loaded.predict(harmless)) == pytest.approx(detector.record.false_alarms_tuning)


def test_every_text_gets_one_answer_whatever_its_neighbours(detector, corpus):
    texts = AWKWARD_TEXTS + [post.text for post in corpus.splits.dev[:20]]
    together = detector.predict(texts)
    assert [post.text for post in together] == texts
    assert together == [detector.predict([text])[0] for text in texts]
    assert detector.predict([]) == []


@pytest.mark.parametrize("detector", NETWORKS, indirect=True)
def test_no_other_sentence_sways_a_word(detector):
    text, other = "You are such a fool.", "Thanks for the new plan. " * 5
    alone, between = detector.words([text, f"{other}{text} {other}"])
    own = [word.score for word in between.spans if 0 <= word.start - len(other) < len(text)]
    assert own == pytest.approx([word.score for word in alone.spans], abs=0.01)


@LEARNERS
def test_a_post_longer_than_the_window_is_read_to_its_end(detector):
    text = "The council meets on Monday. " * 400 + "What an idiot you are."
    assert Span(len(text) - 14, len(text) - 9) in detector.predict([text])[0].spans


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("detector", NETWORKS, indirect=True)
def test_an_interrupted_run_ends_as_if_it_had_not_been(detector, place, monkeypatch):
    recipe = detector.recipe.replace({"train.precision": "auto"} if place == "cuda" else {})
    saved, reports, corpus = {}, [], corpus_for(recipe)
    if len(detector.record.reports) < 3 or place == "cuda":
        monkeypatch.setattr("bertoxic.training.learner.LONG_RUN_STEPS", 0)
        detector = train_on(corpus_for(recipe), recipe, Callbacks(), device=place)
    memory = SimpleNamespace(
        is_due=lambda: True,
        save=lambda part, state: saved.update({part: deepcopy(state)}),
        load=lambda part: saved.pop(part, None),
    )

    def interrupt(report):
        if report == detector.record.reports[-3]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_on(corpus, detector.recipe, Callbacks(interrupt, memory), device=place)
    assert saved.keys() == weights(detector).keys()
    resumed = train_on(corpus, detector.recipe, Callbacks(reports.append, memory), device=place)
    assert tuple(reports) == detector.record.reports
    torch.testing.assert_close(weights(resumed), weights(detector), atol=0, rtol=0)


@pytest.mark.parametrize("family", ["roberta", "distilbert", "modernbert"])
def test_other_encoders_keep_the_contract(recipe, corpus, encoder_of, family, tmp_path):
    """MiniLM is of BERT's family."""
    tuned = train(recipe.replace({"model.encoder": encoder_of(family), "train.epochs": 6}))
    frozen = {"model.kind": "frozen", "model.encoder": pretrained(tuned, tmp_path / "encoder")}
    for detector in (tuned, train(recipe.replace(frozen | BRIEFER["frozen"]))):
        assert marked(detector, "What an idiot you are.") == ["idiot"]
        test_saved_and_loaded_it_gives_the_recorded_scores(
            detector, corpus, tmp_path / detector.recipe.model.kind
        )
        test_every_text_gets_one_answer_whatever_its_neighbours(detector, corpus)
        test_a_post_longer_than_the_window_is_read_to_its_end(detector)


def test_the_random_baseline_marks_half_of_the_characters_as_its_seed_says(trained, corpus):
    detector, text = trained("random"), "x y" * 2000
    other = train_on(corpus, detector.recipe.replace({"train.seed": 1}), Callbacks())
    [first], [again], [second] = detector.predict([text]), detector.predict([text]), other.predict([text])
    assert first == again != second
    assert len(first.offsets()) / len(text) == pytest.approx(0.5, abs=0.03)


def test_spacy_repeats_itself_and_keeps_a_deadline(trained, corpus):
    recipe = trained("spacy").recipe.replace({"spacy.passes": 1, "train.harmless_sentences": 0})
    first, second = (train_on(corpus, recipe, Callbacks(deadline=time.time())) for _ in range(2))
    assert first.record.cut_short and [report.step for report in first.record.reports] == [1]
    assert first.record.reports == second.record.reports


def test_a_vote_takes_over_its_members_and_averages_them_across_tokenizers(recipe, encoder_of):
    brief = recipe.replace({"train.epochs": 1})
    members = [brief, brief.replace({"model.encoder": encoder_of("roberta"), "model.ensemble": "multi_task"})]
    corpus = corpus_for(vote_of(members))
    reusable = [train_on(corpus, member, Callbacks()) for member in members]
    vote = train_on(corpus, vote_of(members), Callbacks(), reusable=reusable)
    assert (vote.record.tokens, vote.size) == (0, reusable[0].size + reusable[1].size)

    texts = ["What an idiot you are", "", "Thanks a lot"]
    first, second, mean = (
        each.model.predict_tokens(texts).character_probabilities(texts) for each in [*reusable, vote]
    )
    assert mean == pytest.approx((first + second) / 2)
    assert first != pytest.approx(second)
    weighted = train_on(corpus, vote_of(members, weights=[1, 3]), Callbacks(), reusable=reusable)
    assert weighted.record.tokens == 0
    assert weighted.model.predict_tokens(texts).character_probabilities(texts) == pytest.approx(
        (first + 3 * second) / 4
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"model.weights": [1, 2]},
        {"model.weights": [1, 0, 1]},
        {"model.weights": [1, float("nan"), 1]},
        {"model.members": [{}, {"model.weights": [1]}]},
    ],
)
def test_a_vote_takes_one_positive_weight_for_each_member(keys):
    with pytest.raises(BertoxicError, match=r"model\.weights"):
        Recipe.from_keys({"model.ensemble": "vote", **keys})


@pytest.mark.parametrize(
    ("own", "handed_down"),
    [
        ({"eda.operations": ["rd"]}, {"eda.alpha": 0.4}),
        ({"hatexplain.filter": "all"}, {"hatexplain.agreement": "majority"}),
        ({"decoder.kind": "paper"}, {"decoder.kind": "relative", "decoder.threshold": 0.3}),
    ],
)
def test_a_vote_hands_down_a_key_that_matters_only_to_a_member(own, handed_down):
    vote = Recipe.from_keys({"model.ensemble": "vote", "model.members": [{}, own], **handed_down})
    stored = Recipe.from_keys(vote.to_keys())
    assert members_of(stored)[1].to_keys().items() >= (handed_down | own).items()


def test_a_vote_of_recipes_has_exactly_those_members():
    members = [Recipe(), Recipe.from_keys({"eda.operations": ["rs"], "eda.alpha": 0.7})]
    for order in (members, members[::-1]):
        assert members_of(Recipe.from_keys(vote_of(order).to_keys())) == order


def test_it_stops_early_and_keeps_the_weights_of_its_best_report(recipe, corpus):
    # The rate rises until it wrecks the weights.
    long = recipe.replace(
        {"train.epochs": 20, "train.patience": 3, "train.warmup": 0.9, "train.learning_rate": 0.04}
    )
    detector = train_on(corpus, long, Callbacks())
    f1s = [report.dev.f1 for report in detector.record.reports]
    assert detector.record.reports[-1].progress < 1
    assert f1s.index(max(f1s)) == len(f1s) - 4
    assert max(f1s) > f1s[-1]
    dev = corpus.splits.dev
    assert score(detector.predict(post.text for post in dev), dev).f1 == pytest.approx(max(f1s))


def test_the_false_alarm_bound_steers_the_decoder(recipe, corpus):
    brief = recipe.replace({"train.epochs": 1.5, "train.harmless_sentences": 0})
    free = train_on(corpus, brief, Callbacks())
    bound = free.record.false_alarms_tuning / 2
    bounded = train_on(corpus, brief.replace({"decoder.max_false_alarms": bound}), Callbacks())
    assert bounded.record.false_alarms_tuning <= bound < free.record.false_alarms_tuning


def test_late_fusion_takes_over_a_tagger_and_ends_the_same(recipe, corpus):
    plain = recipe.replace({"train.epochs": 1})
    fusion = plain.replace({"model.ensemble": "late_fusion"})
    tagger, scratch = train_on(corpus, plain, Callbacks()), train_on(corpus, fusion, Callbacks())
    reused = train_on(corpus, fusion, Callbacks(), reusable=[tagger])
    assert reused.record.tokens == scratch.record.tokens - tagger.record.tokens
    torch.testing.assert_close(weights(reused), weights(scratch), atol=0, rtol=0)

    other_data = replace(tagger, record=replace(tagger.record, data_versions={"train": "other"}))
    assert train_on(corpus, plain, Callbacks(), reusable=[other_data]).record.tokens == tagger.record.tokens


def test_a_deadline_ends_the_run_with_a_usable_detector(recipe, corpus):
    detector = train_on(corpus, recipe, Callbacks(deadline=time.time()))
    assert detector.record.cut_short
    assert [report.step for report in detector.record.reports] == [1]


def test_a_diverging_run_is_a_clear_error(recipe):
    with pytest.raises(BertoxicError, match=r"lower train\.learning_rate"):
        train(recipe.replace({"train.learning_rate": 1e30}))


def test_each_operation_adds_one_copy_and_the_cap_ends_the_plan(recipe, corpus):
    def plan(**keys):
        one_pass = {"train.epochs": 1, "train.harmless_sentences": 0, "train.batch_size": 1}
        return plan_batches(recipe.replace(one_pass | keys), corpus, ["tokens"], 512).batches

    assert (
        len(plan(**{"eda.operations": ["sr", "ri", "rs", "rd"]}))
        == 5 * len(plan())
        == 5 * len(corpus.splits.train)
    )
    assert len(plan(**{"eda.operations": ["rs", "rd"], "eda.max_posts": 7})) == len(plan()) + 14
    assert len(plan(**{"train.min_steps": 1000})) == 1000 > len(plan()) == len(plan(**{"train.min_steps": 5}))
    capped = [batch.tokens for batch in plan(**{"train.max_tokens": 900})]
    assert sum(capped[:-1]) < 900 <= sum(capped)


@pytest.mark.parametrize("heads", [["tokens"], ["tokens", "sentences"]])
@pytest.mark.parametrize("most", [1, 100, 700])
def test_steps_of_so_many_tokens_are_full_and_hold_each_post_once_an_epoch(recipe, corpus, heads, most):
    def plan(size):
        return plan_batches(recipe.replace({"train.epochs": 1, "train.batch_size": size}), corpus, heads, 512)

    def content(batches):
        return sorted((batch.head, each.ids.tobytes()) for batch in batches for each in batch.examples)

    single, (batches, steps_per_epoch) = plan(1).batches, plan(f"{most} tokens")
    longest = max(batch.tokens for batch in single)
    assert content(batches) == content(single) and steps_per_epoch == len(batches)
    assert max(batch.tokens for batch in batches) <= max(most, longest)
    assert sum(batch.tokens <= most - longest for batch in batches) <= len(heads)


@pytest.mark.parametrize("size", [0, -1, 1.5, True, "0 tokens", "many", "16 posts", None])
def test_a_batch_size_is_a_number_of_posts_or_of_tokens(size):
    with pytest.raises(BertoxicError, match=r"train\.batch_size cannot be"):
        Recipe.from_keys({"train.batch_size": size})


def test_training_never_sees_the_holdout(recipe, corpus, detector):
    holdout = load_splits(recipe.data).holdout
    assert holdout and all(hash_position(post.text) < 0.1 for post in holdout)
    assert not corpus.splits.holdout and not corpus.splits.harmless_report
    assert not any(detector.trained_on(post.text) for post in holdout)
    assert all(detector.trained_on(post.text) for post in corpus.splits.train)


def test_a_post_without_tokens_does_not_disturb_training(recipe, corpus):
    splits = replace(corpus.splits, train=[*corpus.splits.train[:40], Post(""), Post(" \x00 ")])
    odd = Corpus.prepare(replace(corpus.inputs, splits=splits), corpus.tokenizers)
    keys = {
        "train.epochs": 1,
        "train.batch_size": 1,
        "eda.operations": ["rd"],
        "model.ensemble": "multi_task",
    }
    assert train_on(odd, recipe.replace(keys), Callbacks()).record.train_posts == 42


def test_the_command_gives_this_process_s_result_under_another_hash_seed(recipe, tmp_path):
    recipe = recipe.replace(
        {"train.epochs": 1, "eda.operations": ["rs", "rd"], "model.ensemble": "multi_task"}
    )
    (tmp_path / "recipe.yaml").write_text(recipe.to_yaml())
    command = [
        sys.executable,
        "-m",
        "search.cli",
        "train",
        "recipe.yaml",
        "--output",
        "out",
        "--set",
        "train.seed=5",
    ]
    root = {"PYTHONHASHSEED": "123", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run(command, cwd=tmp_path, env=os.environ | root, check=True, capture_output=True)
    here = train(recipe.replace({"train.seed": 5}))
    torch.testing.assert_close(weights(Detector.load(tmp_path / "out")), weights(here), atol=0, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["auto", "fp16"])
@pytest.mark.parametrize("ensemble", METHODS)
@pytest.mark.parametrize("kind", ["transformer", "frozen"])
def test_on_a_gpu_it_repeats_itself_and_then_runs_on_a_cpu(trained, kind, ensemble, precision, tmp_path):
    recipe = trained(f"{kind} {ensemble}").recipe
    recipe, corpus = recipe.replace({"train.precision": precision}), corpus_for(recipe)
    first, second = (train_on(corpus, recipe, Callbacks(), device="cuda") for _ in range(2))
    torch.testing.assert_close(weights(first), weights(second), atol=0, rtol=0)
    first.save(tmp_path / "model")
    dev = corpus.splits.dev
    on_cpu = Detector.load(tmp_path / "model", "cpu", first.record.scored_in).predict(
        post.text for post in dev
    )
    assert score(on_cpu, dev).f1 == pytest.approx(first.record.dev.f1)
    assert first.record.dev.f1 > 0.8


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize(
    "name", [f"{kind} {method}" for kind in ("transformer", "frozen") for method in METHODS]
)
def test_on_a_gpu_its_losses_are_those_of_a_cpu(trained, name, precision, monkeypatch):
    # Each device draws its own dropout, and fp16 would skip its first steps to find its scale.
    monkeypatch.setattr(torch.amp, "GradScaler", partial(torch.amp.GradScaler, init_scale=256))
    recipe = trained(name).recipe.replace({"train.dropout": 0, "train.epochs": 2})
    corpus = corpus_for(recipe)
    exact, halved = (
        [report.loss for report in train_on(corpus, each, Callbacks(), device=place).record.reports]
        for each, place in [(recipe, "cpu"), (recipe.replace({"train.precision": precision}), "cuda")]
    )
    assert halved == pytest.approx(exact, abs=0.1 * exact[0])


def test_saving_replaces_nothing(detector_folder, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(BertoxicError, match="already exists"):
        Detector.load(detector_folder).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("detector.json", json.dumps({"format": 99}), "Upgrade"),
        ("detector.json", "{", "damaged"),
        ("tokenizer.json", "{", "damaged"),
        ("tagger/model.safetensors", "", "damaged"),
    ],
)
def test_a_newer_or_damaged_detector_is_a_clear_error(detector_folder, tmp_path, file, content, message):
    Detector.load(detector_folder).save(tmp_path)
    (tmp_path / file).write_text(content)
    with pytest.raises(BertoxicError, match=message):
        Detector.load(tmp_path)
