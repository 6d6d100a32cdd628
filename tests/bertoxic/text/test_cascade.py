import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.voting import Cascade, average
from bertoxic.text.words import WordTokenizer

PIECES = ["idiot", "odd", "fine", " ", " ", ". ", "\n", "\u3002", "\u0301"]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=1, max_size=4)
WEIGHTS = st.tuples(*[st.integers(1, 5)] * 3)
CHEAP, EXPENSIVE = {"idiot": 0.9, "odd": 0.1}, {"idiot": 0.7, "odd": 0.8, "fine": 0.2}


def opinion(member, texts):
    tokens = WordTokenizer().encode(texts)
    rows = zip(texts, tokens, strict=True)
    return TokenPredictions.of(
        tokens,
        [np.float32([member.get(text[start:end], 0) for start, end in own[:, 1:3]]) for text, own in rows],
    )


def predict(cascade, texts, read, weights=(1, 1, 1)):
    def mean_of(weights, texts):
        read.extend(texts if 0 in weights else [])
        return average([opinion(member, texts) for member in (EXPENSIVE, CHEAP, CHEAP)], weights, texts)

    return cascade.predict(dict(enumerate(weights)), mean_of, texts)


def test_what_is_passed_on_gets_the_weighted_mean():
    found = predict(Cascade(0.5, [False, True, True], "sentence"), ["idiot odd", "odd"], [], (6, 1, 1))
    assert np.allclose(found.probabilities, [0.75, 0.625, 0.1])
    assert found.probabilities.dtype == np.float32


def test_the_expensive_members_read_only_the_sentences_over_the_cut():
    found = predict(
        Cascade(0.5, [False, True, True], "sentence"), ["odd. fine idiot. fine", "odd"], read := []
    )
    assert read == [" fine idiot. "]
    assert np.allclose(found.probabilities, [0.1, 0, 0.2 / 3, 2.5 / 3, 0, 0, 0.1])
    predict(Cascade(0.5, [False, True, True], "post"), ["odd. fine idiot. fine", "odd"], read := [])
    assert read == ["odd. fine idiot. fine"]


@given(TEXTS, st.sampled_from([0, 0.05, 0.5, 1]), st.sampled_from(["sentence", "post"]), WEIGHTS)
def test_a_cascade_gives_what_its_cut_was_fitted_on_and_without_a_cut_the_vote(texts, cut, unit, weights):
    cascade, members = (
        Cascade(cut, [False, True, True], unit),
        [opinion(each, texts) for each in (EXPENSIVE, CHEAP, CHEAP)],
    )
    found, numbered = predict(cascade, texts, [], weights).probabilities, dict(enumerate(weights))
    assert np.allclose(found, cascade.replay(members, numbered, texts).probabilities)
    assert cut or np.allclose(found, average(members, numbered, texts).probabilities)
    alone = [predict(cascade, [text], [], weights).probabilities for text in texts]
    assert np.allclose(found, np.concatenate(alone))
