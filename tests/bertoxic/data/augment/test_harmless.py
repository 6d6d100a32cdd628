from collections import Counter
from random import Random

import pytest

from bertoxic import Post, Recipe
from bertoxic.data.augment.harmless import roughen
from bertoxic.data.sources import lookalike_comments
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.targets.posts import span_sources


def test_a_share_of_the_content_words_is_replaced_and_half_the_sentences_are_cut():
    random = Random(0)
    copies = [roughen(Post("the house " * 10), 0.3, ["other"], random).text for _ in range(1000)]
    the, house, other = (" ".join(copies).count(word) for word in ("the ", "house", "other"))
    assert other / (house + other) == pytest.approx(0.3, abs=0.02)
    assert the == pytest.approx(house + other, rel=0.1)
    assert sum(len(copy.split()) <= 10 for copy in copies) == pytest.approx(500, abs=50)


def test_no_rude_word_is_put_into_a_harmless_sentence(tiny_keys, tiny_encoder):
    corpus = corpus_for(Recipe.from_keys(tiny_keys))
    words = corpus.unmarked_words(tiny_encoder)
    assert "idiot" in corpus.tokenizers[tiny_encoder].words()
    assert "the" in words and "idiot" not in words


def added_by_lookalikes(recipe, times):
    corpus = corpus_for(recipe)
    plain, added = (
        Counter(source.original for source in span_sources(variant, corpus))
        for variant in (recipe, recipe.replace({"train.harmless_lookalikes": times}))
    )
    return added - plain


def test_each_lookalike_is_shown_as_often_as_asked_and_has_no_span(tiny_keys):
    added = added_by_lookalikes(Recipe.from_keys(tiny_keys), 3)
    assert added == {Post(text): 3 for text in lookalike_comments()}


def test_a_lookalike_that_false_alarms_are_counted_on_is_not_trained_on(tiny_keys, tmp_path):
    comments, file = lookalike_comments(), tmp_path / "harmless.txt"
    file.write_text("\n".join(comments[:10]))
    added = added_by_lookalikes(Recipe.from_keys(tiny_keys | {"data.harmless": str(file)}), 1)
    assert added.keys() == {Post(text) for text in comments[10:]}
