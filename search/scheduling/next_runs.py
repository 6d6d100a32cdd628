"""What each stage trains next. None means that the stage has nothing to start for now."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from itertools import chain
from typing import Any

from bertoxic.recipe.schema import Recipe, digest, members_of, vote_of
from search.analysis.effects import Effect, harmful_settings
from search.analysis.gain import baseline_trial, on_fresh_seed, vote_to_compare
from search.scheduling.families import next_families
from search.scheduling.sampling import Sampling
from search.scheduling.study import Reused
from search.scheduling.time_budget import MOST_FOR_MEASURING, Clock
from search.selection.finalists import select
from search.selection.voting import VoteChoice, standing_vote
from search.space.space import Space
from search.store.runs import Purpose, Run
from search.store.search import Search

NextRun = Callable[[Search, Clock], Run | None]

# This many failures without one success point to the set-up, not to the recipes.
HOPELESS_FAILURES = 8
MIN_ABLATION_SEEDS = 2


def samplings_of(search: Search) -> dict[str, Sampling]:
    """For each family. A sampler serves one study, so the later families get copies of a user's own."""
    space, found = search.space, {}
    for number, (kind, family) in enumerate(space.each_family.items()):
        earlier = [run for run in search.record.earlier if space.family_of(run.recipe) is family]
        found[kind] = Sampling(family, earlier, deepcopy(search.sampler) if number else search.sampler)
    return found


def next_trial(
    samplings: Mapping[str, Sampling], harmful: Reused[list[Effect]], search: Search, clock: Clock
) -> Run | None:
    index = search.runs.index()
    hopeless = index.states["failed"] >= HOPELESS_FAILURES and not index.states["complete"]
    if len(index.trials) >= search.space.settings.budget.trials or hopeless:
        return None
    shunned = harmful.get(None, len(index.trials), partial(harmful_settings, search))

    def is_promising(recipe: Recipe) -> bool:
        return not any(effect.applies_to(recipe) for effect in shunned)

    for kind in next_families(search, clock):
        if proposal := samplings[kind].propose(search.runs.index(kind), clock.admits, is_promising):
            run_id = f"trial-{len(index.trials) + 1:03}"
            return _new_run(run_id, "trial", proposal.recipe, clock, requested=proposal.requested)
    return None


def next_confirmation(search: Search, clock: Clock) -> Run | None:
    # Seed by seed, so that the finalists are level whenever time runs out.
    wanted = (
        _retraining(f"seed-{number}", "confirmation", search.runs[trial], number, clock)
        for number in range(1, search.space.settings.confirm.seeds + 1)
        for trial in search.record.finalists
    )
    # The baseline need not wait for the winner, and workers would otherwise stand idle.
    baseline = _on_fresh_seeds(baseline_trial(search), clock)
    return _first_in_time(wanted, search, clock) or _first_in_time(
        _affordable(baseline, clock), search, clock
    )


def next_vote(choice: VoteChoice | None, search: Search, clock: Clock) -> Run | None:
    """A vote trains nothing, and the clock counts it as part of the closing."""
    if not choice or standing_vote(search, choice):
        return None
    run_id, rival = f"vote-{len(search.runs_for('vote')) + 1}", select(search).trial
    return _new_run(run_id, "vote", choice.recipe, clock, of=rival, voters=choice.voters, added=choice.added)


def next_measurement(search: Search, clock: Clock) -> Run | None:
    """What can be measured only once the winner is known: a winning vote's gain, and the ablations."""
    vote = _affordable(_on_fresh_seeds(vote_to_compare(search), clock), clock)
    return _first_in_time(chain(vote, _ablations(search, clock)), search, clock)


def _affordable(runs: Iterator[Run], clock: Clock) -> Iterator[Run]:
    """Retrainings that choose nothing, and were not asked for, share a part of the time."""
    others = clock.search.runs_for("comparison", "ablation")
    spent = sum(run.seconds if run.ended else _seconds(run, clock) for run in others)
    room = MOST_FOR_MEASURING * clock.budget * clock.slots - spent
    return (run for run in runs if _seconds(run, clock) <= room)


def most_retrainings(space: Space, trials: int) -> int:
    settings, first = space.settings, space.first_recipe
    changes = len(_ablations_of(space, first.to_keys())) + 1 if settings.ablate else 0
    # The baseline is retrained too, if it can be other than a finalist.
    recipes, seeds = min(trials, settings.confirm.finalists + 1), settings.confirm.seeds
    return recipes * seeds + changes * max(MIN_ABLATION_SEEDS, seeds)


def _on_fresh_seeds(run: Run | None, clock: Clock) -> Iterator[Run]:
    """On the confirmation's seeds, so that it pairs with the finalists, unless it is one of them."""
    for number in range(1, clock.search.space.settings.confirm.seeds + 1):
        if run and not on_fresh_seed(clock.search, run, number):
            yield _retraining(f"comparison-{number}", "comparison", run, number, clock)


def _ablations_of(space: Space, keys: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each single change to this recipe, by name: another option of a choice, or the far end of a range."""
    return {
        name: {key: value}
        for key, axis in space.family_of(keys).axes.items()
        if key in keys and key != "train.seed"
        for name, value in axis.alternatives(keys[key]).items()
    }


def _ablations(search: Search, clock: Clock) -> Iterator[Run]:
    """The winner with one change at a time, and unchanged."""
    if not search.space.settings.ablate or not search.record.winner:
        return
    won = search.runs[search.record.winner.trial]
    changes: list[tuple[str | None, dict]] = [(None, {}), *_ablations_of(search.space, won.recipe).items()]
    for number in range(1, max(MIN_ABLATION_SEEDS, search.space.settings.confirm.seeds) + 1):
        for index, (name, keys) in enumerate(changes):
            yield _retraining(f"ablation-{index}-seed-{number}", "ablation", won, number, clock, keys, name)


def _retraining(
    name: str,
    purpose: Purpose,
    run: Run,
    repeat: int,
    clock: Clock,
    keys: dict[str, Any] | None = None,
    change: str | None = None,
) -> Run:
    """The run's recipe again on a fresh seed, with the `keys` that `change` describes."""
    space = clock.search.space
    # Ablations have seeds of their own, as the winner was picked for doing well on the others.
    series = "ablation" if purpose == "ablation" else "confirmation"
    seed = int(digest([space.settings.seed, f"{series} {repeat}"]), 16) % 2**31
    if run.purpose == "vote":
        members = enumerate(members_of(Recipe.from_keys(run.recipe)))
        reseeded = [member.replace({"train.seed": seed + number}) for number, member in members]
        recipe = vote_of(reseeded, run.recipe.get("model.cascade"), run.recipe.get("model.weights", ()))
    else:
        recipe = space.complete(run.recipe | (keys or {}) | {"train.seed": seed})
    return _new_run(f"{run.id}-{name}", purpose, recipe, clock, of=run.id, change=change, repeat=repeat)


def _first_in_time(wanted: Iterator[Run], search: Search, clock: Clock) -> Run | None:
    run = next((run for run in wanted if run.id not in search.runs), None)
    return run if run and clock.now + _seconds(run, clock) < clock.training_deadline() else None


def _seconds(retraining: Run, clock: Clock) -> float:
    return clock.seconds_to_repeat(clock.search.runs[str(retraining.of)])


def _new_run(run_id: str, purpose: Purpose, recipe: Recipe, clock: Clock, **details: Any) -> Run:
    bound = clock.search.space.settings.min_posts_per_second
    return Run(
        id=run_id, purpose=purpose, recipe=recipe.to_keys(), started=clock.now, min_speed=bound, **details
    )
