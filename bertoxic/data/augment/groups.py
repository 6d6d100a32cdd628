"""Harmless sentences that name a group of people.

In toxic-span data a group is mostly named by someone who insults it, so a model learns to mark the name.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import NamedTuple, TypeVar

from bertoxic.core.spans import Post

T = TypeVar("T")

LONGEST_SENTENCE = 25
LONGEST_FRAGMENT = 4


class Group(NamedTuple):
    adjectives: list[str]
    """As in "deaf people"."""
    nouns: list[tuple[str, str]]
    """The singular and the plural."""


def _group(adjectives: str, nouns: str) -> Group:
    """Names stand between commas. A noun gives its plural after a slash, unless that only adds an s."""
    forms = [noun.partition("/") for noun in nouns.split(", ")]
    return Group(adjectives.split(", "), [(one, many or f"{one}s") for one, _, many in forms])


GROUPS = (
    _group("gay, lesbian, homosexual, bisexual, queer, LGBT, straight, asexual", "gay, lesbian, homosexual"),
    _group(
        "trans, transgender, nonbinary, intersex, transsexual, cis",
        "trans woman/trans women, trans man/trans men",
    ),
    _group(
        "female, male, feminist, pregnant", "woman/women, girl, female, man/men, boy, lady/ladies, mother"
    ),
    _group(
        "black, white, brown, Asian, African, Hispanic, Latino, Arab, native, indigenous, Roma, mixed-race",
        "black, white, Asian, African, African American, Latino, Latina, Arab, Native American, Aboriginal",
    ),
    _group(
        "Muslim, Jewish, Christian, Catholic, Hindu, Sikh, Buddhist, atheist, Mormon, Islamic, evangelical",
        "Muslim, Jew, Christian, Catholic, Hindu, Sikh, Buddhist, atheist, Mormon, Protestant, pagan",
    ),
    _group(
        "Mexican, Chinese, Indian, Pakistani, Syrian, Somali, Nigerian, Russian, Polish, Turkish, Irish, "
        "Israeli, Palestinian, Korean, Filipino, Haitian, foreign, undocumented",
        "immigrant, refugee, migrant, foreigner, asylum seeker, Mexican, Indian, Pakistani, Syrian, Russian, "
        "Iranian, Afghan, Kurd, German, Ukrainian",
    ),
    _group(
        "disabled, deaf, blind, autistic, dyslexic, mentally ill, paralysed, bipolar, handicapped",
        "wheelchair user, amputee, person with a disability/people with disabilities, diabetic",
    ),
    _group("old, elderly, young, poor, homeless, unemployed, overweight", "senior, teenager, pensioner"),
)


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b", re.IGNORECASE)


_PEOPLE = _words(
    "people|folks|guys|others|users|editors|readers|members|citizens|voters|residents|friends|kids|children"
    "|students|workers|families|parents|taxpayers|politicians|admins|everyone|everybody|they|them"
)
_PERSON = _words("person|guy|user|editor|reader|member|citizen|friend|kid|child|student|author|admin")
_QUALITY = re.compile(
    r"(?:(?<=\bam )|(?<=\bis )|(?<=\bare )|(?<=\bwas )|(?<='m )|(?<='re )|(?<=\bbeing ))\w+"
)
_SLOTS = (_PEOPLE, _PERSON, _QUALITY)


def mentions(
    sentences: Sequence[str], count: int, random: Random, marked: Mapping[str, int] = {}
) -> list[str]:
    """That many of the sentences, each with a group's name swapped in. A larger count only adds to them.

    `marked` counts the words in the training posts' spans. Half of the names are drawn by those counts, as it
    takes many harmless uses to outweigh many marked ones.
    """
    usable = [sentence for sentence in sentences if len(sentence.split()) <= LONGEST_SENTENCE]
    by_slot = [(slot, found) for slot in _SLOTS if (found := list(filter(slot.search, usable)))]
    adjective = _sampler([group.adjectives for group in GROUPS], lambda name: marked.get(name.lower(), 0))
    noun = _sampler(
        [group.nouns for group in GROUPS], lambda forms: sum(marked.get(each.lower(), 0) for each in forms)
    )
    drawn = (random.choice(by_slot) for _ in range(count if by_slot else 0))
    return [_swap(random.choice(own), slot, adjective(random), noun(random), random) for slot, own in drawn]


def _sampler(by_group: list[list[T]], uses: Callable[[T], int]) -> Callable[[Random], T]:
    names = [name for group in by_group for name in group]
    total = sum(map(uses, names)) or 1
    # Each group has the same share, so that a long list of nations does not crowd out the others.
    weights = [1 / len(by_group) / len(group) + uses(name) / total for group in by_group for name in group]
    return lambda random: random.choices(names, weights)[0]


def _swap(sentence: str, slot: re.Pattern[str], adjective: str, noun: tuple[str, str], random: Random) -> str:
    match, (one, many) = random.choice(list(slot.finditer(sentence))), noun
    if slot is _PEOPLE:
        name = random.choice([many, f"{adjective} {random.choice(['people', 'people', 'men', 'women'])}"])
    elif slot is _PERSON:
        name = random.choice([one, f"{adjective} person", f"{adjective} {match[0].lower()}"])
    else:
        name = random.choice([adjective, adjective, f"{'an' if one[0] in 'aeiouAEIO' else 'a'} {one}"])
    before, after = sentence[: match.start()], sentence[match.end() :]
    # In a short post a model marks the most telling word, so half of them are cut short.
    if random.random() < 0.5:
        before = "".join(re.findall(r"\S+\s*", before)[-random.randint(2, LONGEST_FRAGMENT) :])
        kept = 0 if slot is _QUALITY else random.randint(0, LONGEST_FRAGMENT)
        after = "".join(re.findall(r"\s*\S+", after)[:kept]).rstrip(".,;:!?") + "."
    text = before + name + after
    return text[0].upper() + text[1:]


def count_marked(posts: Iterable[Post]) -> Counter[str]:
    """The words in their spans, in lower case."""
    spans = (post.text[span.start : span.end] for post in posts for span in post.spans)
    return Counter(re.findall(r"\w+", " ".join(spans).lower()))
