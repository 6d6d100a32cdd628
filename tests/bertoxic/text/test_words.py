"""How a word is written changes neither its tokens nor the word that they point to."""

import unicodedata

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.core.spans import spans_from_offsets
from bertoxic.models.backbones.encoders import load_tokenizer
from bertoxic.text import sentences
from bertoxic.text.characters import PlainText
from bertoxic.text.decoding import spread_maximum
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.subwords import SubwordTokenizer
from bertoxic.text.tokens import END, ID, OPENS_WORD, START, shown_tokens
from bertoxic.training.targets.batching import token_targets

INVISIBLE = "\x00\x1b\x7f\xad\u200b\u200d\u202e\u2060\ufe0f\ufeff\u3164"
SYMBOLS = ["😂", "🙄🙄", "❤️", "👍🏽", "👨‍👩‍👧", "★", "™", "\U0001fae8", "\ud83d"]


@pytest.fixture(scope="module", params=["bert", "roberta", "xlm-roberta"])
def tokenizer(request, encoder_of):
    return load_tokenizer(encoder_of(request.param))


def read(tokenizer, text):
    """The ids that the model sees, and the words that it can mark."""
    [tokens] = tokenizer.encode([text])
    bounds = []
    for _, start, end, opens_word in tokens[shown_tokens(tokens)].tolist():
        bounds.append((start if opens_word else bounds.pop()[0], end))
    return tokens[:, ID].tolist(), [text[start:end] for start, end in bounds]


@pytest.mark.parametrize("symbol", SYMBOLS, ids=ascii)
def test_a_symbol_at_a_word_is_read_as_one_beside_it(tokenizer, symbol):
    for form in ("an idiot{0}", "{0}idiot here", "stupid{0}and late"):
        spaced = " ".join(form.format(f" {symbol} ").split())
        assert read(tokenizer, form.format(symbol)) == read(tokenizer, spaced)


@pytest.mark.parametrize("symbol", SYMBOLS, ids=ascii)
def test_a_symbol_in_a_word_is_part_of_it(tokenizer, symbol):
    for word in (f"id{symbol}iot", symbol.join("idiot")):
        assert read(tokenizer, f"an {word} here") == (
            read(tokenizer, "an idiot here")[0],
            ["an", word, "here"],
        )


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 16), st.sampled_from(INVISIBLE)), min_size=1, max_size=4))
def test_invisible_characters_change_nothing(tokenizer, insertions):
    text = plain = "What an idiot. Go"
    for at, character in sorted(insertions, reverse=True):
        text = text[:at] + character + text[at:]
    ids, words = read(tokenizer, text)
    assert all(word == word.strip(INVISIBLE) for word in words)
    without = dict.fromkeys(map(ord, INVISIBLE))
    assert (ids, [word.translate(without) for word in words]) == read(tokenizer, plain)
    found = SentenceSplitter().split(text)
    assert [text[span.start : span.end].translate(without) for span in found] == ["What an idiot.", "Go"]


@pytest.mark.parametrize("first", [0xFF41, 0x1D41A, 0x24D0], ids=["wide", "bold", "circled"])
def test_a_compatibility_form_is_read_as_its_letters(tokenizer, first):
    word = "".join(chr(first + ord(letter) - ord("a")) for letter in "idiot")
    assert read(tokenizer, f"\ufb01ne {word}\uff01") == (
        read(tokenizer, "fine idiot!")[0],
        ["\ufb01ne", word, "\uff01"],
    )


@pytest.mark.parametrize("text", ["Đồ ngu, đéo hiểu", "너 바보야", "バカだ", "Blöder Kerl"])
def test_decomposed_accents_change_nothing(tokenizer, text):
    ids, words = read(tokenizer, unicodedata.normalize("NFD", text))
    assert (ids, [unicodedata.normalize("NFC", word) for word in words]) == read(tokenizer, text)


@given(st.text(st.sampled_from("e\u0301\u0323\ufb01\u200b😂\u200d \u1100\u1161\u3131") | st.characters()))
def test_plain_text_points_into_the_text_in_order(text):
    plain = PlainText.of(text).without_touching_symbols(lambda parts: len(parts) % 2 == 0)
    places = [plain.as_given(at, at + 1) for at in range(len(plain.text))]
    assert places == sorted(places)
    assert all(0 <= start < end <= len(text) for start, end in places)


def test_sentencepiece_reads_a_typed_special_token_as_text_and_a_clause_as_pieces():
    special = ["<s>", "</s>", "<unk>"]
    pieces = [*special, "▁", *"as</>", "你是", "笨蛋", "มึง", "โง่"]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    backend.add_special_tokens(special)
    tokenizer = SubwordTokenizer(backend)
    assert read(tokenizer, "a</s>") == read(tokenizer, "a")
    # A stored model does not take <s> for markup.
    ids, words = read(tokenizer.using(None), "a</s> <s> \uff1c/s\uff1e")
    assert min(ids) >= len(special) and "".join(words) == "a</s><s>\uff1c/s\uff1e"
    assert read(tokenizer, "你是笨蛋 มึงโง่")[1] == ["你是", "笨蛋", "มึง", "โง่"]


def test_wordpiece_does_not_give_up_on_a_long_clause():
    pieces = ["[UNK]", "a", *(mark + letter for letter in "โง่" for mark in ("", "##"))]
    backend = tokenizers.Tokenizer(tokenizers.models.WordPiece({each: at for at, each in enumerate(pieces)}))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    ids, words = read(SubwordTokenizer(backend), "โง่" * 100)
    assert 0 not in ids and words == ["โ", "ง่"] * 100


@settings(max_examples=30)
@given(st.sets(st.integers(0, 39)))
def test_targets_and_sentences_get_the_spans_that_touch_them(tokenizer, offsets):
    post = Post("You zqxjv 😂😂. A  fool!\n\nSo it is, Dr. No", spans_from_offsets(offsets))
    [tokens] = tokenizer.encode([post.text])
    shown = tokens[shown_tokens(tokens)]
    touched = np.array([bool(offsets & set(range(start, end))) for start, end in shown[:, [START, END]]])
    expected = spread_maximum(touched, shown[:, OPENS_WORD] > 0)
    assert token_targets(post, tokens)[shown_tokens(tokens)].tolist() == expected.tolist()
    splitter = SentenceSplitter()
    for place, sentence in zip(splitter.split(post.text), splitter.posts(post), strict=True):
        assert sentence.offsets() == {at - place.start for at in offsets if place.start <= at < place.end}


def test_a_long_line_reaches_punkt_in_pieces_and_splits_the_same(monkeypatch):
    units = ["Ask Dr. No about it.", "A fool!", "and on " * 700 + "it goes."] * 3 + ["Yes."] * 900
    punkt, lengths = sentences._punkt(tuple(SentenceSplitter().abbreviations)), []
    split = punkt.span_tokenize
    monkeypatch.setattr(punkt, "span_tokenize", lambda text: lengths.append(len(text)) or split(text))
    text = " ".join(units)
    assert SentenceSplitter().split(text) == [Span(*bounds) for bounds in split(text)]
    assert max(lengths) < 3000 and sum(lengths) < 1.5 * len(text)
