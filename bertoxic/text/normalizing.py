"""The plain form that a model reads: without disguises and markup, and with a placeholder for each link."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

import numpy as np

from bertoxic.text.characters import PlainText
from bertoxic.text.homoglyphs import is_foreign, latin, script_of, unmasked
from bertoxic.text.scripts import UNSPACED, is_unspaced

# What to read in place of the characters at some positions.
Changes = Iterator[tuple[int, str]]

_LETTER = rf"[^\W_{UNSPACED[1:-1]}]"
_WIDE = "¡¢£¤¥§©®€†"
_SIGNS = f"*#%^$@!&+|{_WIDE}"
_HOST = rf"(?:(?:{_LETTER}|-){{1,63}}+\.){{1,8}}"
_PATH = r"(?::\d+)?(?:[/?#](?:[^\s<>\"()\[\]\u3001\u3002]|\([^\s()]{0,99}\))*(?<![.,;:!?*~`|']))?"
_BARE = rf"(?<!{_LETTER})(?<!\w[.+-])"
# Without a scheme, "idiot.he said" is no link.
_DOMAIN = r"(?:(?:com|org|net|edu|gov|COM|ORG)\b(?:\.[a-z]{2}\b)?|(?:[a-z]{2}|info|app|dev|xyz)(?=/\w))"
_LINK = re.compile(
    rf"(?i:(?:https?|ftps?)://(?:[\w.:-]{{1,99}}@)?|\bwww\.){_LETTER}(?:[._-]{{0,2}}{_LETTER})*{_PATH}"
    rf"|{_BARE}[A-Za-z0-9](?:\.?[\w+%-]){{0,63}}+@{_HOST}(?:[a-z]{{2,24}}|[A-Z]{{2,24}})\b"
    rf"|{_BARE}{_HOST}{_DOMAIN}{_PATH}"
)
_EMPHASIS = re.compile(
    r"([*_~|`])(?<![^\W_].)(?<!\1.)(\1{0,2})(?!\1|\s).{1,300}?(?<!\s)(?<!\1)(\1\2)(?![^\W_]|\1)"
)
_TAG = re.compile(
    r"[<\[]/?(?:[abius]|em|strong|del|mark|code|span|spoiler|(p|br|div|li|quote)) ?/?[>\]]", re.I
)
_CONSONANT = "[b-df-hj-np-tv-xz]"
# A sign is a vowel only where the letters on one side of it cannot be a word.
_SIGN_FOR_LETTER = re.compile(
    rf"(?<=[a-z])(\$++)(?!\d)|(\${{1,3}})(?=[a-z])|\b{_CONSONANT}{{1,3}}([!@])(?={_CONSONANT})"
    rf"|(?<=[a-z]{{2}})([!@])(?={_CONSONANT}{{1,2}}\b)|\b[a-z]{{2}}(!)(?=[a-z]{{2}}\b)"
    r"|(@)(?=\$|ssh|ss\b)",
    re.IGNORECASE,
)
_LATIN = "[A-Za-z\u00c0-\u024f\u1e00-\u1eff]"
# In "a m o r o n" the first letter is the article.
_SPELT_OUT = re.compile(
    rf"(?<![^\W_])(?<!\w['\u2019])(?!(?i:a (?!s s|r s))(?:{_LATIN} ){{3}}{_LATIN}\b)"
    rf"{_LATIN}([ .*_-]){_LATIN}(?:\1{_LATIN})+(?![^\W_]|[*$@#!'\u2019-][\w*])"
)
_STRETCHED = re.compile(rf"([^\W\d_{UNSPACED[1:-1]}])\1\1+", re.IGNORECASE)
# Where a stretched letter is likely a double one, as in "bully", "ass" and "fool".
_DOUBLED = re.compile(r"[aeiouy]([bdfglmnprstz])\1+(?!\1)\w|[aeiouy][ls]|\wo+l", re.IGNORECASE)
_JOINT = rf"(?:[*#%^$@{_WIDE}]|(?<!\w{{3}})[!&+|]|[!|](?=\w{{1,2}}\b))[{_SIGNS}]*+"
_WITH_SIGNS = re.compile(
    rf"(?<!{_LETTER})(?:\$?{_LETTER}++(?:(?:{_JOINT}{_LETTER}++)+\$*|\$+)|\${_LETTER}+|{_LETTER}{{1,2}}\*\*+)"
)
# Such a joint is far more often punctuation, so it only keeps a mask from leaving a part of the word.
_WITH_A_GAP = re.compile(
    rf"(?i)\b(?:{_CONSONANT}{{1,2}}[._?-][a-z]++|[a-z]++[._?-]{_CONSONANT}{{1,2}})\b(?![./:]\S)"
)
_WORD = re.compile("[lofm]+")
_GAP = "\n" * 5
# Each begins with a set of signs, which `re` finds ten times as fast as it tries the patterns above.
_IN_LINK = re.compile(rf"[.:@](?:(?<=:)//|(?<=\w@)|(?<=(?i:www)\.)|(?<=\.){_DOMAIN})")
_IN_WORD = re.compile(rf"[{_SIGNS}](?:(?<=\$)|(?<=\w.)[\w{_SIGNS}]|(?<=@)ss)")
_SIGN = re.compile(
    rf"[.:{_SIGNS}_~`<\[](?:(?<=\$)|(?<![.:])(?=[^\s.!])(?<!\w_)|(?=//)|(?<=(?i:www)\.)|(?={_DOMAIN}))"
)
_REST_OF_WORD = re.compile(r"\S*")


@dataclass(frozen=True)
class Normalizer:
    alphabet: str | None = None
    """The letters beyond ASCII that the model's language has, from `alphabet_of`. None if it is unknown."""

    def normalize(self, texts: Sequence[str], keeps_links: bool = False, blank: str = "") -> list[PlainText]:
        """`blank` stands for each sign of emphasis. A space moves no offset, which is quicker."""
        plain = [PlainText.of(text) for text in texts]
        for number, (foreign, repeats) in enumerate(self._suspects([each.text for each in plain])):
            if (signs := _SIGN.findall(plain[number].text)) or foreign or repeats:
                plain[number] = self._normalized(
                    plain[number], keeps_links, blank, set(signs), foreign, repeats
                )
        return plain

    def _normalized(
        self, plain: PlainText, keeps_links: bool, blank: str, signs: set[str], foreign: bool, repeats: bool
    ) -> PlainText:
        if not signs.isdisjoint(".:@") and (found := [e.span() for e in _near(_IN_LINK, _LINK, plain.text)]):
            placeholders = {at: "http"[at - s : at - s + 1] for s, end in found for at in range(s, end)}
            plain = plain._replace(links=[plain.as_given(*span) for span in found])
            plain = plain.edited({} if keeps_links else placeholders)
        if foreign:
            plain = plain.edited(dict(self._letters(plain.text)), merges=True)
        for _ in signs.intersection("*_~|`<["):  # One kind of markup may hold another.
            plain = plain.edited(dict(_markup(plain.text, blank)))
        if in_word := not signs.isdisjoint(_SIGNS):
            plain = plain.edited(letters := dict(_signs(plain.text)))
            repeats |= bool(letters)
        # One disguise may hide another.
        for rule in (_spelt_out, _stretched) if repeats or foreign else ():
            plain = plain.edited(dict(rule(plain.text)), merges=True)
        if in_word and (words := [each.span() for each in _near(_IN_WORD, _WITH_SIGNS, plain.text)]):
            plain = plain._replace(words=[plain.as_given(*span) for span in words])
        return plain

    def _suspects(self, texts: Sequence[str]) -> list[list[bool]]:
        """Which may have foreign letters, and which single or repeated ones. Patterns are far slower."""
        points = np.frombuffer(_GAP.join(["", *texts, ""]).encode("utf-32-le"), np.uint32)
        lower, hints = points | 32, np.zeros((2, len(points)), bool)
        letter = lower - np.uint32(ord("a")) < 26
        if len(wide := (points > 127).nonzero()[0]):
            rare, places = np.unique(points[wide], return_inverse=True)
            kinds = np.array([_kind(chr(each), self.alphabet) for each in rare.tolist()])[places]
            letter[wide] = kinds == "l"
            hints[0, wide] = (kinds == "f") | (kinds == "o") & (letter[wide - 1] | letter[wide + 1])
            letter[wide] |= kinds == "o"
        single = letter[1:-1] & ~(letter[:-2] | letter[2:])
        hints[1, 3:-3] = single[:-4] & single[2:-2] & single[4:]
        hints[1, 2:] |= letter[2:] & (lower[2:] == lower[1:-1]) & (lower[2:] == lower[:-2])
        origins = list(accumulate((len(text) + len(_GAP) for text in texts), initial=0))
        return np.logical_or.reduceat(hints, origins, axis=1).T[:-1].tolist()

    def _letters(self, text: str) -> Changes:
        if text.isascii():
            return
        kinds = "".join([_kind(each, self.alphabet) for each in text])
        has_real_word = any(latin(each) is None for each in set(text) if _kind(each, self.alphabet) == "o")
        has_latin = "l" in kinds
        for word in _WORD.finditer(kinds):
            if "f" in word[0] or ("l" in word[0] and "o" in word[0]):
                start, written = word.start(), text[word.start() : word.end()]
                read = unmasked(written, self.alphabet, has_latin, has_real_word)
                yield from ((start + at, new) for at, new in enumerate(read) if new != written[at])


@lru_cache(maxsize=1 << 16)
def _kind(character: str, alphabet: str | None) -> str:
    """A Latin letter (l), another (o), one that is foreign to the alphabet (f), a mark (m), or a space."""
    if is_foreign(character, alphabet):
        return "f"
    if character.isalpha() and not is_unspaced(character) and script_of(character) != "HANGUL":
        return "l" if script_of(character) == "LATIN" else "o"
    return "m" if unicodedata.category(character)[0] == "M" else " "


def _near(hint: re.Pattern[str], pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """The matches of a pattern without white space, which is tried only where the hint matches."""
    end = 0
    while found := hint.search(text, end):
        start = max(end, text.rfind(" ", end, found.start()))
        end = rest.end() if (rest := _REST_OF_WORD.match(text, found.start())) else len(text)
        yield from pattern.finditer(text, start, end)


def disguised_words(text: str) -> list[tuple[int, int]]:
    """Where words have signs in them, as f**k and i.d.i.o.t do."""
    return [
        found.span() for pattern in (_WITH_SIGNS, _WITH_A_GAP, _SPELT_OUT) for found in pattern.finditer(text)
    ]


def _markup(text: str, blank: str) -> Changes:
    for found in _EMPHASIS.finditer(text):
        yield from ((at, blank) for at in (*range(found.start(), found.end(2)), *range(*found.span(3))))
    for found in _TAG.finditer(text):
        yield from ((at, " " if found[1] else "") for at in range(*found.span()))


def _signs(text: str) -> Changes:
    for found in _near(_IN_WORD, _SIGN_FOR_LETTER, text):
        yield from (
            (at, {"$": "s", "!": "i", "@": "a"}[text[at]]) for at in range(*found.span(found.lastindex or 0))
        )


def _spelt_out(text: str) -> Changes:
    return (
        (at, "") for found in _SPELT_OUT.finditer(text) for at in range(found.start() + 1, found.end(), 2)
    )


def _stretched(text: str) -> Changes:
    for found in _STRETCHED.finditer(text):
        start, end = found.span()
        is_inner = text[start - 1 : start].isalpha()
        # A word of one letter, such as KKK, is no longer form of another.
        if is_inner or text[end : end + 1].isalpha():
            kept = 2 if is_inner and _DOUBLED.match(text, start - 1) else 1
            yield from ((at, "") for at in range(start + kept, end))
