"""Disguises, markup and links, from the tokens to the mask of a trained model."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertoxic import BertoxicError, Detector, Recipe, train
from bertoxic.models.backbones.encoders import load_tokenizer
from bertoxic.text.homoglyphs import alphabet_of
from bertoxic.text.normalizing import Normalizer
from bertoxic.text.phrases import Phrases
from bertoxic.text.tokenizer_files import read_tokenizer, write_tokenizer
from bertoxic.text.words import WORDS_FILE, WordTokenizer

ENGLISH = Normalizer("")
# Cyrillic, Greek, small capitals and accents.
TWINS = {
    "i": "\u0456\u03b9\u026aí\u0131",
    "d": "\u0501\u1d05đ",
    "o": "\u043e\u03bf\u1d0fóø",
    "t": "\u0442\u1d1bţ",
}
TWINS |= {"m": "\u043c\u1d0d", "r": "\u0280ř", "n": "\u0274ñ"}
MARKUP = ["**{}**", "_{}_", "~~{}~~", "||{}||", "`{}`", "**_{}_**", "<b>{}</b>", "[i]{}[/i]"]
LINKS = [
    *("https://example.org/books/the-idiot", "HTTP://IDIOT.EXAMPLE/a?b=moron#idiot", "www.idiot.example"),
    *(
        "example.org/idiot",
        "idiot.com",
        "t.co/idiot",
        "IDIOT.COM/IDIOT",
        "idiot@münchen.de",
        "https://example.org/The_Idiot_(moron)",
    ),
    *("idiot@example.org", "a.moron+idiot@mail.example.co.uk", "https://example.org:80/a,idiot"),
]


def plain(text, normalizer=ENGLISH):
    return normalizer.normalize([text])[0].text


@pytest.fixture(scope="module")
def model():
    keys = {"model.kind": "ngram", "ngram.min_steps": 60, "ngram.rows": 4096, "data.train": "sample:train"}
    return train(Recipe.from_keys(keys | {"data.harmless": "sample:harmless", "decoder.floor": 0.3}))


def marked(post):
    return [post.text[span.start : span.end] for span in post.spans]


@st.composite
def disguises(draw):
    word = draw(st.sampled_from(["idiot", "moron"]))
    letters = [draw(st.sampled_from(each + TWINS[each])) for each in word]
    at, way = draw(st.integers(0, 4)), draw(st.sampled_from(["", "\u0332", "\u0336\u0489", ".", "-", 3, 7]))
    if isinstance(way, int):
        # A stretched m or r in a word could be a double one.
        return word, "".join(
            letters[:at] + [letters[at]] * (way if word[at] in "io" else 1) + letters[at + 1 :]
        )
    return word, way.join(word) if way in (".", "-") else "".join(each + way for each in letters)


@settings(max_examples=150)
@given(disguises(), st.sampled_from(["{}", *MARKUP]))
def test_a_disguise_does_not_lower_a_score_and_is_hidden_whole(model, disguise, markup):
    word, written = disguise
    texts = [f"You are such a {word}.", f"You are such a {markup.format(written)}."]
    (bare, disguised), masked = model.predict(texts), model.predict(texts[1:], mask=True)[0]
    assert disguised.score == pytest.approx(bare.score, abs=2e-4)
    assert (marked(bare), marked(disguised)) == ([word], [written])
    assert masked.text == f"You are such a {markup.format('*' * len(written))}."


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("This is sh!t, a$$hole, $hit, dumb@ss, b@stard", "This is shit, asshole, shit, dumbass, bastard"),
        ("This is \u0455hit, you \u0430\u0455\u0455", "This is shit, you ass"),
        ("you \u0430$$, @$$hole, \u0456.d.\u0456.\u043e.t", "you ass, asshole, idiot"),
        ("a m o r o n, an a s s h o l e, plan a b c d", "a moron, an asshole, plan abcd"),
        ("fuuuck, asssss, foool, stupidddd, iiidiot", "fuck, ass, fool, stupid, idiot"),
        ("<p>fool</p>id<b></b>iot **f**k**", "   fool    idiot f**k"),
        ("\U0001f178\U0001f173\U0001f178\U0001f17e\U0001f183", "IDIOT"),
    ],
)
def test_what_is_read(written, read):
    assert plain(written) == read


@pytest.mark.parametrize(
    "text",
    [
        "Ты сука, а сор и рост не он",  # noqa: RUF001
        "Це ніс і рот",  # noqa: RUF001
        "Είσαι ηλίθιος και το ξέρεις",
        "Đồ ngu, đi ngủ đi, con chó",
        "तुम बेवकूफ़ हो, 哈哈哈哈, ㅋ",
        "idiot!You pay $5, KKK, it's a B movie, 2 * 3 * 4, a_b_cd, idiot.he said, f*** you, @name",
    ],
)
def test_real_words_and_signs_stay(text):
    assert plain(text) == plain(text, Normalizer()) == Normalizer().normalize([text, text])[1].text
    assert plain(text).replace("\u110f", "ㅋ") == text.replace("\u095e", "\u092b\u093c")


def test_a_language_keeps_its_own_letters():
    turkish = Normalizer(alphabet_of(["Çok s\u0131k gelir", "Şu göz"] * 5))
    assert plain("s\u0131k ÇÖŞ mórón", turkish) == "s\u0131k ÇÖŞ moron"
    assert alphabet_of(["A café"] + ["A cup"] * 30) == ""
    russian = Normalizer(alphabet_of(["Ты сука, а не сор"]))  # noqa: RUF001
    assert plain("c\u0443\u043aa in \u0441\u043e\u0440", russian) == "сука in \u0441\u043e\u0440"


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_an_encoder_reads_the_same_plain_form_after_saving(family, encoder_of, tmp_path):
    texts, new = ["an idiot here", "an **\u026ad\u0456ót** here"], load_tokenizer(encoder_of(family))
    for normalizer in (ENGLISH, None):
        write_tokenizer(new.using(normalizer), tmp_path / "saved.json")
        json.loads((tmp_path / "saved.json").read_bytes())
        bare, disguised = (each[:, 0] for each in read_tokenizer(tmp_path / "saved.json").encode(texts))
        assert np.array_equal(bare, disguised) == bool(normalizer)


def test_a_stored_model_keeps_its_spans_and_masks_whole_words(model, tmp_path):
    model.save(tmp_path / "new")
    (shutil.copytree(tmp_path / "new", tmp_path / "old") / "tokenizer.json").write_bytes(WORDS_FILE)
    new, old = (Detector.load(tmp_path / name) for name in ("new", "old"))
    texts = ["You are such a m\u043er\u043en.", "See example.org/idiot"]
    assert [bool(post.spans) for post in new.predict(texts)] == [True, False]
    assert [marked(post) for post in old.predict(texts)] == [[], ["idiot"]]
    assert old.predict(["You idiot#head"], mask=True)[0].text == "You **********"


@pytest.mark.parametrize("link", LINKS)
def test_nothing_inside_a_link_is_marked(model, link):
    strict = replace(model, decoder=replace(model.decoder, deny=("idiot", "moron")))
    for detector in (model, strict):
        for text in (
            f"You idiot {link} moron",
            f"You idiot ({link}), moron",
            f"[idiot]({link})",
            f"idiot...{link}",
        ):
            [post] = detector.predict([text], 0.01, mask=True)
            assert link in post.text and "idiot" not in post.text.replace(link, "")
            assert post.offsets().isdisjoint(range(text.index(link), text.index(link) + len(link)))


def test_mentions_and_code_are_text(model):
    posts = model.predict(["Thanks @idiot_luck_42, that fixed it.", "Set `TERM=idiot` and retry."])
    assert all("idiot" in marked(post) for post in posts)


WORDS = ["idiot", "moron", "you", "id*ot", "st#pid", "f**k", "i.d.i.o.t", "id€ot", "mor.n"]
BETWEEN = [" ", "\n", "\r\n", "\t", ", ", "! ", " (", ") ", " - ", "</b> <b>", "\u2028"]


@given(st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(BETWEEN)), max_size=6), st.floats(0.01, 1))
def test_a_mask_changes_only_characters_of_words_and_each_word_wholly(model, pieces, threshold):
    text = "".join(word + between for word, between in pieces)
    whole = "".join(rf"({re.escape(w)}|\*{{{len(w)}}}){re.escape(between)}" for w, between in pieces)
    assert re.fullmatch(whole, model.predict([text], threshold, mask=True)[0].text)
    for unit in ("sentence", "post"):
        lines = model.predict([text], threshold, mask_unit=unit)[0].text.splitlines()
        assert list(map(len, lines)) == list(map(len, text.splitlines()))


@given(
    st.lists(st.text("ai s$!*_.@:/<b>\u0332\u043eó😂\n", max_size=20) | st.sampled_from(LINKS), max_size=4)
)
def test_tokens_stay_in_order_and_depend_on_no_other_text(texts):
    tokenizer = WordTokenizer().using(ENGLISH)
    for text, tokens in zip(texts, tokenizer.encode(texts), strict=True):
        assert np.array_equal(tokens, tokenizer.encode([text])[0])
        assert (np.diff([0, *tokens[:, 1:3].flatten(), len(text)]) >= 0).all()


def test_a_missing_text_gets_an_empty_answer(model):
    assert [post.to_dict() for post in model.predict([None, np.nan, pd.NA])] == [
        {"text": "", "spans": [], "score": 0}
    ] * 3
    assert model.predict(pd.DataFrame({"id": [1, 2], "text": ["Hi", None]})) == model.predict(["Hi", ""])
    with pytest.raises(BertoxicError, match="number 2 is of type int"):
        model.predict(["a", 7])


def denied(text, *deny, allow=(), normalizer=ENGLISH):
    [(_, found)] = Phrases(allow, deny, normalizer).find([text])
    return [text[span.start : span.end] for span in found]


KILIBIK, GERIZEKALI = "k\u0131l\u0131b\u0131k", "gerizekal\u0131"


@pytest.mark.parametrize("normalizer", [ENGLISH, Normalizer(), Normalizer("\u0131İçş")], ids=str)
@pytest.mark.parametrize(
    ("phrase", "written"),
    [
        (KILIBIK, "KILIBIK"),
        ("KILIBIK", KILIBIK),
        (GERIZEKALI, "GERİZEKALI"),
        ("GERİZEKALI", GERIZEKALI),
        *(("code monkey", each) for each in ("c\u043ede m\u1d0fnkey", "coode monkeyyyy", "code m.o.n.k.e.y")),
        *(("ass", each) for each in ("a$$", "aass", "assssss")),
        ("bad.example.com", "bad.example.com"),
    ],
)
def test_a_denied_phrase_is_caught_in_disguise(phrase, written, normalizer):
    assert denied(f"A **{written}** here", phrase, normalizer=normalizer) == [written]


def test_a_phrase_catches_no_other_word():
    deny = ("ass", "asses", "god", "coño", "ngu", "bad.example.com", "moron")
    assert denied("as good, assess a cono, đi ngủ, example.com, mórón", *deny) == ["mórón"]
    assert denied("s\u0131k SIK", "sik", normalizer=Normalizer("\u0131")) == ["SIK"]
    assert denied("looser loser", "loser", allow=("looser",)) == ["loser"]
    assert denied("KILIBIK m\u043eron", KILIBIK, "moron", normalizer=None) == []
    assert Phrases(("niger",), (), ENGLISH).find(["nigger"]) == [((), ())]


def test_a_stored_model_matches_its_phrases_as_it_did(model, tmp_path):
    replace(model, decoder=replace(model.decoder, deny=("table",))).save(tmp_path / "saved")
    assert Detector.load(tmp_path / "saved").predict(["A tablle"])[0].score == 1
    manifest = json.loads((path := tmp_path / "saved" / "detector.json").read_bytes())
    del manifest["decoder"]["exact_phrases"]
    path.write_text(json.dumps(manifest | {"format": 2}))
    assert [post.score == 1 for post in Detector.load(path.parent).predict(["A tablle", "A table"])] == [
        False,
        True,
    ]
