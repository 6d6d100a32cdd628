"""Tokens, windows and decoders, for WordPiece, byte-level and SentencePiece-style tokenizers alike."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.core.spans import spans_from_offsets
from bertoxic.metrics.span_scores import f1_per_post
from bertoxic.models.backbones.encoders import load_tokenizer
from bertoxic.recipe.schema import DecoderSettings
from bertoxic.text.decoding import Decoder, TokenPredictions
from bertoxic.text.segments import breaks_of_all, origins_of
from bertoxic.text.tokens import END, ID, START, shown_tokens
from bertoxic.text.windows import windows
from bertoxic.training.evaluation import DecoderScorer, candidates, lowest_floor
from bertoxic.training.targets.batching import token_targets

AWKWARD = [
    "idiot",
    "zqxj",
    " ",
    "  ",
    "\n",
    "\t",
    ".",
    "'s",
    "😀",
    "e\u0301",
    "שלום",
    "漢字",
    "\x00",
    "\ud83d",
    "</s>",
]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=12).map("".join)


@pytest.fixture(scope="module", params=["bert", "roberta", "xlm-roberta"])
def tokenizer(request, encoder_of):
    return load_tokenizer(encoder_of(request.param))


def decode(tokenizer, text, probabilities, decoder):
    """`probabilities` go to the token that holds the first character of each key."""
    [tokens] = tokenizer.encode([text])
    values = np.zeros(len(tokens), np.float32)
    for piece, probability in probabilities.items():
        values[(tokens[:, START] <= text.index(piece)) & (text.index(piece) < tokens[:, END])] = probability
    [post] = decoder.posts([text], TokenPredictions.of([tokens], [values]))
    return [text[span.start : span.end] for span in post.spans]


def test_one_toxic_piece_makes_the_word_toxic_but_not_its_punctuation(tokenizer):
    text = "You zqxjv, stop."
    assert decode(tokenizer, text, {"x": 0.9}, Decoder("paper")) == ["zqxjv"]
    assert decode(tokenizer, text, {"x": 0.9}, Decoder("paper", whole_words=False)) == ["x"]


def test_the_gap_between_toxic_tokens_is_filled(tokenizer):
    text, toxic = "😀 a stupid  \n idiot here", {"stupid": 0.9, "idiot": 0.8}
    assert decode(tokenizer, text, toxic, Decoder("paper")) == ["stupid  \n idiot"]
    assert decode(tokenizer, text, toxic, Decoder("paper", fill_gaps=False)) == ["stupid", "idiot"]


def test_the_relative_decoder_marks_words_near_the_top_one_above_its_floor(tokenizer):
    text, toxic = "fool and clown and jerk", {"fool": 0.3, "clown": 0.1, "jerk": 0.2}
    assert decode(tokenizer, text, toxic, Decoder("relative", ratio=0.6, floor=0.1)) == ["fool", "jerk"]
    assert decode(tokenizer, text, toxic, Decoder("relative", ratio=0.6, floor=0.4)) == []


def test_an_accent_stays_with_its_letter(tokenizer):
    assert decode(tokenizer, "a cafe\u0301 here", {"caf": 0.9}, Decoder("paper")) == ["cafe\u0301"]


def test_all_pieces_of_a_touched_word_carry_its_label(tokenizer):
    post = Post("you zqxjv here", (Span(5, 6),))
    [tokens] = tokenizer.encode([post.text])
    assert (
        "".join(post.text[row[START] : row[END]] for row in tokens[token_targets(post, tokens) > 0])
        == "zqxjv"
    )


def test_a_special_token_in_a_comment_is_text_also_on_a_worker(tokenizer):
    for copy in (tokenizer, pickle.loads(pickle.dumps(tokenizer))):
        assert copy.suffix[0] not in copy.encode(["a </s> b"])[0][:, ID]


@given(texts=st.lists(TEXTS, min_size=1, max_size=4))
def test_tokens_lie_in_order_inside_their_text_whatever_its_neighbours(tokenizer, texts):
    for text, tokens in zip(texts, tokenizer.encode(texts), strict=True):
        shown = tokens[shown_tokens(tokens)]
        [alone] = tokenizer.encode([text])
        assert np.array_equal(shown, alone[shown_tokens(alone)])
        assert all(before[END] <= after[START] for before, after in pairwise(shown))
        for start, end in shown[:, [START, END]]:
            assert 0 <= start < end <= len(text)
            assert text[start:end] == text[start:end].strip()


@given(counts=st.lists(st.integers(0, 200), min_size=1, max_size=4), size=st.integers(16, 70))
def test_windows_own_each_token_once_with_context_on_both_sides_within_its_passage(tokenizer, counts, size):
    tokens, ends = np.arange(sum(counts), dtype=np.int32)[:, None].repeat(4, axis=1), np.cumsum(counts)
    found = windows(tokens, tokenizer, size, ends)
    assert found.ids[found.is_own].tolist() == list(range(sum(counts)))
    for ids, is_own, first in zip(found.each(found.ids), found.each(found.is_own), found.firsts, strict=True):
        assert len(ids) <= size and (ids[0], ids[-1]) == (*tokenizer.prefix, *tokenizer.suffix)
        assert len(set(ends.searchsorted(ids[1:-1], "right"))) == 1 and ids[is_own][0] == first
        assert is_own[1] == (first in (0, *ends)) and is_own[-2] == (ids[is_own][-1] + 1 in ends)


@given(texts=st.lists(st.text('.!\n "aU\u3002\0Mr', max_size=12), max_size=4))
def test_texts_end_to_end_have_the_breaks_that_each_has_alone(texts):
    for unit in ("sentence", "paragraph"):
        alone = [
            origin + each
            for origin, text in zip(origins_of(texts), texts, strict=False)
            for each in breaks_of_all([text], unit)
        ]
        assert breaks_of_all(texts, unit).tolist() == alone


@given(texts=st.lists(TEXTS, min_size=1, max_size=4), seed=st.integers(0, 99), gaps=st.booleans())
def test_the_fast_scorer_is_the_official_metric(tokenizer, texts, seed, gaps):
    random = np.random.default_rng(seed)
    gold = [Post(text, spans_from_offsets(np.flatnonzero(random.random(len(text)) < 0.3))) for text in texts]
    tokens = tokenizer.encode(texts)
    predictions = TokenPredictions.of(tokens, [random.random(len(rows), np.float32) for rows in tokens])
    decoders = [
        Decoder("paper", fill_gaps=gaps, whole_words=seed % 2),
        Decoder("relative", fill_gaps=gaps),
        Decoder("relative", fill_gaps=gaps, floor=0.8),
        Decoder("relative", fill_gaps=gaps, floor=0.8, scope="post"),
    ]
    for decoder, scores in zip(
        decoders, DecoderScorer(predictions, gold).scores(decoders, predictions), strict=True
    ):
        assert scores[0] == pytest.approx(f1_per_post(decoder.posts(texts, predictions), gold))


@given(tops=st.lists(st.floats(0, 0.99), min_size=1, max_size=30), allowed=st.integers(0, 31))
def test_the_lowest_floor_lets_just_the_allowed_posts_through(tops, allowed):
    word = np.array([[5, 0, 4, 1]], np.int32)
    harmless = TokenPredictions.of([word] * len(tops), np.array(tops, np.float32)[:, None])
    floor = lowest_floor(harmless.scores, allowed)

    def marked(floor):
        return sum(
            bool(post.spans)
            for post in Decoder("relative", floor=floor).posts(["word"] * len(tops), harmless)
        )

    assert marked(floor) <= allowed
    assert allowed >= len(tops) or marked(floor - 0.002) > allowed


@given(
    tops=st.lists(st.floats(0, 1), min_size=1, max_size=9),
    threshold=st.integers(1, 100),
    kind=st.sampled_from(["paper", "relative"]),
)
def test_a_post_has_spans_when_its_score_reaches_the_threshold(tops, threshold, kind):
    words = np.array([[5, 0, 4, 1], [6, 5, 9, 1]], np.int32)
    tops = np.round(tops, 3).astype(np.float32)
    predictions = TokenPredictions.of(
        [words[:0], *[words] * len(tops)], [tops[:0], *np.stack([tops / 2, tops], axis=1)]
    )
    posts = Decoder(kind).at(threshold / 100).posts(["", *["some word"] * len(tops)], predictions)
    assert [post.score for post in posts] == pytest.approx([0, *tops], abs=1e-6)
    assert all(bool(post.spans) == (post.score >= threshold / 100) for post in posts)


def test_a_recipe_can_fix_the_decoder():
    assert candidates(DecoderSettings(kind="paper"), [0.1]) == [Decoder("paper")]
    assert candidates(DecoderSettings(ratio=0.5, floor=0.3), [0.1]) == [
        Decoder("relative", ratio=0.5, floor=0.3)
    ]
