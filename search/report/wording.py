"""A search in words, which the summary, MLflow and the report share."""

import math
from typing import NamedTuple

from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import variant
from search.analysis.effect_table import effect_table
from search.analysis.effects import USEFUL_REACH
from search.analysis.gain import compare
from search.analysis.standings import trials_left_out
from search.common.durations import duration
from search.registry.version.wording import Figure, describe_model, figures_of
from search.store.search import Search, Winner

SIGNED = "+z.3f"
BALANCED = (
    "Toxic posts are rare, so the runs are ranked by a balanced F1, which weights toxic and harmless posts "
    "equally. Marking nothing scores 0.5 in it."
)


class Hint(NamedTuple):
    text: str
    command: str
    """What follows `bertoxic`, whole, to be pasted."""


def describe_winner(search: Search, winner: Winner) -> str:
    """Each figure of the winner is that of its registered weights, so those give it its name."""
    run = search.runs[winner.weights]
    retrained = f" ({run.of} on {run.change or 'a fresh seed'})" if run.of and run.is_candidate else ""
    sentence = f"The winner is {run.id}{retrained}: {describe_model(Recipe.from_keys(run.recipe))}."
    if run.broken_bound:
        sentence += f" No model kept the bounds, and it is the closest: {run.broken_bound}."
    return sentence


def winner_figures(search: Search) -> list[Figure]:
    """Those of its Scorecard, once it has one, and its gain."""
    return [*(figures_of(search.scorecard) if search.scorecard else []), _gain(search)]


def _gain(search: Search) -> Figure:
    label, found = "Search's gain", compare(search)
    if not found:
        return Figure(label, "unknown", "the search did not finish its baseline")
    baseline = search.space.name_of(found.baseline.recipe) or found.baseline.id
    if found.baseline == found.winner:
        return Figure(label, "none", f"it found nothing better than its baseline, {baseline}")
    f1 = "balanced dev F1" if search.is_balanced else "dev F1"
    detail = f"{found.gain.ends(SIGNED)}, in {f1} over {baseline}"
    if not found.is_clear:
        detail += "; not clear"
    elif found.gain.includes_zero:
        detail += "; clear only on the folds"
    note = f"Fresh seeds for each: {found.seeds}." if found.seeds else "Neither was retrained."
    if folds := found.on_folds:
        note += f" On the folds, which chose the winner, it is {folds.mean:{SIGNED}} ({folds.ends(SIGNED)})."
    else:
        note += " Dev chose the winner, which flatters it."
    return Figure(label, f"{found.gain.mean:{SIGNED}}", detail, note)


def effect_notes(search: Search) -> list[str]:
    """What the effects rest on."""
    table = effect_table(search)
    model = table.model
    if not model.regression:
        return []
    posts = f"{model.posts:,} posts of the first fold" if model.is_first_fold else f"{model.posts:,} posts"
    notes = [
        f"These are changes in {search.f1_name} on {posts}, from all {len(model.runs):,} of the runs.",
        "The verdicts allow for the number of settings.",
    ]
    if not model.regression.freedom and any(effect.estimate for effect in table.effects):
        notes.append("No recipe ran twice, so the intervals leave out the noise between seeds.")
    if model.left_out:
        notes.append(
            f"{model.left_out:,} pruned trials have no fold and do not count, which shrinks the effects."
        )
    if outliers := ", ".join(run.id for run in model.outliers):
        notes.append(f"Left out, as far off all the others: {outliers}.")
    if broken := sum(bool(run.broken_bound) for run in model.runs):
        notes.append(f"{broken:,} of the runs broke a bound, which F1 does not show.")
    for effect in table.shown:
        if effect.includes:
            notes.append(f"{effect.label} includes its other changes, to {' and '.join(effect.includes)}.")
    if hidden := sum(not each.family and each not in table.shown for each in table.effects):
        notes.append(f"{hidden} more settings show no clear effect.")
    return notes


def hint_for_effects(search: Search) -> Hint | None:
    if not (needed := effect_table(search).budget_needed()):
        return None
    minutes = math.ceil(1.5 * needed.seconds / 60) + 1
    return Hint(
        f"About {duration(needed.seconds)} more should narrow the effects to ±{USEFUL_REACH}.",
        f"resume {search.name} --trials {needed.trials} --time {minutes}m",
    )


def hint_for_time(search: Search) -> Hint | None:
    """On what the time budget left out."""
    if not (left := trials_left_out(search)):
        return None
    budget = search.space.settings.budget
    seconds = 3 * (budget.seconds or 0)
    tried = {run.family for run in search.runs_for("trial") if run.completed}
    if untried := [name for name in search.space.families if name not in tried]:
        # A first trial must also find a free worker, and the estimate is rough.
        seconds = max(seconds, 1.5 * search.record.out_of_reach.get(untried[-1], 0))
        text = f"No {' or '.join(untried)} model fitted into the time budget of {budget.time}."
        if any(variant(search.space.families[name].base.model.kind).fine_tunes for name in untried):
            text += " Fine-tuned encoders catch more of the abuse that has no rude word."
    elif search.space.families:
        return None
    else:
        text = f"The time budget of {budget.time} left out {left:,} of the {budget.trials:,} planned trials."
    return Hint(text, f"resume {search.name} --time {math.ceil(seconds / 60)}m")
