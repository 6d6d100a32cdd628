"""What is particular to the n-gram network. The contract of all variants is in test_train.py."""

import subprocess
import sys
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Detector, Post, Recipe, Span, train
from bertoxic.models.backbones.ngram import NgramNetwork
from bertoxic.recipe.schema import members_of, train_settings, vote_of
from bertoxic.text.tokens import END, OPENS_WORD, START
from bertoxic.text.words import WordTokenizer
from bertoxic.training import parallel
from tests.languages import write_posts

WORDS = WordTokenizer()
BRIEF = {"model.kind": "ngram", "ngram.min_steps": 60, "ngram.rows": 4096, "ngram.batch_size": 32}


def spellings(text):
    return WORDS.ids(WORDS.encode([text])[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You IDIOT's f*ck!", "You|IDIOT|'|s|f|+*|+ck|!"),
        ("a Donaudampfschifffahrt", "a|Donaudampfschi|+fffahrt"),
        ("đô\u0300 ngu id\u200biot", "đô\u0300|ngu|id\u200biot"),
        ("तुम बेवकूफ़ हो", "तुम|बेवकूफ़|हो"),
        ("你是笨蛋ok", "你|是|笨|蛋|ok"),
        ("โง่มาก", "โ|ง่|ม|า|ก"),
        ("fool😀😀\n", "fool|😀|😀"),
    ],
)
def test_words_are_found_in_any_script(text, expected):
    [tokens] = WORDS.encode([text])
    assert "|".join("+" * (not row[OPENS_WORD]) + text[row[START] : row[END]] for row in tokens) == expected


@given(
    st.lists(st.text(st.characters() | st.sampled_from("ab 你\u0301"), max_size=40), min_size=1, max_size=5)
)
def test_tokens_are_in_order_hold_every_letter_and_depend_on_no_other_text(texts):
    for text, tokens in zip(texts, WORDS.encode(texts), strict=True):
        assert np.array_equal(tokens, WORDS.encode([text])[0])
        assert (np.diff([0, *tokens[:, START : END + 1].flatten(), len(text)]) >= 0).all()
        covered = {place for start, end in tokens[:, START : END + 1] for place in range(start, end)}
        assert covered >= {place for place, each in enumerate(text) if each in "ab你"}


def test_a_word_has_its_own_row_and_one_for_each_3_4_and_5_gram_wherever_that_stands():
    torch.manual_seed(0)
    network = NgramNetwork(Recipe.from_keys({"ngram.width": 2}).ngram, ["tokens"])
    rows, is_there = network._hash(torch.from_numpy(spellings("idiot IDIOT megaidiot a").astype(float)))
    plain, loud, compound, short = (
        set(own[there].tolist()) for own, there in zip(rows, is_there, strict=True)
    )
    assert plain == loud and (len(plain), len(short)) == (1 + 5 + 4 + 3, 2)
    assert len(plain & compound) == 4 + 3 + 2


def test_it_learns_a_word_of_a_script_without_spaces_from_characters_that_are_harmless_alone(tmp_path):
    random, posts = Random(0), []
    for _ in range(300):
        before, after = (
            "".join(random.choices(["你", "是", "好", "人", "笨人", "好蛋"], k=4)) for _ in range(2)
        )
        is_rude = random.random() < 0.5
        spans = (Span(len(before), len(before) + 2),) * is_rude
        posts.append(Post(before + "笨蛋" * is_rude + after, spans))
    detector = train(Recipe.from_keys(BRIEF | {"data.train": write_posts(tmp_path / "posts.jsonl", posts)}))
    assert [post.spans for post in detector.predict(["你是笨蛋人", "笨人是好蛋"], 0.5)] == [(Span(2, 4),), ()]


def test_its_own_keys_stand_in_for_those_of_training_unless_they_are_null():
    own = Recipe.from_keys({"model.kind": "ngram", "train.batch_size": 7})
    borrowed = own.replace({"ngram.batch_size": None})
    assert [train_settings(each).batch_size for each in (own, borrowed)] == [own.ngram.batch_size, 7]
    assert borrowed.to_keys().keys() - own.to_keys().keys() == {"train.batch_size"}
    assert not any(key.startswith(("head.", "model.encoder")) for key in own.to_keys())


def test_each_worker_of_a_parallel_training_ends_as_one_alone_does(monkeypatch):
    recipe = Recipe.from_keys(BRIEF | {"data.train": "sample:train", "train.max_tokens": 2000})
    alone = train(recipe)
    monkeypatch.setattr(parallel, "rank", lambda: 1)
    monkeypatch.setattr(parallel, "own_share", lambda items: items[1::2])
    assert train(recipe).record.reports == alone.record.reports


def test_a_vote_that_it_leads_keeps_the_precision_of_its_other_members(tiny_keys, tmp_path):
    head = {"model.kind": "frozen", "train.precision": "bf16", "train.max_tokens": 500}
    members = members_of(vote_of([Recipe.from_keys(tiny_keys | keys) for keys in (BRIEF, head)]))
    vote = train(vote_of(members), device="cpu")
    assert [network.device.precision for network in vote.model.all_networks()] == ["fp32", "bf16"]
    vote.save(tmp_path / "vote")
    loaded = Detector.load(tmp_path / "vote", "cpu", vote.record.scored_in)
    assert (loaded.precision, members_of(loaded.recipe)) == ("bf16", members)
    assert loaded.predict(["What an idiot you are."])[0].spans == (Span(8, 13),)


@pytest.mark.system
def test_it_trains_without_the_libraries_of_encoders():
    keys = BRIEF | {"data.train": "sample:train"}
    program = f"import sys, bertoxic; bertoxic.train(bertoxic.Recipe.from_keys({keys})); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "torch" in imported and not {"transformers", "tokenizers"} & {*imported}
