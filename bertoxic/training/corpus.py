"""Everything that training reads, prepared once for any number of recipes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from bertoxic.augment.eda import NEED_SYNONYMS, vocabulary
from bertoxic.augment.thesaurus import Thesaurus, build_thesaurus
from bertoxic.data.downloads import data_file
from bertoxic.data.hatexplain import HATEXPLAIN_FILE, HateXplain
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
        return cls.prepare(
            load_splits(recipe.data),
            [recipe.model.encoder],
            synonyms=any(operation in NEED_SYNONYMS for operation in recipe.eda.operations),
            hatexplain=recipe.hatexplain.filter != "none",
        )

    @classmethod
    def prepare(cls, splits: Splits, encoders: Iterable[str], *, synonyms: bool, hatexplain: bool) -> Self:
        extra = HateXplain.read(data_file(HATEXPLAIN_FILE)) if hatexplain else HateXplain([], 0)
        corpus = cls(
            Splits(splits.train, splits.dev, [], splits.harmless_tuning, []),
            splits.versions() | ({"hatexplain": digest(extra.rated)} if hatexplain else {}),
            {encoder: load_tokenizer(encoder) for encoder in encoders},
            build_thesaurus(vocabulary(splits.train)) if synonyms else {},
            extra,
        )
        texts = [post.text for post in splits.train + splits.dev] + splits.harmless_tuning
        corpus.splitter.remember(texts)
        texts += [sentence.text for sentence in corpus.train_sentences + corpus.dev_sentences]
        texts += [" ".join(post.words) for post in extra.rated]
        for tokenizer in corpus.tokenizers.values():
            tokenizer.remember(texts)
        return corpus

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
