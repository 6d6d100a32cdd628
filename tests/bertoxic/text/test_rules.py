"""Paragraphs, masking and phrases, on a model that gives each word a fixed probability."""

import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError
from bertoxic.text.decoding import Decoder, TokenPredictions
from bertoxic.text.predicting import predict_posts
from bertoxic.text.segments import breaks_of_all
from bertoxic.text.tokens import as_words

TOXICITY = {"stupid": 0.9, "garbage": 0.8, "wanker": 0.3, "silly": 0.19, "odd": 0.11}
SENTENCES = st.lists(st.sampled_from([*TOXICITY, "the"]), min_size=1, max_size=4).map(" ".join)
POSTS = st.lists(st.tuples(SENTENCES, st.sampled_from([". ", "!\n"])).map("".join), max_size=4).map("".join)


def model(texts):
    words = [list(re.finditer(r"\w+|\S", text)) for text in texts]
    tokens = [as_words([each.start() for each in own], [each.end() for each in own]) for own in words]
    answers = [np.array([TOXICITY.get(each[0].lower(), 0) for each in own], np.float32) for own in words]
    return TokenPredictions.of(tokens, answers)


def predict(text, mask=False, kind="relative", **decoder):
    return predict_posts(model, Decoder(kind, **{"ratio": 0.5, "floor": 0.2} | decoder), ["", text], mask)[1]


def marked(text, **decoder):
    return [text[span.start : span.end] for span in predict(text, **decoder).spans]


def stars(post):
    return {place for place, character in enumerate(post.text) if character == "*"}


def test_words_are_compared_within_their_paragraph_unless_the_decoder_was_stored_otherwise():
    text = "A wanker\nstupid.\nHow silly."
    assert marked(text) == ["wanker", "stupid"]
    assert marked(text, scope="post") == ["stupid"]


@pytest.mark.parametrize(
    ("unit", "masked"),
    [
        (True, "Hi, Dr. No. He is a ******. That is ******.\nBye."),
        ("sentence", "Hi, Dr. No. *************** ***************\nBye."),
        ("post", "*" * 43 + "\n****"),
    ],
)
def test_masking_hides_what_a_worse_word_keeps_out_of_the_spans(unit, masked):
    text = "Hi, Dr. No. He is a wanker. That is stupid.\nBye."
    assert marked(text) == ["stupid"]
    assert predict(text, unit).text == masked
    assert predict("How odd.", unit).text == "How odd."


@given(POSTS, POSTS, POSTS, st.sampled_from(["post", "paragraph"]), st.sampled_from(["paper", "relative"]))
def test_no_sentence_before_or_after_uncovers_a_word(before, text, after, scope, kind):
    alone, within = (predict(each, True, kind, scope=scope) for each in (text, before + text + after))
    assert {len(before) + place for place in stars(alone)} <= stars(within)
    assert {at for at in alone.offsets() if text[at] != " "} <= stars(alone)
    assert len(alone.text) == len(text)
    assert alone.spans == predict(text, False, kind, scope=scope).spans
    assert bool(stars(alone)) == bool(alone.spans)


def test_sentences_begin_after_a_stop_or_a_line_break():
    text = 'The U.S. is, Mr. X said, "big." So?! 3.5 it is\r\n\r\n好。はい'
    assert [text[place] for place in breaks_of_all([text], "sentence")] == ["S", "3", "好", "は"]


def test_an_allowed_phrase_is_never_marked_and_hides_no_insult_beside_it():
    allow = ["garbage collector"]
    assert marked("wanker garbage collector") == ["garbage"]
    assert marked("wanker garbage collector", allow=allow) == ["wanker"]
    assert marked("stupid GARBAGE \n Collector garbage", allow=allow) == ["stupid", "garbage"]
    assert marked("garbage collectors. garbage, collector", allow=allow) == ["garbage", "garbage"]
    quiet = predict("The garbage collector.", True, allow=allow)
    assert (quiet.text, quiet.spans, quiet.score) == ("The garbage collector.", (), 0)


def test_a_denied_phrase_is_marked_at_any_threshold_and_outshines_nothing():
    assert marked("A wanker, and a n00b.", deny=["N00B"]) == ["wanker", "n00b"]
    post = predict("A n00b, not n00bs.", True, deny=["n00b"], floor=1)
    assert (post.text, post.score, post.spans[0].score) == ("A ****, not n00bs.", 1, 1)


@pytest.mark.parametrize(
    ("phrase", "written"),
    [
        ("đồ ngốc", unicodedata.normalize("NFD", "ĐỒ\u00a0 NGỐC")),
        ("straße", "STRASSE"),
        ("fool", "\uff46\uff4f\u200b\uff4f\uff4c"),
        ("you're (a|b)+", "You\u2019re (a | b)+"),
        ("バカ", "\uff8a\uff9e\uff76"),
        ("कुत्ता", "कुत्ता"),
        ("🖕", "🖕"),
    ],
)
def test_phrases_are_plain_text_in_any_form(phrase, written):
    assert marked(f"ﬁne _{written}_ \ud83d", deny=[phrase]) == [written]
    assert marked("you're a कुत्ताओं fools", deny=[phrase]) == []


def test_the_phrase_that_holds_the_other_wins():
    rules = {"allow": ["kill", "nuke the cache"], "deny": ["kill yourself", "nuke", "cache lover"]}
    assert marked("kill it, kill yourself", **rules) == ["kill yourself"]
    assert marked("nuke the cache, nuke them", **rules) == ["nuke"]
    assert marked("nuke the cache lover", **rules) == ["cache lover"]
    with pytest.raises(BertoxicError, match="both allowed and denied"):
        marked("", allow=["a  b"], deny=["A b"])


def test_an_unknown_unit_is_refused():
    with pytest.raises(BertoxicError, match="word, sentence or post, not 'line'"):
        predict("", "line")
