"""From networks' answers to predicted posts. It is the same whether torch or ONNX Runtime runs them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import MaskUnit, Post
from bertoxic.text.decoding import Decoder, TokenPredictions
from bertoxic.text.segments import breaks_of_all, origins_of
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokens import START, Tokenizer, Tokens
from bertoxic.text.windows import Windows, windows

T = TypeVar("T")
Head = Literal["tokens", "sentences"]

POSTS_AT_ONCE, CHUNK_CHARACTERS = 2000, 500_000


class Predictor(Protocol):
    @property
    def context(self) -> str:
        """What its token head reads at once: a sentence or the post."""

    @property
    def window(self) -> int: ...

    def probabilities(self, head: Head, windows: Windows) -> NDArray[np.float32]:
        """How likely each owned token is toxic, or under the sentence head each window."""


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
    table: Any = texts  # Going through a table gives the names of its columns.
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        if list(getattr(table, "column_names", getattr(table, "columns", table))).count("text") != 1:
            raise BertoxicError("The table has no one column `text`. Give predict the column of comments.")
        texts = table["text"].to_pylist() if hasattr(table["text"], "to_pylist") else table["text"]
    posts: list[Post] = []
    texts = (text if isinstance(text, str) else _missing(text, at) for at, text in enumerate(texts, 1))
    for chunk in in_chunks(texts, len, POSTS_AT_ONCE):
        posts += decoder.posts(chunk, predict(chunk), unit)
    return posts


def _missing(text: object, number: int) -> str:
    """An empty cell, as JSON, NumPy and pandas write it, is an empty text."""
    if str(text) not in ("None", "nan", "<NA>"):
        # Not its value, which may hold a post, as a server's errors end up in logs.
        raise BertoxicError(f"Text number {number} is of type {type(text).__name__}, not a string.")
    return ""


def predict_tokens(network: Predictor, tokenizer: Tokenizer, texts: Sequence[str]) -> TokenPredictions:
    tokens = tokenizer.encode(texts)
    found = TokenPredictions.of(tokens, [_tagged(network, tokenizer, texts, tokens)])
    return replace(found, normalizer=tokenizer.normalizer)


def windows_of(
    texts: Sequence[str], tokens: Sequence[Tokens], tokenizer: Tokenizer, size: int, context: str
) -> Windows:
    """Each post or sentence is read apart from the others, so that no other text sways an answer."""
    table, counts = np.concatenate(tokens), list(map(len, tokens))
    origins = origins_of(texts)
    # A token of white space at a text's end may say that it starts beyond it.
    starts = np.minimum(table[:, START] + origins[:-1].repeat(counts), origins[1:].repeat(counts))
    passages = np.concatenate([np.cumsum(counts), starts.searchsorted(breaks_of_all(texts, context))])
    return windows(table, tokenizer, size, passages)


def _tagged(
    network: Predictor, tokenizer: Tokenizer, texts: Sequence[str], tokens: Sequence[Tokens]
) -> NDArray[np.float32]:
    if not any(map(len, tokens)):
        return np.zeros(0, np.float32)
    return network.probabilities(
        "tokens", windows_of(texts, tokens, tokenizer, network.window, network.context)
    )


def predict_sentences(network: Predictor, tokenizer: Tokenizer, texts: Sequence[str]) -> list[float]:
    """How likely each sentence is toxic. One that fills several windows is as toxic as the worst of them."""
    tokens, toxicity = tokenizer.encode(texts), np.zeros(len(texts))
    if any(counts := list(map(len, tokens))):
        read = windows_of(texts, tokens, tokenizer, network.window, "post")
        owners = np.cumsum(counts).searchsorted(read.firsts, "right")
        np.maximum.at(toxicity, owners, network.probabilities("sentences", read))
    return toxicity.tolist()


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
    is_read = np.isin(np.arange(len(texts)), read).repeat(list(map(len, tokens)))
    answers = np.zeros(len(is_read), np.float32)
    answers[is_read] = _tagged(
        tagger, tokenizer, [texts[post] for post in read], [tokens[post] for post in read]
    )
    predictions = TokenPredictions.of(tokens, [answers])
    counts = in_toxic_sentence[origins[predictions.post] + predictions.starts]
    return replace(
        predictions, probabilities=predictions.probabilities * counts, normalizer=tokenizer.normalizer
    )
