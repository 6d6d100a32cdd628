"""Evaluate runs and their votes from stored predictions, without running a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from bertoxic.data.splits import selection_posts
from bertoxic.metrics.kinds import indices_by_kind
from bertoxic.recipe.schema import Recipe
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.voting import weighted_mean
from bertoxic.training.evaluation import DecoderScorer, Evaluation, best_decoder
from search.store.predictions import RunPredictions, fetch_predictions
from search.store.search import Search

# A run sets the standard for a kind only if its F1 is this near to the best. Marking everything sets none.
NEAR_F1 = 0.03
# A model may lose this share of a kind's posts, or as many standard errors, whichever is more.
FREE_LOSS, STANDARD_ERRORS = 0.03, 2
# Beyond that, five points of a kind's recall count as 0.01 of F1.
F1_PER_RECALL = 0.2


class Replay:
    def __init__(self, search: Search, stored: Mapping[str, RunPredictions]) -> None:
        """The first of the runs gives the tokens and the decoder."""
        posts = selection_posts(search.inputs.splits, search.space.base.data)
        self.stored, self.texts, self.tuning = stored, [post.text for post in posts], search.inputs.tuning
        self._posts, self._is_balanced = posts, search.is_balanced
        self._kinds = indices_by_kind(posts, search.inputs.splits.kinds)
        first, self._lead = next(iter(stored.items()))
        self.scorer = DecoderScorer(self._lead.dev, posts, search.is_balanced)
        # All are compared under one ratio, as trying each would take several times as long.
        settings = Recipe.from_keys(search.runs[first].recipe).decoder
        ratio = best_decoder(*self._lead, self.tuning, self.scorer, settings).decoder.ratio
        self._settings = settings.model_copy(update={"ratio": ratio})
        self._aligned = {
            name: (
                _aligned(own.dev, self._lead.dev, self.texts),
                _aligned(own.harmless, self._lead.harmless, self.tuning.texts),
            )
            for name, own in stored.items()
        }

    def vote(self, weights: Mapping[str, int]) -> Evaluation:
        """That of these runs, of which there may be just one."""
        sides = zip(self._lead, zip(*(self._aligned[name] for name in weights), strict=True), strict=True)
        dev, harmless = (
            replace(lead, probabilities=weighted_mean(own, weights.values())) for lead, own in sides
        )
        return best_decoder(dev, harmless, self.tuning, self.scorer, self._settings)

    def evaluate(self, dev: TokenPredictions, harmless: TokenPredictions) -> Evaluation:
        """Predictions on any tokens."""
        scorer = DecoderScorer(dev, self._posts, self._is_balanced)
        return best_decoder(dev, harmless, self.tuning, scorer, self._settings)

    def penalty(self, found: Evaluation, *rivals: Evaluation) -> float:
        """The F1 that it forfeits for the kind in which it is furthest behind a good run, or a rival."""
        losses = [
            excess_loss(caught(found)[indices], caught(other)[indices])
            for indices in self._kinds.values()
            for other in (*self._standards, *rivals)
        ]
        return F1_PER_RECALL * max(losses, default=0)

    @cached_property
    def _standards(self) -> list[Evaluation]:
        """Also runs outside a vote, or leaving out the one that sees a kind would escape the penalty."""
        alone = [self.vote({name: 1}) for name in self.stored]
        best = max(found.objective for found in alone)
        return [found for found in alone if found.objective >= (best.slack, best.score - NEAR_F1)]


def replay_of(search: Search, runs: Iterable[str]) -> Replay | None:
    """Of those that stored their predictions. None unless there are two to compare."""
    stored = {run: found for run in runs if (found := fetch_predictions(search.folder, run))}
    return Replay(search, stored) if len(stored) > 1 else None


def needs_predictions(search: Search) -> bool:
    """Whether its runs store theirs: for a vote, or to compare the finalists on each kind."""
    settings = search.space.settings
    return settings.vote > 0 or (settings.confirm.finalists > 1 and bool(search.inputs.splits.kinds))


def caught(found: Evaluation) -> NDArray[np.bool_]:
    """Which posts get a span."""
    return found.dev.scores >= found.decoder.post_threshold


def excess_loss(own: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    """By what share of some posts a model catches fewer than another, beyond the allowance."""
    lost, gained = int((other & ~own).sum()), int((own & ~other).sum())
    allowed = max(FREE_LOSS * len(own), STANDARD_ERRORS * sqrt(lost + gained))  # McNemar's standard error.
    return max(0, lost - gained - allowed) / len(own)


def _aligned(own: TokenPredictions, lead: TokenPredictions, texts: Sequence[str]) -> NDArray[np.float32]:
    """Its probabilities on the lead's tokens."""
    return lead.token_maxima(own.character_probabilities(texts), texts)
