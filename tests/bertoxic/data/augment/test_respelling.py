from random import Random

from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.data.augment.respelling import respell, toxic_words


@given(st.sampled_from(["idiot", "ass", "FOOL", "ngốc", "zzz"]), st.integers(0, 999))
def test_only_the_toxic_word_changes_and_its_span_follows(word, seed):
    post = Post(f"You {word}, go.", (Span(4, 4 + len(word)),))
    copy = respell(post, Random(seed))
    [span] = copy.spans
    assert (copy.text[: span.start], copy.text[span.end :]) == ("You ", ", go.")
    assert copy.text != post.text


def test_it_writes_as_people_do():
    made = {respell(Post("idiot", (Span(0, 5),)), Random(seed)).text for seed in range(600)}
    assert {"1d10t", "id*ot", "idi ot", "idoit", "idot", "idioot"} <= made
    # The model reads these as the word itself.
    assert made.isdisjoint({"i d i o t", "i.d.i.o.t", "idiooot", "id!ot"})


def test_stop_words_in_a_span_stay():
    assert [word[0] for word in toxic_words(Post("you are scum", (Span(0, 12),)))] == ["scum"]
