"""What helped: the effect of every drawn setting on F1, from all of a search's runs at once."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.regression import Contrast, Regression, holm_threshold
from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import KIND
from search.analysis.terms import SWITCHES, WITHOUT, Term, columns, drawn_values, terms_of
from search.space.distributions import Choice, Range, show
from search.store.runs import Run, fingerprint
from search.store.search import Search

Conclusion = Literal["helped", "hurt", "no clear difference", "too few trials", "too few posts"]

# The settings differ by about this much in F1, so a wider interval around no effect says nothing.
USEFUL_REACH = 0.015
# Runs beyond one for each term. They show the noise.
MIN_FREEDOM = 3
MIN_FAMILY_RUNS = 12
LATEST_TRIALS = 200


@dataclass(frozen=True)
class Effect:
    key: str
    value: Any
    against: Any
    runs: int
    """Those that had the value, or for a range any value."""
    contrast: Contrast | None = None
    """The F1 with the value, minus that with the other. None if the runs cannot tell it from other keys."""
    is_clear: bool = False
    """Also in view of how many effects were estimated."""
    family: str | None = None
    """The family to which it is confined."""
    includes: tuple[str, ...] = ()
    """Other keys that a listed recipe changes together with this one."""

    @property
    def estimate(self) -> Estimate | None:
        return self.contrast.estimate if self.contrast else None

    @property
    def f1(self) -> float | None:
        return self.estimate.mean if self.estimate else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return (self.estimate.low, self.estimate.high) if self.estimate else None

    @property
    def label(self) -> str:
        """Such as `eda.operations rd`. A value that switches a technique on needs no `against`."""
        is_switch = self.against == WITHOUT or (
            self.key in SWITCHES and self.against == SWITCHES[self.key][1]
        )
        label = f"{self.key} {show(self.value)}"
        if not is_switch:
            label += f" against {show(self.against)}"
        return f"{label}, in {self.family}" if self.family else label

    def applies_to(self, recipe: Recipe, family: str) -> bool:
        own = recipe.to_keys().get(self.key, ())
        has_value = self.value in own if self.against == WITHOUT else own == self.value
        return has_value and self.family in {None, family}

    @property
    def conclusion(self) -> Conclusion:
        if not self.estimate:
            return "too few trials"
        if self.is_clear:
            return "helped" if self.estimate.mean > 0 else "hurt"
        if self.estimate.high - self.estimate.low <= 2 * USEFUL_REACH:
            return "no clear difference"
        return "too few trials" if self.growth_needed < math.inf else "too few posts"

    @property
    def growth_needed(self) -> float:
        """How many times as many runs would make the interval narrow enough."""
        if not self.contrast:
            return 2
        room = (USEFUL_REACH / 2) ** 2 - self.contrast.post_variance
        if room <= 0 or not self.contrast.run_variance:
            return math.inf
        return max(1.5, self.contrast.run_variance / room)


class EffectModel:
    """Each post's F1 as a sum of the effects of the settings. A repeat of a recipe and seed counts once."""

    def __init__(self, search: Search, runs: Iterable[Run], family: str | None = None) -> None:
        runs = [run for run in runs if _is_as_drawn(run, search.runs[run.of or run.id])]
        self._search, self._family, space = search, family, search.space
        # Pruning goes by the score, so leaving those trials out would hide what hurts.
        pruned = [run for run in runs if run.state == "pruned" and not run.cut_short]
        self.is_first_fold = any(run.first_fold for run in pruned)
        self.left_out = sum(not run.first_fold for run in pruned)
        scored = [(run, f1s) for run in runs if (f1s := self._f1s(run))]
        distinct = {fingerprint(run.recipe): (run, f1s) for run, f1s in reversed(scored)}
        self.runs = [run for run, _ in distinct.values()]
        kinds = {run.family for run in self.runs}
        families = [each for kind, each in space.each_family.items() if kind in kinds]
        self.terms = terms_of(space, families or list(space.each_family.values())[:1])
        self._fitted, design = self._design()
        self.posts = len(scored[0][1]) if scored else 0
        self.regression, self.outliers = None, list[Run]()
        if scored:
            scores = np.array([f1s for _, f1s in distinct.values()])
            scores = scores * search.weights[: self.posts] if search.is_balanced else scores
            while (place := (regression := Regression(design, scores)).outlier()) is not None:
                design, scores = np.delete(design, place, 0), np.delete(scores, place, 0)
                self.outliers.append(self.runs.pop(place))
            self.regression = regression

    def effect(self, terms: Sequence[Term], weight: float = 1) -> Effect:
        """Of the sum of these terms of one key, times the weight."""
        first, space = terms[0], self._search.space
        values = drawn_values(space, first.key, self.runs)
        having = [
            self.runs[place].recipe
            for place, value in values.items()
            if isinstance(first.axis, Range) or any(term.level(value) for term in terms)
        ]
        found = Effect(first.key, first.value, first.against, len(having), family=self._family)
        if not self.regression or not all(term in self._fitted for term in terms):
            return found
        weights = [weight if each in terms else 0 for each in self._fitted]
        contrast = self.regression.contrast(np.array([0, *weights]))
        includes = tuple(
            key
            for key in (space.axes if space.grid else ())
            if all(term.key != key for term in self._fitted)
            and (plain := space.baseline.get(key)) is not None
            and all(keys.get(key, plain) != plain for keys in having)
        )
        return replace(
            found, contrast=contrast if contrast.estimate.has_interval else None, includes=includes
        )

    def _f1s(self, run: Run) -> Sequence[float]:
        if self.is_first_fold:
            return run.first_fold
        record = run.outcome.record if run.outcome and run.completed else None
        return (record.folds_f1_per_post or record.dev_f1_per_post) if record else ()

    def _design(self) -> tuple[list[Term], NDArray[np.float64]]:
        """Key by key, as far as the runs allow. The keys that are left out count as noise."""
        space, count = self._search.space, len(self.runs)
        fitted, design = list[Term](), np.ones((count, 1))
        for terms in self.terms:
            values = drawn_values(space, terms[0].key, self.runs)
            tried = [term for term in terms if any(map(term.level, values.values()))]
            if not tried:
                continue
            wider = np.hstack([design, columns(tried, values, count, centred=not space.grid)])
            is_comparable = not isinstance(terms[0].axis, Choice) or terms[0].against in values.values()
            # A list is compared as it stands, also if nothing in it is repeated.
            has_room = space.grid or count - wider.shape[1] >= MIN_FREEDOM
            if is_comparable and has_room and np.linalg.matrix_rank(wider) == wider.shape[1]:
                fitted, design = fitted + tried, wider
        return fitted, design


def _is_as_drawn(run: Run, original: Run) -> bool:
    """The drawn keys do not describe a refit, a vote or a shortened trial, nor a retraining of one."""
    return not (run.purpose == "refit" or original.voters or run.voters or original.change)


def estimate_effects(model: EffectModel, search: Search) -> list[Effect]:
    """Over all families, and then for the keys that they share within each one that has runs enough."""
    found = [model.effect([term]) for terms in model.terms for term in terms]
    kinds = Counter(run.family for run in model.runs)
    for kind in (kind for kind in search.space.families if len(kinds) > 1 and kinds[kind] >= MIN_FAMILY_RUNS):
        own = EffectModel(search, (run for run in model.runs if run.family == kind), kind)
        shared = {key for other in kinds.keys() - {kind} for key in search.space.families[other].axes}
        effects = (own.effect([term]) for terms in own.terms for term in terms if term.key in shared)
        found += [effect for effect in effects if effect.contrast]
    # What a list changes only along with something else is named there.
    included = {key for effect in found for key in effect.includes}
    return with_conclusions([each for each in found if each.contrast or each.key not in included])


def with_conclusions(effects: Sequence[Effect]) -> list[Effect]:
    threshold = holm_threshold([each.contrast.p_value for each in effects if each.contrast])
    return [
        replace(each, is_clear=bool(each.contrast and each.contrast.p_value < threshold)) for each in effects
    ]


def harmful_settings(search: Search) -> list[Effect]:
    """The choices that have clearly hurt in the latest trials. A whole family is given up by another rule."""
    space = search.space
    is_adaptive = not (space.grid or search.sampler or space.settings.sampler in {"random", "balanced"})
    if not is_adaptive or len(space.settings.objectives) > 1:
        return []
    effects = estimate_effects(EffectModel(search, search.runs.index().trials[-LATEST_TRIALS:]), search)
    is_choice = {key for key, axis in space.axes.items() if not isinstance(axis, Range)} - {KIND}
    return [effect for effect in effects if effect.conclusion == "hurt" and effect.key in is_choice]
