"""From networks' answers to predicted posts. It is the same whether torch or ONNX Runtime runs them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Literal, Protocol, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.text.decoding import Decoder, TokenPredictions, origins_of
from bertoxic.text.segments import MaskUnit, breaks
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokens import START, Tokenizer, Tokens

T = TypeVar("T")
Head = Literal["tokens", "sentences"]

POSTS_AT_ONCE, CHUNK_CHARACTERS = 2000, 500_000
# Members that share a frozen encoder take turns on this much text, whose features are held meanwhile.
CHARACTERS_AT_ONCE = 60_000


class Predictor(Protocol):
    @property
    def context(self) -> str:
        """What its token head reads at once: a sentence or the post."""

    def probabilities(
        self, head: Head, posts: Sequence[Tokens], tokenizer: Tokenizer
    ) -> list[NDArray[np.float32]]:
        """For each post, how likely each token is toxic, or under the sentence head each window."""


def in_chunks(posts: Iterable[T], length: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Large enough to batch well, and small enough to keep memory flat however long the posts are."""
    chunk: list[T] = []
    characters = 0
    for post in posts:
        chunk.append(post)
        characters += length(post)
        if len(chunk) == most or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def predict_posts(
    predict: Callable[[Sequence[str]], TokenPredictions],
    decoder: Decoder,
    texts: Iterable[str],
    mask: bool | MaskUnit = False,
    mask_unit: MaskUnit | None = None,
) -> list[Post]:
    """Naming a unit asks for masking too, so that no slip publishes a post as it is."""
    unit = mask_unit or (mask if isinstance(mask, str) else "word" if mask else None)
    if unit not in (None, *get_args(MaskUnit)):
        raise BertoxicError(f"The unit of masking is word, sentence or post, not {unit!r}.")
    if isinstance(texts, str):
        raise BertoxicError("predict takes a list of texts. For one text, call predict([text]).")
    posts: list[Post] = []
    for chunk in in_chunks(texts, lambda text: len(text) if isinstance(text, str) else 0, POSTS_AT_ONCE):
        for number, text in enumerate(chunk, start=len(posts) + 1):
            if not isinstance(text, str):
                raise BertoxicError(f"Text number {number} is {text!r}, not a string.")
        posts += decoder.posts(chunk, predict(chunk), unit)
    return posts


def predict_tokens(network: Predictor, tokenizer: Tokenizer, texts: Sequence[str]) -> TokenPredictions:
    tokens = tokenizer.encode(texts)
    return TokenPredictions.of(tokens, _tagged(network, tokenizer, texts, tokens))


def passages(text: str, tokens: Tokens, context: str) -> list[Tokens]:
    """The stretches that are read apart from each other, so that no other text sways an answer."""
    starts = breaks(text, context) if context != "post" else []
    if not starts:
        return [tokens]
    edges = [0, *tokens[:, START].searchsorted(starts).tolist(), len(tokens)]
    return [tokens[first:last] for first, last in pairwise(edges)]


def _tagged(
    network: Predictor, tokenizer: Tokenizer, texts: Sequence[str], tokens: Sequence[Tokens]
) -> list[NDArray[np.float32]]:
    parts = [passages(text, own, network.context) for text, own in zip(texts, tokens, strict=True)]
    answers = iter(network.probabilities("tokens", [each for own in parts for each in own], tokenizer))
    return [np.concatenate([next(answers) for _ in own]) for own in parts]


def predict_sentences(network: Predictor, tokenizer: Tokenizer, texts: Sequence[str]) -> list[float]:
    """How likely each sentence is toxic. One that fills several windows is as toxic as the worst of them."""
    per_window = network.probabilities("sentences", tokenizer.encode(texts), tokenizer)
    return [float(probabilities.max(initial=0)) for probabilities in per_window]


def fuse_late(
    tagger: Predictor,
    classifier: Predictor,
    tokenizer: Tokenizer,
    splitter: SentenceSplitter,
    texts: Sequence[str],
) -> TokenPredictions:
    """The tagger's tokens count only inside the sentences that the classifier calls toxic."""
    sentences = [(post, span) for post, text in enumerate(texts) for span in splitter.split(text)]
    toxicity = predict_sentences(
        classifier, tokenizer, [texts[post][span.start : span.end] for post, span in sentences]
    )
    toxic = [each for each, probability in zip(sentences, toxicity, strict=True) if probability >= 0.5]
    origins = origins_of(texts)
    in_toxic_sentence = np.zeros(origins[-1], bool)
    for post, span in toxic:
        in_toxic_sentence[origins[post] + span.start : origins[post] + span.end] = True

    # Most posts of a real stream have no toxic sentence, and the tagger need not read those.
    tokens, read = tokenizer.encode(texts), sorted({post for post, _ in toxic})
    answers = _tagged(tagger, tokenizer, [texts[post] for post in read], [tokens[post] for post in read])
    tagged = dict(zip(read, answers, strict=True))
    predictions = TokenPredictions.of(
        tokens, [tagged.get(post, np.zeros(len(own), np.float32)) for post, own in enumerate(tokens)]
    )
    counts = in_toxic_sentence[origins[predictions.post] + predictions.starts]
    return replace(predictions, probabilities=predictions.probabilities * counts)


def average(members: Sequence[TokenPredictions], texts: Sequence[str]) -> TokenPredictions:
    """Members may split a text differently. Each token of the first gets its characters' highest mean."""
    return from_characters(members[0], [each.character_probabilities(texts) for each in members], texts)


def from_characters(
    lead: TokenPredictions, members: Sequence[NDArray[np.float32]], texts: Sequence[str]
) -> TokenPredictions:
    """The same average, from the members' `character_probabilities`."""
    return replace(lead, probabilities=lead.token_maxima(np.asarray(sum(members) / len(members)), texts))


def turns_of(texts: Sequence[str]) -> Iterator[list[str]]:
    """The texts in groups of about `CHARACTERS_AT_ONCE`."""
    for _, numbers in groupby(range(len(texts)), (origins_of(texts) // CHARACTERS_AT_ONCE).item):
        yield [texts[number] for number in numbers]
