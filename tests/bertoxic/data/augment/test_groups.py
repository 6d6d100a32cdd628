import re
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.data.augment.groups import GROUPS, count_marked, mentions

SENTENCES = ["Many people came to the fair.", "I am glad.", "Ask the editor, please!", "No slot here."]
NAMES = [[*group.adjectives, *(form for noun in group.nouns for form in noun)] for group in GROUPS]


def names(text, group):
    return any(re.search(rf"\b{name}\b", text, re.IGNORECASE) for name in group)


def test_each_sentence_names_a_group_and_all_groups_are_named():
    made = mentions(SENTENCES, 200, Random(0))
    assert len(made) == 200 and not any("slot" in text for text in made)
    assert all(any(names(text, group) for group in NAMES) for text in made)
    assert all(any(names(text, group) for text in made) for group in NAMES)
    assert mentions(SENTENCES, 50, Random(0)) == made[:50]


@given(st.text(max_size=20), st.text(max_size=20), st.integers(0, 99))
def test_any_text_around_the_slot_will_do(before, after, seed):
    [text] = mentions([f"{before} people {after}"], 1, Random(seed))
    assert any(names(text, group) for group in NAMES)


def test_sentences_without_a_slot_give_none():
    assert mentions(["Xin chào các bạn."], 5, Random(0)) == []


def test_a_name_that_is_often_marked_is_often_swapped_in():
    marked = count_marked([Post("Gay gays, deaf", (Span(0, 8),))] * 50)
    plain, weighted = (mentions(SENTENCES, 400, Random(0), each) for each in ({}, marked))
    assert (
        sum(names(text, ["gays?"]) for text in plain) < 30 < 170 < sum(names(t, ["gays?"]) for t in weighted)
    )
    assert all(any(names(text, group) for text in weighted) for group in NAMES)
