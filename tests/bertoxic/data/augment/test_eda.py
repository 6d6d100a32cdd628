from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.core.errors import MissingResourceError
from bertoxic.core.soft_labels import character_shares
from bertoxic.data.augment.eda import augment, vocabulary
from bertoxic.data.augment.thesaurus import build_thesaurus, find_wordnet
from bertoxic.recipe.schema import OPERATIONS

THESAURUS = {"idiot": ["dolt", "half wit"], "house": ["home"], "the": ["never"]}
TOXIC = {"idiot", "dolt", "half", "wit", "zonk"}
WORDS = st.lists(
    st.sampled_from(["idiot", "Idiot!", "(zonk)", "house", "house,", "the", "😀"]), min_size=1, max_size=20
)


def labelled(words, separator=" "):
    text, spans = "", []
    for word in words:
        core = word.strip("!(),")
        if core.lower() in TOXIC:
            spans.append(Span(len(text) + word.index(core), len(text) + word.index(core) + len(core)))
        text += word + separator
    return Post(text, tuple(spans))


@given(WORDS, st.sampled_from(OPERATIONS), st.floats(0.01, 1), st.sampled_from([" ", "\n  "]), st.integers())
def test_labels_follow_their_words(words, operation, alpha, separator, seed):
    copy = augment(labelled(words, separator), operation, alpha, THESAURUS, Random(seed))
    marked = "".join(copy.text[offset] for offset in sorted(copy.offsets()))
    cores = [word.strip("!(),") for word in copy.text.split()]
    assert "".join(marked.split()) == "".join(core for core in cores if core.lower() in TOXIC)
    assert "never" not in copy.text


@pytest.mark.parametrize(("alpha", "changed"), [(0.01, 1), (0.3, 3), (0.85, 8)])
def test_alpha_is_the_share_of_words_changed(alpha, changed):
    def apply(operation, words):
        return augment(Post(" ".join(words)), operation, alpha, THESAURUS, Random(0)).text.split()

    assert apply("sr", ["house"] * 10).count("home") == changed
    assert sorted(apply("ri", ["house"] * 10)) == ["home"] * changed + ["house"] * 10
    assert len(apply("rd", ["house"] * 10)) == 10 - changed
    swapped = apply("rs", "abcdefghij")
    assert sorted(swapped) == list("abcdefghij")
    assert 0 < sum(a != b for a, b in zip(swapped, "abcdefghij", strict=True)) <= 2 * changed


def test_deletion_leaves_a_word():
    assert augment(Post("idiot", (Span(0, 5),)), "rd", 1, {}, Random(0)) == Post("idiot", (Span(0, 5),))


def test_only_content_words_are_looked_up():
    assert vocabulary([Post("The (Idiot) isn't 42 x2, you half-wit!")]) == {"idiot", "half-wit"}


def test_real_wordnet():
    try:
        find_wordnet()
    except MissingResourceError as error:
        pytest.skip(str(error))
    thesaurus = build_thesaurus(["idiot", "cars", "zqxj"])
    assert {"moron", "half-wit"} <= set(thesaurus["idiot"]) and "idiot" not in thesaurus["idiot"]
    assert "cable car" in thesaurus["cars"]
    assert "zqxj" not in thesaurus


def test_missing_wordnet_names_both_ways_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    with pytest.raises(MissingResourceError, match=r"nltk\.downloader wordnet.*wordnet-base"):
        build_thesaurus(["idiot"])


@given(WORDS, st.sampled_from(OPERATIONS), st.floats(0.01, 1), st.integers())
def test_soft_labels_follow_their_words_as_gold_ones_do(words, operation, alpha, seed):
    gold = labelled(words)
    soft = Post(gold.text, tuple(Span(span.start, span.end, 0.25) for span in gold.spans))
    gold, soft = (augment(post, operation, alpha, THESAURUS, Random(seed)) for post in (gold, soft))
    assert soft.text == gold.text
    assert character_shares(soft) == [share / 4 for share in character_shares(gold)]
