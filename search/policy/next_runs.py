"""What each stage trains next. None means that the stage has nothing to start for now."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from bertoxic.recipe.schema import Recipe, digest, members_of, vote_of
from search.policy.answers import can_be_paired
from search.policy.baseline import baseline_trial, on_fresh_seed, vote_to_compare
from search.policy.clock import Clock
from search.policy.sampling import must_wait, propose
from search.policy.selection import select
from search.policy.techniques import Technique, fingerprint, pairs_of, varied_techniques
from search.policy.voting import Ballot, standing_vote
from search.store.runs import Kind, Run
from search.store.search import Search

NextRun = Callable[[Search, Clock], Run | None]

# This many failures without one success point to the set-up, not to the recipes.
HOPELESS_FAILURES = 8
MIN_ABLATION_SEEDS = 2
# Every technique gets one pair of runs. Further pairs are trained only up to these limits.
MOST_PAIRS, MOST_PAIRED_RUNS = 3, 8


def next_trial(search: Search, clock: Clock) -> Run | None:
    trials = search.of_kind("trial")
    states = Counter(run.state for run in trials)
    hopeless = states["failed"] >= HOPELESS_FAILURES and not states["complete"]
    # However short the time, a search goes on until it has a model.
    late = (states["complete"] or states["running"]) and not clock.fits_a_trial()
    if len(trials) >= search.space.settings.budget.trials or hopeless or late:
        return None
    if must_wait(search.space, trials):
        return None
    proposal = propose(search.space, trials, search.record.earlier)
    if proposal is None:
        return None
    return _new_run(
        f"trial-{len(trials) + 1:03}", "trial", proposal.recipe, clock, requested=proposal.requested
    )


def next_confirmation(search: Search, clock: Clock) -> Run | None:
    # Seed by seed, so that the finalists are level whenever time runs out.
    wanted = (
        _on_seed(f"{trial}-seed-{number}", "confirmation", trial, number, clock)
        for number in range(1, search.space.settings.confirm.seeds + 1)
        for trial in search.record.finalists
    )
    # The baseline need not wait for the winner, and workers that are left idle get cold.
    baseline = _comparisons(baseline_trial(search), search, clock)
    return _first_in_time(chain(wanted, baseline, _missing_pairs(search, clock)), search, clock)


def _missing_pairs(search: Search, clock: Clock) -> Iterator[Run]:
    """The baseline with one technique switched. Its own runs are the other side, for all the techniques."""
    baseline = baseline_trial(search)
    if not baseline or not can_be_paired(search):
        return
    usable = [run for run in search.runs.values() if run.is_whole or run.state == "running"]
    known = {fingerprint(run.recipe) for run in usable}
    spent = sum(bool(run.change) for run in search.of_kind("comparison"))
    for number in range(min(MOST_PAIRS, 1 + search.space.settings.confirm.seeds)):
        if number and spent >= MOST_PAIRED_RUNS:
            return
        # First on the trial's own seed, on which late fusion takes over its tagger.
        keys = (
            _reseeded(search, baseline.id, f"confirmation {number}").to_keys() if number else baseline.recipe
        )
        for index, technique in enumerate(varied_techniques(search.space), start=1):
            if len(pairs_of(technique, usable)) > number or technique.key not in keys:
                continue
            on = keys if technique.is_on(keys) else keys | _as_best_tried(search, technique)
            for side, own in (("without", technique.without(keys)), ("with", on)):
                if (recipe := search.space.complete(own)).fingerprint() not in known:
                    run_id, change = (
                        f"{baseline.id}-{side}-{index}-pair-{number + 1}",
                        f"{side} {technique.name}",
                    )
                    yield _new_run(run_id, "comparison", recipe, clock, of=baseline.id, change=change)


def _as_best_tried(search: Search, technique: Technique) -> dict[str, Any]:
    """The technique's keys in the best trial that had it, whose texts are encoded already."""
    if best := next((run for run in search.leaderboard() if run.dev and technique.is_on(run.recipe)), None):
        return technique.own_keys(best.recipe)
    values = reversed(search.space.possible(technique.key))
    return next({technique.key: value} for value in values if technique.is_on({technique.key: value}))


def next_vote(ballot: Ballot | None, search: Search, clock: Clock) -> Run | None:
    """A vote trains at most a few heads, and the clock counts it as part of the closing."""
    if not ballot or standing_vote(search, ballot):
        return None
    recipe = vote_of([Recipe.from_keys(run.recipe) for run in ballot.voters])
    run_id, voters = f"vote-{len(search.of_kind('vote')) + 1}", [run.id for run in ballot.voters]
    return _new_run(run_id, "vote", recipe, clock, of=select(search).trial, voters=voters)


def next_comparison(search: Search, clock: Clock) -> Run | None:
    return _first_in_time(_comparisons(vote_to_compare(search), search, clock), search, clock)


def _comparisons(run: Run | None, search: Search, clock: Clock) -> Iterator[Run]:
    """This run on the confirmation's seeds, unless it has been on them as a finalist."""
    for number in range(1, search.space.settings.confirm.seeds + 1):
        if run and not on_fresh_seed(search, run, number):
            yield _on_seed(f"{run.id}-comparison-{number}", "comparison", run.id, number, clock)


def _on_seed(run_id: str, kind: Kind, of: str, number: int, clock: Clock) -> Run:
    """Confirmations and comparisons share their seeds, so that they can be paired."""
    return _new_run(run_id, kind, _reseeded(clock.search, of, f"confirmation {number}"), clock, of=of)


def next_ablation(search: Search, clock: Clock) -> Run | None:
    return _first_in_time(_ablations(search, clock), search, clock)


def _ablations(search: Search, clock: Clock) -> Iterator[Run]:
    assert search.record.winner
    trial, space = search.record.winner.trial, search.space
    keys = search.runs[trial].recipe
    changes: dict[str | None, dict[str, Any]] = {None: {}}
    for key, axis in space.axes.items():
        if key in keys and key != "train.seed":
            changes |= {name: {key: value} for name, value in axis.alternatives(keys[key]).items()}
    for number in range(1, max(MIN_ABLATION_SEEDS, space.settings.confirm.seeds) + 1):
        # Not the confirmation's seeds: the winner was picked for doing well on those.
        base = _reseeded(search, trial, f"ablation {number}").to_keys()
        for index, (name, change) in enumerate(changes.items()):
            run_id = f"{trial}-ablation-{index}-seed-{number}"
            yield _new_run(run_id, "ablation", space.complete(base | change), clock, of=trial, change=name)


def _first_in_time(wanted: Iterator[Run], search: Search, clock: Clock) -> Run | None:
    run = next((run for run in wanted if run.id not in search.runs), None)
    return run if run and clock.now + search.runs[str(run.of)].seconds < clock.training_deadline() else None


def _reseeded(search: Search, run_id: str, purpose: str) -> Recipe:
    seed, run = int(digest([search.space.settings.seed, purpose]), 16) % 2**31, search.runs[run_id]
    if run.kind != "vote":
        return Recipe.from_keys(run.recipe | {"train.seed": seed})
    members = enumerate(members_of(Recipe.from_keys(run.recipe)))
    return vote_of([member.replace({"train.seed": seed + number}) for number, member in members])


def _new_run(run_id: str, kind: Kind, recipe: Recipe, clock: Clock, **details: Any) -> Run:
    bound = clock.search.space.settings.min_posts_per_second
    return Run(id=run_id, kind=kind, recipe=recipe.to_keys(), started=clock.now, min_speed=bound, **details)
