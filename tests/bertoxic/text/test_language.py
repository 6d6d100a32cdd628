import random
import string

import pytest
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers

from bertoxic.data.sources import everyday_comments, load_posts
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.text.language import is_english, knows_only_english
from bertoxic.text.stop_words import STOP_WORDS
from bertoxic.text.subwords import SubwordTokenizer


def made_up(letters, count=300):
    draw = random.Random(0)
    return ["".join(draw.choices(letters, k=6)) for _ in range(count)]


def test_english_is_english():
    assert is_english(everyday_comments())
    assert is_english([post.text for post in load_posts("sample:train", DataSettings())])


@pytest.mark.parametrize(
    "texts",
    [
        made_up(string.ascii_lowercase),
        made_up("абвгдежзик"),
        # A clause without spaces is many words, so that a few English ones do not outweigh it.
        [f"{clause} you are" for clause in made_up([chr(0x4E00 + number) for number in range(500)], 50) * 2]
        + made_up([chr(0x5E00 + number) for number in range(500)], 100),
    ],
    ids=["latin", "cyrillic", "han"],
)
def test_other_text_is_not(texts):
    assert not is_english(texts)


def test_a_few_words_show_nothing():
    assert is_english(["idiot", "clown"] * 500) and is_english([])


@pytest.mark.parametrize(
    ("words", "english"),
    [
        ([*STOP_WORDS, *made_up(string.ascii_lowercase)], True),
        ([*STOP_WORDS, *made_up("абвгдежзик")], False),
        (made_up(string.ascii_lowercase), False),
    ],
    ids=["english", "multilingual", "another language"],
)
def test_a_vocabulary_shows_its_language(words, english):
    letters = [prefix + letter for letter in string.ascii_lowercase for prefix in ("", "##")]
    pieces = sorted({"?", *letters, *words})
    backend = Backend(models.WordPiece({piece: at for at, piece in enumerate(pieces)}, unk_token="?"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    assert knows_only_english(SubwordTokenizer(backend)) == english
