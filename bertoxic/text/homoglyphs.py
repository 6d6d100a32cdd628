"""Letters that pass for others: Unicode's confusable characters, small capitals and stray accents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

# A language uses a letter if this share of its posts has it, and any at all if that share has some.
LETTER_SHARE, LANGUAGE_SHARE = 0.002, 0.05
# Unicode's names give away small capitals, boxed letters and letters with a stroke.
_NAMED = re.compile(r"LATIN (?:\w+ )?LETTER (?:SMALL CAPITAL |DOTLESS |OPEN )?([A-Z])(?: WITH .*)?$")
# Accents, underlines and strokes that any script can take. The vowel signs of a script are not among them.
_DECORATION = re.compile("[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]")
_VIETNAMESE = re.compile(
    "(ngh?|[cgknpt]h|tr|gi|qu|[bcdđghklmnprstvx])?(([aeiouy][\u0302\u0306\u031b]?){1,3})(ch|n[gh]|[cmnpt])?"
)
_TONE = re.compile("[\u0300\u0301\u0303\u0309\u0323]")
_RUSSIAN_OR_GREEK = re.compile("[\u0430-\u044f\u0451]+|[\u03ac-\u03ce]+", re.IGNORECASE)


def alphabet_of(texts: Sequence[str]) -> str:
    """The letters and accents beyond ASCII that belong to the language of these posts."""
    used = [
        {each for each in set(unicodedata.normalize("NFC", text)) if latin(each) not in (None, each)}
        for text in texts
        if not text.isascii()
    ]
    counts = Counter(each for letters in used for each in {*letters, *(own.lower()[0] for own in letters)})
    usual = (each for each, count in counts.items() if count >= LETTER_SHARE * len(texts))
    return "".join(sorted(usual)) if sum(map(bool, used)) >= LANGUAGE_SHARE * len(texts) else ""


def script_of(character: str) -> str:
    return "LATIN" if "LATIN" in (name := unicodedata.name(character, "")) else name.partition(" ")[0]


@lru_cache(maxsize=1 << 16)
def latin(character: str) -> str | None:
    """The ASCII letter that it passes for. Empty for a decoration, and None if there is no such letter."""
    if character.isascii() or _DECORATION.match(character):
        return character if character.isascii() else ""
    forms = [unicodedata.normalize("NFD", character)[0]]
    if unicodedata.category(character) in ("Ll", "Lu") or script_of(character) == "LISU":
        forms += _confusables(forms[0])
        # Unicode lists Cyrillic ka with the letter kra, and only that with the small capital K.
        forms += [each for form in forms[1:] for each in _confusables(form)]
        forms[1:] = sorted(forms[1:], key=lambda form: " WITH " in unicodedata.name(form, ""))
    for form in forms:
        if found := _NAMED.search(unicodedata.name(form, "")):
            # It also takes every upright stroke for an l.
            capital = "I" if form == "l" else found[1]
            return capital if character.isupper() else found[1].lower()
    return None


def _confusables(character: str) -> list[str]:
    from confusable_homoglyphs.confusables import confusables_data

    forms = (_DECORATION.sub("", each["c"]) for each in confusables_data.get(character, ()))
    return sorted(form for form in forms if len(form) == 1)


@lru_cache(maxsize=1 << 16)
def is_foreign(character: str, alphabet: str | None) -> bool:
    """Whether it passes for ASCII, and the language lacks it. An unknown language may have any accent."""
    if latin(character) in (None, character):
        return False
    if alphabet is None:
        return script_of(character) == "LATIN" and "SMALL CAPITAL" in unicodedata.name(character)
    return character not in alphabet and character.lower() not in alphabet


def unmasked(word: str, alphabet: str | None, near_latin: bool, near_others: bool) -> Sequence[str]:
    """What to read for each of its characters, given which scripts the rest of its text surely has."""
    others = [each for each in word if each.isalpha() and script_of(each) != "LATIN"]
    latins = sum(script_of(each) == "LATIN" for each in word)
    if not others and _VIETNAMESE.fullmatch(_TONE.sub("", unicodedata.normalize("NFD", word.lower()), 1)):
        return word
    is_foreign_script = any(is_foreign(each, alphabet) for each in others)
    # A real Russian or Greek word may happen to have only letters that look Latin.
    is_odd = latins or (not near_others and (near_latin or not _RUSSIAN_OR_GREEK.fullmatch(word)))
    if all(map(latin, others)) and (latins > len(others) or not others or (is_foreign_script and is_odd)):
        read = {each: latin(each) or "" for each in {*others, *(e for e in word if is_foreign(e, alphabet))}}
    else:
        script = script_of(others[0]) if latins <= len(others) else "LATIN"
        read = {
            e: "" if is_foreign(e, alphabet) and not latin(e) else _in_script(e, script) for e in set(word)
        }
    return [read.get(each, each) for each in word]


@lru_cache(maxsize=1 << 12)
def _in_script(letter: str, script: str) -> str:
    """A Latin letter in a Russian word stands for its Cyrillic twin."""
    twins = _confusables(letter) if letter.isascii() and letter.isalpha() and script != "LATIN" else []
    return next((each for each in twins if script_of(each) == script and latin(each)), letter)
