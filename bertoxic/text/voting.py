"""Several members' predictions as one. It is the same whether torch or ONNX Runtime runs them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.segments import breaks_of_all, origins_of

T = TypeVar("T")

# Members that share a frozen encoder take turns on this much text, whose features are held meanwhile.
CHARACTERS_AT_ONCE = 60_000


@dataclass(frozen=True)
class Cascade:
    """A vote's cheap members read everything. The dear ones read only what the cheap ones score at `cut`."""

    cut: float
    is_cheap: Sequence[bool]
    """For each member."""
    unit: str
    """What is passed on: the sentence, or the post if a dear member reads whole posts."""

    def predict(
        self,
        members: Sequence[T],
        mean_of: Callable[[Sequence[T], Sequence[str]], TokenPredictions],
        texts: Sequence[str],
    ) -> TokenPredictions:
        cheap = mean_of(self._side(members, True), texts)
        bounds, unit_of, is_passed = self._passed(cheap, texts)
        if not is_passed.any():
            return cheap
        units, number = np.unique(unit_of[is_passed], return_inverse=True)
        whole, origins = "".join(texts), origins_of(texts)
        # With the space before it, which some tokenizers make a part of the first word.
        starts = bounds[units] - [whole[start - 1] == " " for start in bounds[units]] * ~np.isin(
            bounds[units], origins
        )
        parts = [whole[start:end] for start, end in zip(starts, bounds[units + 1], strict=True)]
        shift = origins[cheap.post[is_passed]] - starts[number]
        ends = np.minimum(cheap.ends[is_passed] + shift, (bounds[units + 1] - starts)[number])
        columns = (
            cheap.starts[is_passed] + shift,
            ends,
            cheap.opens_word[is_passed],
            cheap.probabilities[is_passed],
        )
        mixed = self._mixed(
            TokenPredictions(len(parts), number, *columns), mean_of(self._side(members, False), parts), parts
        )
        probabilities = cheap.probabilities.copy()
        probabilities[is_passed] = mixed
        return replace(cheap, probabilities=probabilities)

    def replay(self, members: Sequence[TokenPredictions], texts: Sequence[str]) -> TokenPredictions:
        """The same, from what each member thinks of all the texts."""
        cheap, dear = (average(self._side(members, side), texts) for side in (True, False))
        mixed = np.where(self._passed(cheap, texts)[2], self._mixed(cheap, dear, texts), cheap.probabilities)
        return replace(cheap, probabilities=mixed)

    def share_passed(self, members: Sequence[TokenPredictions], texts: Sequence[str]) -> float:
        """Of the words."""
        return float(self._passed(average(self._side(members, True), texts), texts)[2].mean())

    def _side(self, members: Sequence[T], is_cheap: bool) -> list[T]:
        return [member for member, own in zip(members, self.is_cheap, strict=True) if own == is_cheap]

    def _passed(self, cheap: TokenPredictions, texts: Sequence[str]) -> tuple[NDArray, NDArray, NDArray]:
        """Where the units begin in the texts end to end, each token's unit, and whether it goes on."""
        origins = origins_of(texts)
        bounds = np.union1d(origins, breaks_of_all(texts, self.unit))
        unit_of = bounds.searchsorted(origins[cheap.post] + cheap.starts, "right") - 1
        goes_on = np.zeros(len(bounds), bool)
        goes_on[unit_of[cheap.probabilities >= self.cut]] = True
        return bounds, unit_of, goes_on[unit_of]

    def _mixed(self, cheap: TokenPredictions, dear: TokenPredictions, texts: Sequence[str]) -> NDArray:
        share = np.float32(sum(self.is_cheap) / len(self.is_cheap))
        return share * cheap.probabilities + (1 - share) * cheap.token_maxima(
            dear.character_probabilities(texts), texts
        )


def average(members: Sequence[TokenPredictions], texts: Sequence[str]) -> TokenPredictions:
    """Members may split a text differently. Each token of the first gets its characters' highest mean."""
    lead = members[0]
    if all(
        np.array_equal(each.ends, lead.ends)
        and np.array_equal(each.starts, lead.starts)
        and np.array_equal(each.post, lead.post)
        for each in members
    ):
        return replace(
            lead, probabilities=np.asarray(sum(each.word_probabilities for each in members) / len(members))
        )
    return from_characters(lead, [each.character_probabilities(texts) for each in members], texts)


def from_characters(
    lead: TokenPredictions, members: Sequence[NDArray[np.float32]], texts: Sequence[str]
) -> TokenPredictions:
    """The same average, from the members' `character_probabilities`."""
    return replace(lead, probabilities=lead.token_maxima(np.asarray(sum(members) / len(members)), texts))


def turns_of(texts: Sequence[str]) -> Iterator[list[str]]:
    """The texts in groups of about `CHARACTERS_AT_ONCE`."""
    for _, numbers in groupby(range(len(texts)), (origins_of(texts) // CHARACTERS_AT_ONCE).item):
        yield [texts[number] for number in numbers]
