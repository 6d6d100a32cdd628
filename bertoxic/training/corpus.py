"""Everything that training reads, prepared once for any number of recipes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from bertoxic.augment.eda import NEED_SYNONYMS, vocabulary
from bertoxic.augment.thesaurus import Thesaurus, build_thesaurus
from bertoxic.data.hatexplain import HateXplain, load_hatexplain
from bertoxic.data.splits import Splits, load_splits
from bertoxic.models.encoders import load_tokenizer
from bertoxic.recipe import Recipe, digest
from bertoxic.sentences import SentenceSplitter
from bertoxic.spans import Post
from bertoxic.tokens import Tokenizer


@dataclass
class Corpus:
    """Can be pickled and sent to a machine that has neither the data nor WordNet."""

    splits: Splits
    """Without the holdout and the harmless report half: what is not here cannot leak."""
    versions: dict[str, str]
    tokenizers: dict[str, Tokenizer]
    thesaurus: Thesaurus
    hatexplain: HateXplain
    splitter: SentenceSplitter = field(default_factory=SentenceSplitter)

    @classmethod
    def for_recipe(cls, recipe: Recipe) -> Self:
        splits = load_splits(recipe.data)
        needs_synonyms = any(operation in NEED_SYNONYMS for operation in recipe.eda.operations)
        return cls.prepare(
            splits,
            load_hatexplain() if recipe.hatexplain.filter != "none" else HateXplain([], 0),
            build_thesaurus(vocabulary(splits.train)) if needs_synonyms else {},
            {recipe.model.encoder: load_tokenizer(recipe.model.encoder)},
        )

    @classmethod
    def prepare(
        cls, splits: Splits, extra: HateXplain, thesaurus: Thesaurus, tokenizers: dict[str, Tokenizer]
    ) -> Self:
        corpus = cls(
            Splits(splits.train, splits.dev, [], splits.harmless_tuning, []),
            splits.versions() | ({"hatexplain": digest(extra.rated)} if extra.rated else {}),
            tokenizers,
            thesaurus,
            extra,
        )
        texts = [post.text for post in splits.train + splits.dev] + splits.harmless_tuning
        corpus.splitter.remember(texts)
        texts += [sentence.text for sentence in corpus.train_sentences + corpus.dev_sentences]
        texts += [" ".join(post.words) for post in extra.rated]
        for tokenizer in corpus.tokenizers.values():
            tokenizer.remember(texts)
        return corpus

    def versions_for(self, recipe: Recipe) -> dict[str, str]:
        unused = "hatexplain" if recipe.hatexplain.filter == "none" else None
        return {name: version for name, version in self.versions.items() if name != unused}

    def unmarked_words(self, encoder: str) -> list[str]:
        """The encoder's words, but for those that stand in a span at least a third of the time."""
        spans = (post.text[span.start : span.end] for post in self.splits.train for span in post.spans)
        marked, used = _count_words(spans), _count_words(post.text for post in self.splits.train)
        rude = {word for word, count in marked.items() if 3 * count >= used[word]}
        return sorted(word for word in self.tokenizers[encoder].words() if word.lower() not in rude)

    @cached_property
    def train_sentences(self) -> list[Post]:
        return [sentence for post in self.splits.train for sentence in self.splitter.posts(post)]

    @cached_property
    def dev_sentences(self) -> list[Post]:
        return [sentence for post in self.splits.dev for sentence in self.splitter.posts(post)]

    @cached_property
    def harmless_sentences(self) -> list[Post]:
        """Span-free sentences of the posts that have spans: there, the raters looked and passed them by."""
        marked = (post for post in self.splits.train if post.spans)
        sentences = (sentence for post in marked for sentence in self.splitter.posts(post))
        counted_on = set(self.splits.harmless_tuning)
        return [sentence for sentence in sentences if not sentence.spans and sentence.text not in counted_on]


def _count_words(texts: Iterable[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+", " ".join(texts).lower()))
