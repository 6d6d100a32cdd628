"""What the stages after the trials train next. None means that the stage has nothing to start for now."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

from bertoxic.recipe.schema import Recipe, digest, members_of, vote_of
from search.analysis.gain import baseline_trial, on_fresh_seed, vote_to_compare
from search.scheduling.time_budget import MEASURING_SHARE, TimeBudget
from search.selection.finalists import select
from search.selection.voting import VoteChoice, standing_vote
from search.space.space import Space
from search.store.runs import Purpose, Run
from search.store.search import Search

NextRun = Callable[[Search, TimeBudget], Run | None]

MIN_ABLATION_SEEDS = 2


def next_confirmation(search: Search, budget: TimeBudget) -> Run | None:
    if budget.is_kept_for_refit:
        return None
    # Seed by seed, so that the finalists are level whenever time runs out.
    wanted = (
        _retraining(f"seed-{number}", "confirmation", search.runs[trial], number, budget)
        for number in range(1, search.space.settings.confirm.seeds + 1)
        for trial in search.record.finalists
    )
    # The baseline need not wait for the winner, and workers would otherwise stand idle.
    baseline = _on_fresh_seeds(baseline_trial(search), budget)
    return _first_in_time(wanted, search, budget) or _first_in_time(
        _affordable(baseline, budget), search, budget
    )


def next_refit(search: Search, budget: TimeBudget) -> Run | None:
    """For a sampled file: the winner on as many of the other posts as fit the time.

    Unless those are all, the best of each other family follows, as a faster one may gain more.
    """
    surplus, least = len(search.inputs.splits.surplus), len(search.inputs.splits.train) / 4
    if not surplus:
        return None
    leaders = filter(None, (search.runs.index(family).best for family in search.space.families))
    for trial in [
        search.runs[select(search).trial],
        *sorted(leaders, key=lambda run: run.objective, reverse=True),
    ]:
        if refit := search.runs.get(f"{trial.id}-refit"):
            if refit.recipe["train.surplus_posts"] == surplus:
                return None
            continue
        posts = surplus if "train.surplus_posts" in trial.recipe else 0
        while posts and budget.now + budget.seconds_to_refit(trial, posts) > budget.training_deadline:
            posts = int(0.8 * posts) if 0.8 * posts >= least else 0
        if posts:
            keys = {"train.surplus_posts": posts}
            return _retraining("refit", "refit", trial, 0, budget, keys, f"{posts:,} more posts")
    return None


def next_vote(choice: VoteChoice | None, search: Search, budget: TimeBudget) -> Run | None:
    """A vote trains nothing, so it counts as part of the finalization."""
    if not choice or standing_vote(search, choice):
        return None
    run_id, rival = f"vote-{len(search.runs_for('vote')) + 1}", select(search).trial
    return new_run(run_id, "vote", choice.recipe, budget, of=rival, voters=choice.voters, added=choice.added)


def next_measurement(search: Search, budget: TimeBudget) -> Run | None:
    """What can be measured only once the winner is known: a winning vote's gain, and the ablations."""
    vote = _affordable(_on_fresh_seeds(vote_to_compare(search), budget), budget)
    return _first_in_time(chain(vote, _ablations(search, budget)), search, budget)


def _affordable(runs: Iterator[Run], budget: TimeBudget) -> Iterator[Run]:
    """Retrainings that choose nothing, and were not asked for, share a part of the time."""
    others = budget.search.runs_for("comparison", "ablation")
    spent = sum(run.seconds if run.ended else _seconds(run, budget) for run in others)
    room = MEASURING_SHARE * budget.seconds * budget.slots - spent
    return (run for run in runs if _seconds(run, budget) <= room)


def max_retrainings(space: Space, trials: int) -> int:
    settings, first = space.settings, space.first_recipe
    changes = len(_ablations_of(space, first.to_keys())) + 1 if settings.ablate else 0
    # The baseline is retrained too, if it can be other than a finalist.
    recipes, seeds = min(trials, settings.confirm.finalists + 1), settings.confirm.seeds
    return recipes * seeds + changes * max(MIN_ABLATION_SEEDS, seeds)


def _on_fresh_seeds(run: Run | None, budget: TimeBudget) -> Iterator[Run]:
    """On the confirmation's seeds, so that it pairs with the finalists, unless it is one of them."""
    for number in range(1, budget.search.space.settings.confirm.seeds + 1):
        if run and not on_fresh_seed(budget.search, run, number):
            yield _retraining(f"comparison-{number}", "comparison", run, number, budget)


def _ablations_of(space: Space, keys: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each single change to this recipe, by name: another option of a choice, or the far end of a range."""
    return {
        name: {key: value}
        for key, axis in space.family_of(keys).axes.items()
        if key in keys and key != "train.seed"
        for name, value in axis.alternatives(keys[key]).items()
    }


def _ablations(search: Search, budget: TimeBudget) -> Iterator[Run]:
    """The winner with one change at a time, and unchanged."""
    if not search.space.settings.ablate or not search.record.winner:
        return
    won = search.runs[search.record.winner.trial]
    changes: list[tuple[str | None, dict]] = [(None, {}), *_ablations_of(search.space, won.recipe).items()]
    for number in range(1, max(MIN_ABLATION_SEEDS, search.space.settings.confirm.seeds) + 1):
        for index, (name, keys) in enumerate(changes):
            yield _retraining(f"ablation-{index}-seed-{number}", "ablation", won, number, budget, keys, name)


def _retraining(
    name: str,
    purpose: Purpose,
    run: Run,
    repeat: int,
    budget: TimeBudget,
    keys: dict[str, Any] | None = None,
    change: str | None = None,
) -> Run:
    """The run's recipe again on a fresh seed, with the `keys` that `change` describes."""
    space = budget.search.space
    # Ablations have seeds of their own, as the winner was picked for doing well on the others.
    series = "ablation" if purpose == "ablation" else "confirmation"
    seed = int(digest([space.settings.seed, f"{series} {repeat}"]), 16) % 2**31
    if run.purpose == "vote":
        members = enumerate(members_of(Recipe.from_keys(run.recipe)))
        reseeded = [member.replace({"train.seed": seed + number}) for number, member in members]
        recipe = vote_of(reseeded, run.recipe.get("model.cascade"), run.recipe.get("model.weights", ()))
    else:
        recipe = space.complete(run.recipe | (keys or {}) | {"train.seed": seed})
    return new_run(
        f"{run.id}-{name}",
        purpose,
        recipe,
        budget,
        of=run.id,
        family=run.family,
        change=change,
        repeat=repeat,
    )


def _first_in_time(wanted: Iterator[Run], search: Search, budget: TimeBudget) -> Run | None:
    run = next((run for run in wanted if run.id not in search.runs), None)
    return run if run and budget.now + _seconds(run, budget) < budget.training_deadline else None


def _seconds(retraining: Run, budget: TimeBudget) -> float:
    return budget.seconds_to_repeat(budget.search.runs[str(retraining.of)])


def new_run(run_id: str, purpose: Purpose, recipe: Recipe, budget: TimeBudget, **details: Any) -> Run:
    bound = budget.search.space.settings.min_posts_per_second
    return Run(
        id=run_id, purpose=purpose, recipe=recipe.to_keys(), started=budget.now, min_speed=bound, **details
    )
