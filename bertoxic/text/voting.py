"""Several members' predictions as one. It is the same whether torch or ONNX Runtime runs them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.segments import breaks_of_all, origins_of

# Some of a vote's members by their numbers, each with its weight.
Weights = Mapping[int, float]

# Members that share a frozen encoder take turns on this much text, whose features are held meanwhile.
CHARACTERS_AT_ONCE = 60_000


@dataclass(frozen=True)
class Cascade:
    """A vote's cheap members read everything. The expensive ones read only what those score at `cut`."""

    cut: float
    is_cheap: Sequence[bool]
    """For each member."""
    unit: str
    """What is passed on: the sentence, or the post if an expensive member reads whole posts."""

    def predict(
        self,
        weights: Weights,
        mean_of: Callable[[Weights, Sequence[str]], TokenPredictions],
        texts: Sequence[str],
    ) -> TokenPredictions:
        cheap = mean_of(self._side(weights, True), texts)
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
        expensive = mean_of(self._side(weights, False), parts)
        probabilities = cheap.probabilities.copy()
        probabilities[is_passed] = self._mixed(
            TokenPredictions(len(parts), number, *columns), expensive, weights, parts
        )
        return replace(cheap, probabilities=probabilities)

    def replay(
        self, members: Sequence[TokenPredictions], weights: Weights, texts: Sequence[str]
    ) -> TokenPredictions:
        """The same, from each member's predictions for all the texts."""
        cheap, expensive = (average(members, self._side(weights, side), texts) for side in (True, False))
        mixed = self._mixed(cheap, expensive, weights, texts)
        return replace(
            cheap, probabilities=np.where(self._passed(cheap, texts)[2], mixed, cheap.probabilities)
        )

    def share_passed(
        self, members: Sequence[TokenPredictions], weights: Weights, texts: Sequence[str]
    ) -> float:
        """Of the words."""
        return float(self._passed(average(members, self._side(weights, True), texts), texts)[2].mean())

    def _side(self, weights: Weights, is_cheap: bool) -> Weights:
        return {number: weight for number, weight in weights.items() if self.is_cheap[number] == is_cheap}

    def _passed(self, cheap: TokenPredictions, texts: Sequence[str]) -> tuple[NDArray, NDArray, NDArray]:
        """Where the units begin in the texts end to end, each token's unit, and whether it goes on."""
        origins = origins_of(texts)
        bounds = np.union1d(origins, breaks_of_all(texts, self.unit))
        unit_of = bounds.searchsorted(origins[cheap.post] + cheap.starts, "right") - 1
        goes_on = np.zeros(len(bounds), bool)
        goes_on[unit_of[cheap.probabilities >= self.cut]] = True
        return bounds, unit_of, goes_on[unit_of]

    def _mixed(
        self, cheap: TokenPredictions, expensive: TokenPredictions, weights: Weights, texts: Sequence[str]
    ) -> NDArray:
        share = np.float32(sum(self._side(weights, True).values()) / sum(weights.values()))
        aligned = cheap.token_maxima(expensive.character_probabilities(texts), texts)
        return share * cheap.probabilities + (1 - share) * aligned


def average(
    members: Sequence[TokenPredictions] | Mapping[int, TokenPredictions],
    weights: Weights,
    texts: Sequence[str],
) -> TokenPredictions:
    """Members may split a text differently. Each token of the first gets its characters' highest mean."""
    mean = weighted_mean([members[each].character_probabilities(texts) for each in weights], weights.values())
    lead = members[next(iter(weights))]
    return replace(lead, probabilities=lead.token_maxima(mean, texts))


def weighted_mean(arrays: Sequence[NDArray[np.float32]], weights: Collection[float]) -> NDArray[np.float32]:
    """Unlike `np.average`, it stays in float32 and makes no copy of all the arrays."""
    return np.asarray(sum(each * weight for each, weight in zip(arrays, weights, strict=True)) / sum(weights))


def turns_of(texts: Sequence[str]) -> Iterator[list[str]]:
    """The texts in groups of about `CHARACTERS_AT_ONCE`."""
    for _, numbers in groupby(range(len(texts)), (origins_of(texts) // CHARACTERS_AT_ONCE).item):
        yield [texts[number] for number in numbers]
