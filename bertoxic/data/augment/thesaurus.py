"""Synonyms from WordNet: NLTK's copy, or else the system's."""

import io
import os
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from bertoxic.core.errors import MissingResourceError

Thesaurus = dict[str, list[str]]


def build_thesaurus(words: Iterable[str]) -> Thesaurus:
    """The sorted synonyms of those words that have any."""
    location = find_wordnet()
    try:
        wordnet = _open_wordnet(str(location))
        return {word: synonyms for word in sorted(set(words)) if (synonyms := _synonyms(wordnet, word))}
    except Exception as error:  # NLTK's parser fails in many ways, depending on the damage.
        raise _damaged(f"WordNet at {location}", error) from None


def find_wordnet() -> Any:
    """NLTK's pointer to its own WordNet, or the folder of the system's."""
    import nltk.data

    damage = None
    for resource in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        try:
            return nltk.data.find(resource)
        except LookupError:
            continue
        except BadZipFile as error:
            damage = _damaged("NLTK's corpora/wordnet.zip", error)
    folder = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))
    if not (folder / "data.noun").is_file():
        raise damage or MissingResourceError(
            "The EDA operations sr and ri need WordNet, which is not installed. "
            "Run `python -m nltk.downloader wordnet` or `sudo apt-get install wordnet-base`."
        )
    return folder


def _damaged(what: str, error: Exception) -> MissingResourceError:
    cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
    return MissingResourceError(
        f"{what} is damaged ({cause}). Fetch it again with `python -m nltk.downloader --force wordnet`, "
        "or remove it and run `sudo apt-get install --reinstall wordnet-base`."
    )


@cache
def _open_wordnet(place: str) -> Any:
    """`place` only tells copies apart, as NLTK's pointers cannot be compared."""
    import nltk.data
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    class EnglishWordNet(WordNetCorpusReader):
        def open(self, file: str) -> Any:
            # Debian leaves out this list of topic names, which synonyms do not use.
            if file == "lexnames":
                return io.StringIO("".join(f"{index} topic.{index} 0\n" for index in range(45)))
            return super().open(file)

        def map_wn(self, version: str = "wordnet") -> None:
            """Skips the mapping to other languages, which needs another download."""

    location = find_wordnet()
    if isinstance(location, Path):
        location = str(location)
        nltk.data.path.append(location)  # NLTK reads nothing outside this list.
    with warnings.catch_warnings(action="ignore"):
        return EnglishWordNet(location, None)


def _synonyms(wordnet: Any, word: str) -> list[str]:
    names = {name for synset in wordnet.synsets(word) for name in synset.lemma_names()}
    return sorted({name.replace("_", " ").lower() for name in names} - {word})
