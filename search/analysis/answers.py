"""Did it help? The effects of a search's settings in words, and one answer for each technique."""

import math
from dataclasses import dataclass
from functools import cached_property

from bertoxic.recipe.variants import ENSEMBLE
from search.analysis.effects import USEFUL_REACH, Effect, EffectModel, estimate_effects, with_conclusions
from search.analysis.techniques import ENSEMBLE_NAMES, SWITCHES
from search.analysis.terms import WITHOUT
from search.common.durations import duration
from search.space.distributions import Subset, show
from search.store.search import Search

SIGNED = "+z.3f"
# Beyond so many rows, a table leaves out those of the other keys that are not clear.
MOST_ROWS = 12


def label(effect: Effect) -> str:
    is_switch = effect.against == WITHOUT or (
        effect.key in SWITCHES and effect.against == SWITCHES[effect.key][1]
    )
    against = "" if is_switch else f" against {show(effect.against)}"
    return f"{effect.key} {show(effect.value)}{against}" + (f", in {effect.family}" if effect.family else "")


@dataclass
class Answers:
    search: Search

    @cached_property
    def _model(self) -> EffectModel:
        return EffectModel(self.search, list(self.search.runs.values()))

    @cached_property
    def effects(self) -> list[Effect]:
        """In the recipe's order, in which a technique's keys stand together."""
        order = list(self.search.space.axes)
        return sorted(estimate_effects(self._model, self.search), key=lambda each: order.index(each.key))

    @cached_property
    def shown(self) -> list[Effect]:
        overall = [effect for effect in self.effects if not effect.family]
        wanted = ("model.", "eda.", "hatexplain.") if len(overall) > MOST_ROWS else ("",)
        rows = [
            each
            for each in self.effects
            if each.is_clear or (each in overall and each.key.startswith(wanted))
        ]
        return rows or overall[:MOST_ROWS]

    def by_technique(self) -> dict[str, Effect]:
        """A technique's effect is the mean over the ways of switching it on."""
        model, space, found = self._model, self.search.space, {}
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
                    found[ENSEMBLE_NAMES.get(effect.value, effect.value) if is_method else label(effect)] = (
                        effect
                    )
        return dict(zip(found, with_conclusions(list(found.values())), strict=True))

    def notes(self) -> list[str]:
        """What the effects rest on, and what would make them tell more."""
        model, search = self._model, self.search
        if not model.regression:
            return []
        posts = f"{model.posts:,} posts" + " of the first fold" * model.is_first_fold
        lines = [
            f"These are changes in {search.f1_name} on {posts}, from all {len(model.runs):,} of the runs.",
            "The verdicts allow for the number of settings.",
        ]
        if not model.regression.freedom and any(effect.estimate for effect in self.effects):
            lines.append("No recipe ran twice, so the intervals leave out the noise between seeds.")
        if model.left_out:
            lines.append(
                f"{model.left_out:,} pruned trials have no fold and do not count, which shrinks the effects."
            )
        if outliers := ", ".join(run.id for run in model.outliers):
            lines.append(f"Left out, as far off all the others: {outliers}.")
        if broken := sum(bool(run.broken_bound) for run in model.runs):
            lines.append(f"{broken:,} of the runs broke a bound, which F1 does not show.")
        lines += [
            f"{label(each)} includes its other changes, to {' and '.join(each.includes)}."
            for each in self.shown
            if each.includes
        ]
        if hidden := sum(not each.family and each not in self.shown for each in self.effects):
            lines.append(f"{hidden} more settings show no clear effect.")
        return lines + self._time_needed()

    def _time_needed(self) -> list[str]:
        growths = [each.growth_needed for each in self.shown if each.conclusion == "too few trials"]
        runs, search = self._model.runs, self.search
        if not growths or search.space.grid:
            return []
        terms = sum(map(len, self._model.terms))
        growth = max(*growths, 2 * terms / len(runs) if any(not each.estimate for each in self.shown) else 0)
        seconds = (growth - 1) * (
            max(run.ended or run.started for run in runs) - min(run.started for run in runs)
        )
        trials = math.ceil(growth * len(search.runs.index().trials))
        return [
            f"About {duration(seconds)} more should be enough for ±{USEFUL_REACH}: "
            f"`bertoxic resume {search.name} --trials {trials} --time {math.ceil(1.5 * seconds / 60) + 1}m`."
        ]
