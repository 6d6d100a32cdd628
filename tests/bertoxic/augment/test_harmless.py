from random import Random

import pytest

from bertoxic import Post, Recipe
from bertoxic.augment.harmless import roughen
from bertoxic.training.corpus import Corpus


def test_a_share_of_the_content_words_is_replaced_and_half_the_sentences_are_cut():
    random = Random(0)
    copies = [roughen(Post("the house " * 10), 0.3, ["other"], random).text for _ in range(1000)]
    the, house, other = (" ".join(copies).count(word) for word in ("the ", "house", "other"))
    assert other / (house + other) == pytest.approx(0.3, abs=0.02)
    assert the == pytest.approx(house + other, rel=0.1)
    assert sum(len(copy.split()) <= 10 for copy in copies) == pytest.approx(500, abs=50)


def test_no_rude_word_is_put_into_a_harmless_sentence(tiny_keys, tiny_encoder):
    corpus = Corpus.for_recipe(Recipe.from_keys(tiny_keys))
    words = corpus.unmarked_words(tiny_encoder)
    assert "idiot" in corpus.tokenizers[tiny_encoder].words()
    assert "the" in words and "idiot" not in words
