"""A word list: a word is as toxic as the share of its uses that the training posts mark."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Self

from bertoxic.core.spans import Post
from bertoxic.models.word_adapter import as_predictions
from bertoxic.models.word_model import WordModel
from bertoxic.text.decoding import Decoder

WORDS_FILE = "words.json"
# Every word counts as having had this many harmless uses besides, so that one marked use makes no insult.
PRIOR_USES = 2


class WordList(WordModel):
    def __init__(self) -> None:
        self.shares: dict[str, float] = {}

    def fit(self, posts: Sequence[Post]) -> None:
        used, marked = Counter[str](), Counter[str]()
        for post in posts:
            used.update(words := [word.casefold() for word in self.words(post.text)])
            if post.spans:
                marked.update(words if post.is_flagged else compress(words, self.labels(post)))
        shares = {word: round(count / (used[word] + PRIOR_USES), 4) for word, count in marked.items()}
        self.shares = dict(Counter(shares).most_common())

    def score_words(self, texts: Sequence[str]) -> list[list[float]]:
        return [[self.shares.get(word.casefold(), 0) for word in self.words(text)] for text in texts]

    def save(self, folder: Path) -> None:
        (folder / WORDS_FILE).write_text(json.dumps(self.shares, indent=0))

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls()
        model.shares = json.loads((folder / WORDS_FILE).read_bytes())
        return model


def word_list_baseline(train: Sequence[Post], texts: Sequence[str]) -> list[Post]:
    """The texts as a list of the training posts' words marks them. Nothing is tuned."""
    model = WordList()
    model.fit(train)
    return Decoder("paper").posts(texts, as_predictions(texts, model.score_words(texts))) if texts else []
