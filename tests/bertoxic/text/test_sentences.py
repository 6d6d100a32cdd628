from hypothesis import given, settings
from hypothesis import strategies as st

from bertoxic.runtime import punkt
from bertoxic.text.sentences import SentenceSplitter

PIECES = ["Dr", "no", "Yes", "A", "é", "3", "3.5", "u.s", "--", "😀", "कि", "你", *".. .. ..!?,\"')(\n\u201d"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_the_copy_splits_as_nltk_does(text):
    assert SentenceSplitter(punkt=punkt).split(text) == SentenceSplitter().split(text)
