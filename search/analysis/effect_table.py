"""Did it help? The effects of a search's settings, and one for each technique."""

import math
from typing import NamedTuple

from bertoxic.recipe.variants import ENSEMBLE
from search.analysis.effects import Effect, EffectModel, estimate_effects, with_conclusions
from search.analysis.terms import ENSEMBLE_NAMES, SWITCHES
from search.space.distributions import Subset
from search.store.search import Search

# Beyond so many rows, a table leaves out those of the other keys that are not clear.
MOST_ROWS = 12


class Budget(NamedTuple):
    trials: int
    """In all."""
    seconds: float
    """From now on."""


def effect_table(search: Search) -> "EffectTable":
    """Fitted once, however many views show it."""
    if "effects" not in search.derived:
        search.derived["effects"] = EffectTable(search)
    return search.derived["effects"]


class EffectTable:
    def __init__(self, search: Search) -> None:
        self._search, order = search, list(search.space.axes)
        self.model = EffectModel(search, list(search.runs.values()))
        # In the recipe's order, in which a technique's keys stand together.
        self.effects = sorted(estimate_effects(self.model, search), key=lambda each: order.index(each.key))
        self.shown = _worth_showing(self.effects)

    def by_technique(self) -> dict[str, Effect]:
        """A technique's effect is the mean over the ways of switching it on."""
        model, space, found = self.model, self._search.space, {}
        for terms in model.terms:
            name, off = SWITCHES.get(key := terms[0].key, ("", None))
            if isinstance(terms[0].axis, Subset) and name:
                # Of the subsets that are not empty, so many hold any one member.
                found[name] = model.effect(terms, 2 ** (len(terms) - 1) / (2 ** len(terms) - 1))
            elif name and terms[0].against == off:
                found[name] = model.effect(terms, 1 / len(terms))
            elif key in SWITCHES or space.grid or space.settings.ablate:
                for effect in (each for each in self.effects if each.key == key and not each.family):
                    is_method = key == ENSEMBLE and effect.against == off
                    name = ENSEMBLE_NAMES.get(effect.value, effect.value) if is_method else effect.label
                    found[name] = effect
        return dict(zip(found, with_conclusions(list(found.values())), strict=True))

    def budget_needed(self) -> Budget | None:
        """To settle the shown effects that have too few trials."""
        growths = [each.growth_needed for each in self.shown if each.conclusion == "too few trials"]
        if not growths or not self.model.regression or self._search.space.grid:
            return None
        runs = self.model.runs
        if not all(each.estimate for each in self.shown):
            growths.append(2 * sum(map(len, self.model.terms)) / len(runs))
        spent = max(run.ended or run.started for run in runs) - min(run.started for run in runs)
        growth = max(growths)
        return Budget(math.ceil(growth * len(self._search.runs_for("trial"))), (growth - 1) * spent)


def _worth_showing(effects: list[Effect]) -> list[Effect]:
    overall = [effect for effect in effects if not effect.family]
    wanted = ("model.", "eda.", "hatexplain.") if len(overall) > MOST_ROWS else ""
    rows = [each for each in effects if each.is_clear or (not each.family and each.key.startswith(wanted))]
    return rows or overall[:MOST_ROWS]
