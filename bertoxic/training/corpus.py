"""Everything that training reads, prepared once for any number of recipes."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from bertoxic.core.spans import Post
from bertoxic.data.augment.groups import count_marked
from bertoxic.data.hashes import post_key
from bertoxic.data.sources import lookalike_comments
from bertoxic.data.splits import Splits, folds_of
from bertoxic.detector import Detector
from bertoxic.models.backbones.encoders import load_encoder
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.recipe.layers import Layer
from bertoxic.recipe.schema import Recipe
from bertoxic.text.homoglyphs import alphabet_of
from bertoxic.text.normalizing import Normalizer
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokens import Tokenizer
from bertoxic.training.bounds import unmarked_sentences
from bertoxic.training.inputs import Inputs, possible_in
from bertoxic.training.targets.batch import Example
from bertoxic.training.warm_start import tokenizer_of

KEPT_EXAMPLES = 200_000
KEPT_ENCODERS = 2
KEPT_AUGMENTATIONS = 8


@dataclass
class Corpus:
    """Can be pickled and sent to a machine that has neither the data nor WordNet."""

    inputs: Inputs
    """Without the holdout and the harmless report half: what is not here cannot leak."""
    versions: dict[str, str]
    tokenizers: dict[str, Tokenizer]
    lookalikes: list[Post]
    splitter: SentenceSplitter = field(default_factory=SentenceSplitter)
    head_layers: Sequence[Sequence[Layer]] = ()
    """What the heads of other trials may read, so that one pass of a frozen encoder serves them all."""
    normalizer: Normalizer = field(default_factory=Normalizer)
    base: Detector | None = None
    """The model that training starts from. It is set where the training runs."""
    fold: tuple[int, int] | None = None
    """If it lacks a fold: that one's number, and how many there are."""
    # What a warm worker keeps from one trial to the next.
    graphs: dict = field(default_factory=dict, init=False)
    augmented: dict[tuple[str, int, Post], list[Post]] = field(default_factory=dict, init=False)
    """What a user's function has made of a post, under a seed."""
    _examples: dict[tuple[str, int], dict[Hashable, list[Example]]] = field(default_factory=dict, init=False)
    _synthetic: dict[Hashable, list[Post]] = field(default_factory=dict, init=False)
    _encoders: dict[str, FrozenEncoder] = field(default_factory=dict, init=False)
    _folds: dict[int, list[tuple[list[Post], "Corpus"]]] = field(default_factory=dict, init=False)

    @classmethod
    def prepare(
        cls, inputs: Inputs, tokenizers: dict[str, Tokenizer], head_layers: Sequence[Sequence[Layer]] = ()
    ) -> Self:
        splits = replace(inputs.splits, holdout=[], harmless_report=[])
        judging = inputs.splits.judging_keys()
        lookalikes = [Post(text) for text in lookalike_comments() if post_key(text) not in judging]
        corpus = cls(
            replace(inputs, splits=splits), inputs.versions(), tokenizers, lookalikes, head_layers=head_layers
        )
        texts = [post.text for post in splits.train] + [label.text for label in splits.post_labels]
        corpus.normalizer = Normalizer(alphabet_of(texts))
        corpus._remember()
        return corpus

    def start_from(self, base: Detector) -> None:
        """With its own tokenizer, as the one under the encoder's name may have changed since."""
        self.base, self.tokenizers = base, dict.fromkeys(self.tokenizers, tokenizer_of(base))
        self._remember()

    def _remember(self) -> None:
        if not self.tokenizers:
            return  # Sentences take longer to find than a small network to train, and it may need none.
        texts = [post.text for post in self.splits.train + self.splits.dev] + self.inputs.tuning.texts
        self.splitter.remember(texts)
        texts += [sentence.text for sentence in self.train_sentences + self.dev_sentences]
        texts += [" ".join(post.words) for post in self.inputs.hatexplain.rated]
        texts += self.inputs.comments + self.inputs.unlabelled + [post.text for post in self.inputs.rated]
        self.tokenizers = {name: each.using(self.normalizer) for name, each in self.tokenizers.items()}
        for tokenizer in self.tokenizers.values():
            tokenizer.remember(texts)

    @property
    def splits(self) -> Splits:
        return self.inputs.splits

    def folds(self, count: int) -> list[tuple[list[Post], "Corpus"]]:
        """Each fold's posts, and a corpus that has neither them nor anything that is made from them."""
        if count not in self._folds:
            folds = enumerate(folds_of(self.splits, count))
            self._folds[count] = [(posts, self._without(posts, (number, count))) for number, posts in folds]
        return self._folds[count]

    def _without(self, posts: list[Post], fold: tuple[int, int]) -> "Corpus":
        texts = {post.text for post in posts}
        splits = replace(self.splits, train=[post for post in self.splits.train if post.text not in texts])
        other = replace(self, inputs=replace(self.inputs, splits=splits), fold=fold)
        other.augmented = self.augmented
        other.graphs, other._examples, other._encoders = self.graphs, self._examples, self._encoders  # noqa: SLF001
        return other

    def share_of(self, added: list[Post]) -> list[Post]:
        """A fold's model gets the same share of the added posts as of the training posts."""
        if self.fold is None:
            return added
        number, count = self.fold
        return [post for place, post in enumerate(added) if place % count != number]

    def trained_on(self, recipe: Recipe) -> list[str]:
        lookalikes = self.lookalikes if any(possible_in(recipe)("train.harmless_lookalikes")) else []
        return self.inputs.trained_on(recipe) + [post.text for post in lookalikes]

    def versions_for(self, recipe: Recipe) -> dict[str, str]:
        unused = self.inputs.unused_by(recipe)
        return {name: version for name, version in self.versions.items() if name not in unused}

    def examples_for(self, encoder: str, window: int) -> dict[Hashable, list[Example]]:
        """The examples that earlier trials made, to be added to."""
        if sum(map(len, self._examples.values())) > KEPT_EXAMPLES:
            self._examples.clear()
        return self._examples.setdefault((encoder, window), {})

    def frozen_encoder(self, name: str) -> FrozenEncoder:
        encoder = self._encoders.pop(name, None) or FrozenEncoder(load_encoder(name))
        self._encoders[name] = encoder
        for oldest in list(self._encoders)[:-KEPT_ENCODERS]:
            del self._encoders[oldest]
        return encoder

    def unmarked_words(self, encoder: str) -> list[str]:
        return sorted(
            word for word in self.tokenizers[encoder].words() if word.lower() not in self.rude_words
        )

    @cached_property
    def rude_words(self) -> set[str]:
        """Those that stand in a span at least a third of the time, in lower case."""
        marked = count_marked(self.splits.train)
        used = Counter(re.findall(r"\w+", " ".join(post.text for post in self.splits.train).lower()))
        return {word for word, count in marked.items() if 3 * count >= used[word]}

    @cached_property
    def train_sentences(self) -> list[Post]:
        return [sentence for post in self.splits.train for sentence in self.splitter.posts(post)]

    @cached_property
    def dev_sentences(self) -> list[Post]:
        return [sentence for post in self.splits.dev for sentence in self.splitter.posts(post)]

    @cached_property
    def harmless_sentences(self) -> list[Post]:
        counted_on = set(map(post_key, self.inputs.tuning.texts))
        sentences = unmarked_sentences(self.splits.train, self.splitter)
        return [Post(text) for text in sentences if post_key(text) not in counted_on]

    def synthetic(self, key: Hashable, make: Callable[[], list[Post]]) -> list[Post]:
        """Augmented posts, kept for the trials that ask for the same."""
        posts = self._synthetic.pop(key, None) or make()
        self._synthetic = dict([*self._synthetic.items(), (key, posts)][-KEPT_AUGMENTATIONS:])
        return posts
